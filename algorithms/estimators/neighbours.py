"""k nearest neighbours."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import limits
from ..context import RunContext, current_context
from ..features.pca import project
from ..kernels import kernel
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import feature_scales, proportions
from ..stored import Stored, expect, expect_array


@dataclass(frozen=True, eq=False)
class PointIndex(Stored):
    """Finds the nearest of `points`, which are stored as axes · (features − means).

    Rotating to the principal axes keeps distances, and makes the search several times faster,
    since bands are strongly correlated.
    """

    kind = "point index"
    means: np.ndarray
    axes: np.ndarray
    points: np.ndarray

    def __post_init__(self) -> None:
        size = self.means.size
        expect_array(self.means, np.float64, (size,), "means")
        expect_array(self.axes, np.float64, (size, size), "axes")
        expect_array(self.points, np.float32, (None, size), "points")
        expect(self.points.size and np.isfinite(self.points).all(), "points")

    @classmethod
    def of(cls, values: np.ndarray, scale: np.ndarray) -> PointIndex:
        means = values.mean(axis=1, dtype=np.float64)
        centred = (values - means[:, None]) / scale[:, None]
        axes = np.linalg.eigh(centred @ centred.T)[1].T[::-1] / scale
        return cls(means, axes, np.ascontiguousarray(project(values, means, axes).T))

    def nearest(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and indices, each (n, count), nearest first."""
        # An overflow lies far from every point, but the tree would refuse it.
        rotated = np.nan_to_num(project(values, self.means, self.axes).T, copy=False)
        step, batches = max(100_000 // self.means.size, 500), []
        for first in range(0, max(len(rotated), 1), step):
            current_context().check()
            batches.append(self._tree.query(rotated[first : first + step], range(1, count + 1)))
        distances, indices = map(np.concatenate, zip(*batches))
        return distances, indices

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.points, 24, balanced_tree=False)


@dataclass(frozen=True, eq=False)
class NeighbourVote(Predictor):
    """Of `count` neighbours, those within `limit` (0 for none) vote. Ties go to the nearer."""

    kind = "neighbour vote"
    index: PointIndex
    labels: np.ndarray
    classes: int
    count: int
    limit: float

    def __post_init__(self) -> None:
        expect_array(self.labels, np.int32, (len(self.index.points),), "labels")
        expect(
            0 <= self.labels.min() <= self.labels.max() < self.classes <= limits.CLASSES, "labels"
        )
        expect(1 <= self.count <= min(self.labels.size, limits.NEIGHBOURS), "neighbours")

    @property
    def shape(self) -> tuple[int, int]:
        return self.index.means.size, self.classes

    @property
    def rejects(self) -> bool:
        return bool(self.limit)

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        distances, indices = self.index.nearest(values, self.count)
        # Distance takes less than a tenth of a vote off a whole class, so it only breaks ties.
        votes = 1 - distances / np.maximum(distances[:, -1:], 1e-30) / (10 * self.count)
        votes *= distances <= (self.limit or np.inf)
        pixels = len(votes)
        cells = self.labels[indices] * np.int64(pixels) + np.arange(pixels)[:, None]
        totals = np.bincount(cells.ravel(), votes.ravel(), self.classes * pixels)
        totals = totals.reshape(self.classes, pixels).astype(np.float64)
        return proportions(totals).astype(np.float32)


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

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        expect(len(values) == len(self.rows), "number of features")
        return _means(values, self.rows, self.target, self.neighbours)[None]


@dataclass(frozen=True)
class Neighbours(Estimator):
    """The vote of the nearest samples or, in a regression, their mean target."""

    param_grid = {"neighbours": (3, 5, 10, 20, 40)}  # noqa: RUF012
    neighbours: int = 5
    standardise: bool | None = None
    limit: float = 0.0
    max_per_class: int = 5000

    def __post_init__(self) -> None:
        limits.require_range("The distance limit", self.limit, 0, math.inf)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        if not samples.class_names:
            count = min(self.neighbours, len(samples))
            return Fit(NeighbourMean(samples.features, samples.target, count))
        limits.require_range("The number of neighbours", self.neighbours, 1, limits.NEIGHBOURS)
        samples = samples.thinned(self.max_per_class)
        index = PointIndex.of(samples.features, feature_scales(samples, self.standardise))
        count, classes = min(self.neighbours, len(samples)), len(samples.class_names)
        vote = NeighbourVote(index, samples.target.astype(np.int32), classes, count, self.limit)
        return Fit(vote, facts={"Neighbours": f"{count}", "Pixels trained on": f"{len(samples):,}"})


@kernel
def _means(values: np.ndarray, rows: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """Tables have too many independent fields for a tree, so every distance is measured."""
    means, nearest = np.empty(values.shape[1], np.float32), np.empty(count, np.float32)
    squares = np.empty((32, target.size), np.float32)
    for first in range(0, means.size, len(squares)):
        queries = min(len(squares), means.size - first)
        squares[:] = 0
        # Each block of rows stays in the processor's cache for all the queries of a batch.
        for start in range(0, target.size, 256):
            for feature in range(len(rows)):
                others = rows[feature, start : start + 256]
                for query in range(queries):
                    value, sums = values[feature, first + query], squares[query, start:]
                    for row in range(others.size):
                        sums[row] += (others[row] - value) * (others[row] - value)
        for query in range(queries):
            distances, nearest[:] = squares[query], np.inf
            for distance in distances:
                if distance < nearest[-1]:
                    position = count - 1
                    while position and nearest[position - 1] > distance:
                        nearest[position] = nearest[position - 1]
                        position -= 1
                    nearest[position] = distance
            total, neighbours = 0.0, 0
            for row in range(distances.size):
                if distances[row] <= nearest[-1]:
                    total, neighbours = total + target[row], neighbours + 1
            means[first + query] = total / neighbours
    return means
