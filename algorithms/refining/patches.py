"""The connected patches of a map, and the merging of small ones (a sieve).

A map is held as runs of equal pixels, so memory grows with its boundaries and not with its area.
Pixels belong to one patch only if they share a side, since a polygon cannot pass through a corner.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable, NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, counted
from ..kernels import kernel
from ..raster import runner
from ..raster.window import Window
from ..samples.region import Crop

_STRIP_PIXELS = 4_000_000


class RunLengths(NamedTuple):
    """The number of runs in each row, and each run's end column and value."""

    counts: np.ndarray
    ends: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> RunLengths:
        is_last = np.ones(values.shape, bool)
        np.not_equal(values[:, 1:], values[:, :-1], out=is_last[:, :-1])
        last = np.flatnonzero(is_last)
        counts = np.diff(np.searchsorted(last, np.arange(len(values) + 1) * values.shape[1]))
        return cls(counts, (last % values.shape[1] + 1).astype(np.int32), values.ravel()[last])


class Patches:
    """The patches of equal values, numbered from 0 in reading order. Negative values are nodata.

    Row r has the runs `rows[r]` up to `rows[r + 1]`. A run has its end column in `ends`, and its
    patch in `patch`, which is -1 for nodata. A patch has its entry in `values` and `pixels`.
    `areas` is the square metres of a pixel, or of each run if pixels differ, or None with no CRS.
    """

    def __init__(self, runs: RunLengths, areas: np.ndarray | float | None = None) -> None:
        self.rows, self.ends = np.append(0, np.cumsum(runs.counts)), runs.ends
        self._areas = areas
        self._label(runs.values)

    @classmethod
    def read(
        cls, compute: Callable[[Window], np.ndarray], crop: Crop, context: RunContext
    ) -> Patches:
        """The patches of the legend indices that `compute` gives, clipped to the crop."""
        window = crop.window
        pixel = crop.grid.pixel_areas(Window(0, 0, 1, 1))

        def encode(strip: Window) -> tuple[RunLengths, np.ndarray]:
            values = np.hstack([compute(tile) for tile in strip.split(strip.height, 2048)])
            outside = crop.outside(strip)
            runs = RunLengths.of(values if outside is None else np.where(outside, -1, values))
            if not isinstance(pixel, np.ndarray):
                return runs, np.zeros(0)
            ends = runs.ends + np.repeat(np.arange(strip.height) * strip.width, runs.counts)
            areas = np.ravel(np.asarray(crop.grid.pixel_areas(strip)))
            return runs, np.add.reduceat(areas, np.append(0, ends[:-1]))

        height = min(max(_STRIP_PIXELS // window.width, 1), 256)
        parts, areas = zip(*runner.run(encode, window.split(height, window.width), context))
        whole = RunLengths(*map(np.concatenate, zip(*parts)))
        del parts
        return cls(whole, np.concatenate(areas) if isinstance(pixel, np.ndarray) else pixel)

    @property
    def square_metres(self) -> np.ndarray:
        """The ground area of each patch, or NaN with no CRS."""
        if isinstance(self._areas, np.ndarray):
            return np.bincount(self.patch + 1, self._areas)[1:]
        return self.pixels * (self._areas or np.nan)

    def block(self, window: Window) -> np.ndarray:
        """The values in a window, with -1 for nodata."""
        values = np.full(window.shape, -1, self.values.dtype)
        _paint(self.rows, self.ends, self.patch, self.values, window.top, window.left, values)
        return values

    def sieve(self, pixels: int, square_metres: float, context: RunContext) -> None:
        """Merge each patch below either minimum into its largest neighbour, until none is left.

        A small patch with only nodata around it becomes nodata.
        """
        if square_metres and self._areas is None:
            raise CanopyError("The map has no CRS, so a minimum area can only be given in pixels.")
        while True:
            context.check()
            small = (self.pixels < pixels) | (self.square_metres < square_metres * (1 - 1e-9))
            if not small.any():
                return
            merged = _merged_values(
                self.rows, self.ends, self.patch, self.pixels, small, self.values
            )
            if np.array_equal(merged, self.values):
                break
            self._set_values(merged)
        if small.all():
            raise CanopyError(
                "The minimum area is larger than any connected part of the map. Check its unit."
            )
        context.warn(
            f"Set to nodata: {counted(int(small.sum()), 'area')} below the minimum area with only "
            f"nodata around, {counted(int(self.pixels[small].sum()), 'pixel')} in all."
        )
        self._set_values(np.where(small, -1, self.values))

    def runs_by_patch(self, wanted: np.ndarray, size: int) -> Sequence[np.ndarray]:
        """The runs of the `wanted` patches, in order, in batches of whole patches and about `size` runs."""
        runs, starts = _group(self.patch, wanted)
        cuts = np.unique(starts[np.searchsorted(starts, np.arange(size, runs.size, size))])
        return [batch for batch in np.split(runs, cuts) if batch.size]

    def _set_values(self, values: np.ndarray) -> None:
        self._label(np.append(values, -1).astype(self.values.dtype)[self.patch])

    def _label(self, run_values: np.ndarray) -> None:
        self.patch, self.values, self.pixels = _components(self.rows, self.ends, run_values)


@kernel
def _join(parent: np.ndarray, first: int, second: int) -> None:
    while parent[first] != first:
        parent[first] = parent[parent[first]]
        first = parent[first]
    while parent[second] != second:
        parent[second] = parent[parent[second]]
        second = parent[second]
    parent[max(first, second)] = min(first, second)


@kernel
def _components(
    rows: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's patch, and each patch's value and number of pixels."""
    patch = np.empty(ends.size, np.int32)
    for row in range(rows.size - 1):
        above = rows[max(row - 1, 0)]
        for run in range(rows[row], rows[row + 1]):
            continues = run > rows[row] and values[run - 1] == values[run]
            patch[run] = patch[run - 1] if continues else run
            while row and above < rows[row]:
                if values[above] == values[run] and values[run] >= 0:
                    _join(patch, above, run)
                end = ends[above]
                above += end <= ends[run]
                if end >= ends[run]:
                    break
    count = 0
    for run in range(ends.size):
        if values[run] < 0:
            patch[run] = -1
        elif patch[run] == run:
            patch[run] = count
            count += 1
        else:
            patch[run] = patch[patch[run]]
    own, pixels = np.empty(count, values.dtype), np.zeros(count, np.int64)
    for row in range(rows.size - 1):
        start = 0
        for run in range(rows[row], rows[row + 1]):
            if patch[run] >= 0:
                own[patch[run]] = values[run]
                pixels[patch[run]] += ends[run] - start
            start = ends[run]
    return patch, own, pixels


@kernel
def _merged_values(
    rows: np.ndarray,
    ends: np.ndarray,
    patch: np.ndarray,
    pixels: np.ndarray,
    small: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """Each small patch takes the final value of its largest neighbour, if that one ranks higher.

    Patches rank by whether they are large enough, then by size, and then by their order.
    """
    target = np.empty(pixels.size, np.int32)
    for own in range(pixels.size):
        target[own] = own

    def meet(own: int, other: int) -> None:
        if own >= 0 and other >= 0 and small[own]:
            best = target[own]
            if (not small[other], pixels[other], -other) > (not small[best], pixels[best], -best):
                target[own] = other

    for row in range(rows.size - 1):
        above = rows[max(row - 1, 0)]
        for run in range(rows[row], rows[row + 1]):
            if run > rows[row]:
                meet(patch[run], patch[run - 1])
                meet(patch[run - 1], patch[run])
            while row and above < rows[row]:
                meet(patch[run], patch[above])
                meet(patch[above], patch[run])
                end = ends[above]
                above += end <= ends[run]
                if end >= ends[run]:
                    break
    merged = np.empty_like(values)
    for own in range(pixels.size):
        while target[target[own]] != target[own]:
            target[own] = target[target[own]]
        merged[own] = values[target[own]]
    return merged


@kernel
def _group(patch: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort of the wanted patches' runs, and the position where each patch's runs end."""
    starts = np.zeros(wanted.size + 1, np.int64)
    for own in patch:
        if own >= 0 and wanted[own]:
            starts[own + 1] += 1
    for own in range(wanted.size):
        starts[own + 1] += starts[own]
    runs = np.empty(starts[-1], np.int32)
    for run in range(patch.size):
        if patch[run] >= 0 and wanted[patch[run]]:
            runs[starts[patch[run]]] = run
            starts[patch[run]] += 1
    return runs, starts


@kernel
def _paint(
    rows: np.ndarray,
    ends: np.ndarray,
    patch: np.ndarray,
    values: np.ndarray,
    top: int,
    left: int,
    block: np.ndarray,
) -> None:
    for row in range(block.shape[0]):
        run = rows[top + row]
        for column in range(block.shape[1]):
            while ends[run] <= left + column:
                run += 1
            if patch[run] >= 0:
                block[row, column] = values[patch[run]]
