"""k nearest neighbours."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import limits
from ..context import RunContext
from ..features.pca import project
from ..kernels import kernel
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import feature_scales, proportions
from ..stored import Stored, expect, expect_array
from .neighbour_search import NeighbourSearch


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

    def rotated(self, values: np.ndarray) -> np.ndarray:
        return project(values, self.means, self.axes)

    def nearest(self, values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and indices, each (n, count), nearest first."""
        return self._search.nearest(self.rotated(values), count)

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.points, np.arange(len(self.points)))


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
        distances, labels = self._search.nearest(self.index.rotated(values), self.count)
        totals = np.zeros((self.classes, len(labels)))
        _vote(distances, labels, float(self.limit or np.inf), totals)
        return proportions(totals).astype(np.float32)

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.index.points, self.labels)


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
        means = np.empty(values.shape[1], np.float32)
        # Tables have too many independent fields for a tree. A matrix product estimates every
        # distance instead, and only the rows that may be near are measured.
        with np.errstate(over="ignore", invalid="ignore"):
            row_norms, norms = _squared_norms(self.rows), _squared_norms(values)
            step = 2**22 // self.target.size + 1
            for part in (np.s_[first : first + step] for first in range(0, means.size, step)):
                products, given = values[:, part].T @ self.rows, values[:, part].T.copy()
                estimates = products, norms[part], row_norms
                _means(given, self.rows, self.target, self.neighbours, *estimates, means[part])
        return means[None]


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


def _squared_norms(values: np.ndarray) -> np.ndarray:
    """NaN where an estimate could overflow, so that the distance is measured instead."""
    squares = np.einsum("ij,ij->j", values, values)
    return np.where(squares < 1e37, squares + np.float32(1e-30), np.float32("nan"))


@kernel
def _insert(ascending: np.ndarray, value: np.float32) -> None:
    if value < ascending[-1]:
        position = ascending.size - 1
        while position and ascending[position - 1] > value:
            ascending[position] = ascending[position - 1]
            position -= 1
        ascending[position] = value


@kernel
def _means(
    queries: np.ndarray,
    rows: np.ndarray,
    target: np.ndarray,
    count: int,
    products: np.ndarray,
    query_norms: np.ndarray,
    row_norms: np.ndarray,
    means: np.ndarray,
) -> None:
    nearest, error = np.empty(count, np.float32), np.float32((len(rows) + 8) * 2.0**-21)
    candidates, squares = np.empty(target.size, np.int64), np.empty(target.size, np.float32)
    for query in range(len(queries)):
        # What rounding does to an estimate is within `error` times the sum of the two norms.
        norm, lowest = query_norms[query], products[query]
        for row in range(lowest.size):
            norms = norm + row_norms[row]
            lowest[row] = norms - error * norms - (lowest[row] + lowest[row])
        nearest[:], bound, size, kept = np.inf, np.float32(np.inf), 0, 0
        for row in range(lowest.size):
            if not lowest[row] > bound:
                _insert(nearest, lowest[row] + (error + error) * (norm + row_norms[row]))
                candidates[size], bound = row, nearest[-1]
                size += 1
        nearest[:] = np.inf
        for row in candidates[:size]:
            if not lowest[row] > bound:
                square = np.float32(0)
                for feature in range(len(rows)):
                    gap = rows[feature, row] - queries[query, feature]
                    square += gap * gap
                _insert(nearest, square)
                candidates[kept], squares[kept] = row, square
                kept += 1
        total, neighbours = 0.0, 0
        for index in range(kept):
            if squares[index] <= nearest[-1]:
                total, neighbours = total + target[candidates[index]], neighbours + 1
        means[query] = total / neighbours


@kernel
def _vote(distances: np.ndarray, labels: np.ndarray, limit: float, totals: np.ndarray) -> None:
    count = distances.shape[1]
    for pixel in range(len(distances)):
        farthest = max(distances[pixel, -1], 1e-30)
        for k in range(count):
            # Distance takes less than a tenth of a vote off a whole class, so it only breaks ties.
            vote = 1 - distances[pixel, k] / farthest / (10 * count)
            totals[labels[pixel, k], pixel] += vote * (distances[pixel, k] <= limit)
