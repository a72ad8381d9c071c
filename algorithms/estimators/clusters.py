"""Clustering: predictors fitted on pixels that have no labels. Clusters are numbered from the darkest."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..features.quantise import even_cuts, quantise
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import feature_scales
from ..raster import runner
from ..stored import expect, expect_array
from .centres import NearestCentre

HISTOGRAM_AXES = 4
_HISTOGRAM_CELLS = 1 << 21


@dataclass(frozen=True)
class KMeans(Estimator):
    """k-means clustering. It keeps the best of three random starts."""

    clusters: int = 8

    def __post_init__(self) -> None:
        limits.require_range("The number of clusters", self.clusters, 2, limits.CLASSES)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        from sklearn import cluster
        from sklearn.exceptions import ConvergenceWarning

        values, scales = samples.features, feature_scales(samples, None)
        # Enough pixels to place the centres, and few enough for a start to take under a second.
        step = max(values.shape[1] // 30_000, values.size * self.clusters // 30_000_000, 1)
        rows = (values[:, ::step].T / scales).astype(np.float64)
        count, pools = min(self.clusters, len({row.tobytes() for row in rows})), _thread_pools()

        def from_start(start: int) -> Any:
            state = (3 * seed + start) % 2**32
            # One thread each, since the order in which threads add their sums changes the result.
            with pools.limit(limits=1):
                return cluster.KMeans(count, n_init=1, max_iter=100, random_state=state).fit(rows)

        with warnings.catch_warnings(), pools.limit(limits=1):
            warnings.simplefilter("ignore", ConvergenceWarning)
            fits = list(runner.run(from_start, range(3), context))
        centres = min(fits, key=lambda fit: fit.inertia_).cluster_centers_
        return Fit(NearestCentre.of(centres[np.argsort(centres.sum(axis=1))] * scales, scales))


@cache
def _thread_pools() -> Any:
    """Finding them means reading through all of QGIS's libraries, which takes longer than a fit."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@dataclass(frozen=True, eq=False)
class HistogramCells(Predictor):
    """A histogram whose `table` gives the cluster of each cell.

    `cuts` (features, bins − 1) are the edges between the bins.
    """

    kind = "histogram cells"
    cuts: np.ndarray
    table: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.cuts, np.float32, (None, None), "cuts")
        expect(0 < len(self.cuts) <= HISTOGRAM_AXES and self.cuts.shape[1] < limits.LEVELS, "cuts")
        expect_array(self.table, np.uint8, (self.cuts.shape[1] + 1,) * len(self.cuts), "histogram")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.cuts), int(self.table.max()) + 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        clusters = self.predict(values)
        return (clusters == np.arange(self.shape[1], dtype=np.int16)[:, None]).astype(np.float32)

    def predict(self, values: np.ndarray) -> np.ndarray:
        cell = np.zeros(values.shape[1], np.int32)
        for band, cuts in zip(values, self.cuts):
            cell *= cuts.size + 1
            cell += quantise(band, cuts)
        return self.table.take(cell, mode="clip").astype(np.int16)


@dataclass(frozen=True)
class HistogramPeaks(Estimator):
    """Each cell of a histogram joins the peak that is reached by going uphill from it.

    `most` is the maximum number of clusters. The other peaks, and those with a proportion of the
    pixels under `min_proportion`, join the nearest peak that is kept.
    """

    max_features = HISTOGRAM_AXES
    bins: int = 32
    most: int = 20
    min_proportion: float = 0.001

    def __post_init__(self) -> None:
        limits.require_range("The number of bins", self.bins, 2, limits.LEVELS)
        limits.require_range("The maximum number of clusters", self.most, 2, limits.CLASSES)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        from scipy.ndimage import distance_transform_cdt

        values, scales = samples.features, feature_scales(samples, None)
        shape = (self.bins,) * len(values)
        if self.bins ** len(values) > _HISTOGRAM_CELLS:
            max_bins = int(_HISTOGRAM_CELLS ** (1 / len(values)) + 1e-6)
            raise CanopyError(f"With {len(values)} features, the limit is {max_bins} bins.")
        # Bins are equally wide, or a feature that is all noise would be divided as finely as any.
        lows, highs = np.percentile(values, [1, 99], axis=1)
        spans = ((highs - lows) / scales).max() * scales
        cuts = np.array([_bin_edges(*each, self.bins) for each in zip(values, lows, spans)])
        cell = np.ravel_multi_index(tuple(map(quantise, values, cuts)), shape)
        cells, counts = np.unique(cell, return_counts=True)
        peaks, peak_of_cell = np.unique(_climb(cells, counts, shape, context), return_inverse=True)
        sizes = np.bincount(peak_of_cell, counts)
        largest = np.argsort(-sizes, kind="stable")[: self.most]
        kept = largest[sizes[largest] >= min(self.min_proportion * cell.size, sizes.max())]
        kept = kept[np.argsort(np.sum(np.unravel_index(peaks[kept], shape), axis=0), kind="stable")]
        number = np.zeros(peaks.size, np.uint8)
        number[kept] = np.arange(1, kept.size + 1)
        table = np.zeros(shape, np.uint8)
        table.flat[cells] = number[peak_of_cell]
        nearest = distance_transform_cdt(table == 0, "taxicab", False, True)
        return Fit(HistogramCells(cuts, table[tuple(nearest)] - np.uint8(1)))


def _bin_edges(band: np.ndarray, low: float, span: float, bins: int) -> np.ndarray:
    """Whole numbers get bins of a whole width, or every so many bins would be a false peak."""
    if (band == np.rint(band)).all():
        low, span = np.floor(low) - 0.5, bins * np.ceil((span + 1) / bins)
    return even_cuts(low, low + span, bins)


def _climb(
    cells: np.ndarray, counts: np.ndarray, shape: tuple[int, ...], context: RunContext
) -> np.ndarray:
    """The peak that each occupied cell reaches, stepping to its fullest neighbour."""
    # No two heights are equal, so no path loops, and a height identifies its cell.
    highest = counts * cells.size + np.arange(cells.size)
    padded = tuple(side + 2 for side in shape)
    positions = np.ravel_multi_index(tuple(np.add(np.unravel_index(cells, shape), 1)), padded)
    heights = np.zeros(padded, np.int64)
    heights.flat[positions] = highest
    for step in product((-1, 0, 1), repeat=len(shape)):
        context.check()
        offset = np.dot(step, heights.strides) // heights.itemsize
        np.maximum(highest, heights.take(positions + offset), out=highest)
    uphill = highest % cells.size
    while not np.array_equal(uphill, uphill[uphill]):
        uphill = uphill[uphill]
    return cells[uphill]
