"""Stratified random pixels of a class map."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import limits
from ..arrays import grouped
from ..context import RunContext
from ..errors import CanopyError
from ..raster import runner
from ..raster.aligned import Aligned
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.tally import class_counts_and_areas
from ..raster.window import Window

# Olofsson and others (2014) advise 50 to 100 points for each rare class.
_MIN_POINTS = 50


class SampledPoints(NamedTuple):
    """One entry per point. Strata are legend indices, with unclassified last."""

    rows: np.ndarray
    columns: np.ndarray
    strata: np.ndarray


class StratumCounts:
    """How many pixels of each stratum lie in each of a map's fixed cells.

    Pixels where `mask` is 0 or nodata belong to no stratum.
    """

    def __init__(
        self, class_map: ClassMap, context: RunContext, mask: RasterInput | None = None
    ) -> None:
        self._mask = mask and Aligned(Raster(mask, "classes"), class_map.grid, categorical=True)
        self._map, self._cells = class_map, class_map.grid.window.split(256, 1024)
        counted = np.array(list(runner.run(self._count, self._cells, context)))
        self._counts = counted[:, 0].astype(np.int64)
        self.pixels, self.areas = self._counts.sum(axis=0), counted[:, 1].sum(axis=0)

    def draw(self, quotas: np.ndarray, seed: int, context: RunContext) -> SampledPoints:
        """Draw without replacement. The order is random, so the first points are a sample too."""
        generator = np.random.default_rng(seed)
        ranks = [generator.choice(size, n, replace=False) for size, n in zip(self.pixels, quotas)]
        ends = np.cumsum(self._counts, axis=0)
        cell = np.concatenate([np.searchsorted(e, r, "right") for e, r in zip(ends.T, ranks)])
        strata = np.repeat(np.arange(quotas.size), quotas)
        rank = np.concatenate(ranks) - (ends - self._counts)[cell, strata]
        batches = grouped(cell)
        order = np.concatenate(batches)

        def locate(members: np.ndarray) -> np.ndarray:
            window = self._cells[cell[members[0]]]
            classes, positions = self._read(window).ravel(), np.empty(members.size, np.int64)
            for stratum in np.unique(strata[members]):
                chosen = strata[members] == stratum
                positions[chosen] = np.flatnonzero(classes == stratum)[rank[members[chosen]]]
            rows, columns = np.divmod(positions, window.width)
            return np.array([rows + window.top, columns + window.left])

        shuffled = generator.permutation(order.size)
        rows, columns = np.hstack(list(runner.run(locate, batches, context)))[:, shuffled]
        return SampledPoints(rows, columns, strata[order][shuffled])

    def _read(self, cell: Window) -> np.ndarray:
        classes = self._map.read(cell)
        if self._mask:
            classes[~(np.abs(self._mask.read([1], cell)[0]) > 0)] = -1
        return classes

    def _count(self, cell: Window) -> np.ndarray:
        size = len(self._map.legend) + 1
        return np.array(class_counts_and_areas(self._read(cell), size, self._map.grid, cell))


def count_for_margin(
    sizes: np.ndarray, areas: np.ndarray, allocation: str, margin: float, expected: float
) -> int:
    """The fewest points that give the overall accuracy a 95 % interval of ± `margin`.

    `sizes` and `areas` are those of the strata, and `expected` is the accuracy in each. `margin`
    and `expected` are in percent. The variance is equation 5 of Olofsson and others (2014).
    """
    limits.require_range("The margin of error", margin, 0.1, 25)
    limits.require_range("The expected accuracy", expected, 50, 95)
    squares = (areas / areas.sum()) ** 2 * expected * (100 - expected)

    def suffices(count: int) -> bool:
        points = allocate(sizes, count, allocation)
        return bool(1.96**2 * np.sum(squares / np.maximum(points - 1, 1)) <= margin**2)

    low, high = 2 * int(np.count_nonzero(sizes)), limits.POINTS
    if not suffices(high):
        raise CanopyError(
            f"A margin of ± {margin:g} percentage points needs more points than the map has pixels, "
            f"or more than {high:,}. Give a wider margin, such as 5."
        )
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if suffices(middle) else (middle + 1, high)
    return low


def allocate(sizes: np.ndarray, count: int, allocation: str) -> np.ndarray:
    """Divide `count` points among strata of `sizes` pixels. None gets more points than pixels.

    Each stratum first gets two points, which an interval needs, or more if the allocation has a
    minimum.
    """
    count, strata = min(count, int(sizes.sum())), int(np.count_nonzero(sizes))
    minimum = max(min(_MIN_POINTS, count // (2 * strata)), 2) if "minimum" in allocation else 2
    floors = np.minimum(sizes, min(minimum, count // strata))
    weights = (sizes > 0) * 1.0 if allocation == "equal" else sizes * 1.0
    low, high = 0.0, float(sizes.max())
    for _ in range(200):
        level = (low + high) / 2
        fits = np.clip(weights * level, floors, sizes).sum() <= count
        low, high = (level, high) if fits else (low, level)
    exact = np.clip(weights * low, floors, sizes)
    quotas = np.floor(exact).astype(np.int64)
    by_remainder = np.argsort(np.where(quotas < sizes, quotas - exact, 1), kind="stable")
    quotas[by_remainder[: count - quotas.sum()]] += 1
    return quotas
