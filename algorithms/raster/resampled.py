"""A scene on a coarser or finer grid that has the same extent."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..context import current_context
from ..kernels import kernel
from .grid import Grid
from .scene import Scene
from .window import Window

_VALUES_AT_ONCE = 1 << 22


def pixel_sides(grid: Grid) -> np.ndarray:
    """The height and width of the middle pixel in metres. Without a CRS they are 1."""
    middle = Window(0, 0, 1, 1).shifted(grid.height // 2, grid.width // 2)
    return np.hypot(*grid.pixel_steps(middle).reshape(2, 2).T) if grid.crs else np.ones(2)


def with_cell_size(grid: Grid, size: float) -> Grid:
    """The grid's extent in cells that are about `size` metres both ways."""
    shape = np.multiply(grid.window.shape, pixel_sides(grid)) / size
    return grid.with_shape(*(max(round(side), 1) for side in shape))


class ResampledScene(Scene):
    """Averages the pixels under each cell of `grid`, or interpolates between them if it is finer.

    A cell is nodata if half or more of it is.
    """

    def __init__(self, scene: Scene, grid: Grid) -> None:
        vars(self).update(vars(scene))
        self._source, self.grid = scene, grid

    def read(self, names: Sequence[str], window: Window) -> np.ndarray:
        source = self._source.grid
        if source.window == self.grid.window:
            return self._source.read(names, window)
        down, across = source.height / self.grid.height, source.width / self.grid.width
        block = np.full((len(names), *window.shape), np.nan, np.float32)
        inside = window.clipped(self.grid.window)
        side = max(int(math.sqrt(_VALUES_AT_ONCE / len(names)) / max(down, across, 1)), 1)
        for part in inside.split(side, side) if inside.pixels else ():
            current_context().check()
            rows, row_weights = _taps(part.top, part.bottom, down, source.height)
            columns, column_weights = _taps(part.left, part.right, across, source.width)
            read = Window.around(rows, columns)
            values = np.ascontiguousarray(self._source.read(names, read))
            taps = rows - read.top, row_weights, columns - read.left, column_weights
            block[(..., *part.within(window))] = _resampled(values, *taps)
        return block


def _taps(first: int, end: int, factor: float, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixels (cells, taps) under each cell, and their weights. A cell spans at least one pixel."""
    span = max(factor, 1.0)
    starts = (np.arange(first, end)[:, None] + 0.5) * factor - span / 2
    pixels = np.floor(starts) + np.arange(math.ceil(span) + 1)
    weights = np.maximum(np.minimum(pixels + 1, starts + span) - np.maximum(pixels, starts), 0)
    return np.clip(pixels, 0, length - 1).astype(np.int64), (weights / span).astype(np.float32)


@kernel
def _resampled(
    values: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(values), len(rows), len(columns)), np.float32)
    sums, weights = np.empty(values.shape[2], np.float32), np.empty(values.shape[2], np.float32)
    zero, missing = np.float32(0), np.float32(np.nan)
    for band in range(len(values)):
        for y in range(len(rows)):
            sums[:] = weights[:] = 0
            for tap in range(rows.shape[1]):
                line, weight = values[band, rows[y, tap]], row_weights[y, tap]
                for x in range(line.size):
                    known = line[x] == line[x]
                    sums[x] += weight * line[x] if known else zero
                    weights[x] += weight if known else zero
            for x in range(len(columns)):
                total = covered = zero
                for tap in range(columns.shape[1]):
                    column = np.uint64(columns[x, tap])
                    total += column_weights[x, tap] * sums[column]
                    covered += column_weights[x, tap] * weights[column]
                out[band, y, x] = total / covered if covered > 0.501 else missing
    return out
