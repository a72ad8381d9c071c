"""k nearest neighbours, for regression."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels import kernel
from ..progress import Progress
from ..stored import expect, expect_array
from .learner import Predictor
from .regressor import Regressor, Rows


@dataclass(frozen=True, eq=False)
class NeighbourMean(Predictor):
    """The mean target of the nearest training rows, and of all that tie with the last of them."""

    kind = "neighbour mean"
    rows: np.ndarray
    target: np.ndarray
    neighbours: int

    def __post_init__(self) -> None:
        expect_array(self.rows, np.float32, (None, self.target.size), "training rows")
        expect_array(self.target, np.float64, (None,), "training targets")
        expect(1 <= self.neighbours <= self.target.size, "number of neighbours")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), 1

    def scores(self, values: np.ndarray) -> np.ndarray:
        expect(len(values) == len(self.rows), "number of features")
        return _means(values, self.rows, self.target, self.neighbours)[None]


@dataclass(frozen=True)
class NearestRows(Regressor):
    grid = {"neighbours": (3, 5, 10, 20, 40)}  # noqa: RUF012
    neighbours: int = 10

    def fit(self, rows: Rows, seed: int, progress: Progress) -> NeighbourMean:
        return NeighbourMean(rows.values, rows.target, min(self.neighbours, len(rows)))


@kernel
def _means(values: np.ndarray, rows: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    means = np.empty(values.shape[1], np.float32)
    distances, nearest = np.empty(target.size, np.float32), np.empty(count, np.float32)
    for query in range(means.size):
        distances[:] = 0
        for feature in range(len(rows)):
            own, others = values[feature, query], rows[feature]
            for row in range(distances.size):
                distances[row] += (others[row] - own) * (others[row] - own)
        nearest[:] = np.inf
        for distance in distances:
            if distance < nearest[-1]:
                place = count - 1
                while place and nearest[place - 1] > distance:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = distance
        total, found = 0.0, 0
        for row in range(distances.size):
            if distances[row] <= nearest[-1]:
                total, found = total + target[row], found + 1
        means[query] = total / found
    return means
