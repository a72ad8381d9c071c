"""Resamples between the north-up grids of one product, one axis at a time.

GDAL's warper is several times slower, and its average hides a pixel that is partly cloud.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Callable, NamedTuple

import numpy as np

from ..raster.grid import Grid
from ..raster.window import Window


class Layer(NamedTuple):
    """One band on its own grid. `read` gives float32 values for a window inside that grid."""

    grid: Grid
    read: Callable[[Window], np.ndarray]

    def on(self, grid: Grid, window: Window) -> np.ndarray:
        """The values in a window of `grid`: repeated if they are coarser, and averaged if finer.

        A pixel is NaN if any pixel that it averages is NaN or lies outside the layer.
        """
        own, other = self.grid.transform, grid.transform
        down = other[3] - own[3] + other[5] * np.arange(window.top, window.bottom + 1)
        across = other[0] - own[0] + other[1] * np.arange(window.left, window.right + 1)
        rows, row_weights = _taps(down / own[5], other[5] / own[5])
        columns, column_weights = _taps(across / own[1], other[1] / own[1])
        needed = Window.around(rows, columns)
        inside = needed.clipped(self.grid.window)
        if inside == needed:
            values = self.read(needed)
        else:
            values = np.full(needed.shape, np.nan, np.float32)
            if inside.pixels:
                values[inside.within(needed)] = self.read(inside)
        values = _along(values, columns - needed.left, column_weights, 1)
        return _along(values, rows - needed.top, row_weights[..., None], 0)


def with_pixel_size(grid: Grid, size: float) -> Grid:
    """A grid from the same corner, with as many whole pixels of this size as fit."""
    x, width, _, y, _, height = grid.transform
    sides = (grid.height * abs(height), grid.width * abs(width))
    rows, columns = (max(math.floor(side / size + 1e-6), 1) for side in sides)
    return replace(grid, height=rows, width=columns, transform=(x, size, 0, y, 0, -size))


def _taps(edges: np.ndarray, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Source indices and weights (taps, pixels) for pixels with these edges, in source pixels."""
    edges = edges.round(6)
    starts, ends = edges[:-1], edges[1:]
    if ratio < 1 + 1e-6:
        return np.floor((starts + ends) / 2).astype(int)[None], np.ones((1, starts.size), "f4")
    first, last = np.floor(starts), np.ceil(ends) - 1
    indices = first + np.arange((last - first).max() + 1)[:, None]
    overlaps = np.minimum(ends, indices + 1) - np.maximum(starts, indices)
    weights = overlaps.clip(0) / (ends - starts)
    return np.minimum(indices, last).astype(int), weights.astype(np.float32)


def _along(values: np.ndarray, indices: np.ndarray, weights: np.ndarray, axis: int) -> np.ndarray:
    if len(indices) == 1:
        return values if indices.size == values.shape[axis] else values.take(indices[0], axis)
    total = values.take(indices[0], axis) * weights[0]
    for index, weight in zip(indices[1:], weights[1:]):
        total += values.take(index, axis) * weight
    return total
