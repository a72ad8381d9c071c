"""Accumulates a class map's areas and a thumbnail while the map is written."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import expand, value_counts
from .grid import Grid
from .source import Raster
from .window import Window

_PICTURE_SIDE = 1000


class MapTally:
    """Counts by legend index, with unclassified last. `square_metres` is None without a CRS.

    A report shows the `images` beside the map. `grid` must be part of the first one's grid.
    """

    def __init__(self, grid: Grid, classes: int, images: Sequence[Raster] = ()) -> None:
        self.grid, self.images = grid, images
        self.pixels = np.zeros(classes + 1, np.int64)
        self.objects = np.zeros(classes + 1, np.int64)
        self._square_metres = np.zeros(classes + 1)
        self._step = math.ceil(max(grid.height, grid.width) / _PICTURE_SIDE)
        shape = [math.ceil(side / self._step) for side in (grid.height, grid.width)]
        self.picture = np.full(shape, -1, np.int16)

    @property
    def square_metres(self) -> np.ndarray | None:
        return self._square_metres if self.grid.crs else None

    def add(self, window: Window, classes: np.ndarray) -> None:
        """`classes` holds legend indices, and -1 for nodata."""
        counts, square_metres = class_counts_and_areas(classes, self.pixels.size, self.grid, window)
        self.pixels += counts
        self._square_metres += square_metres
        place, shown = self.thinned(window, classes)
        self.picture[place] = shown

    def thinned(self, window: Window, block: np.ndarray) -> tuple[tuple[slice, slice], np.ndarray]:
        """The window's place in the picture, and the pixels of its block that the picture shows."""
        step = self._step
        shown = block[..., -window.top % step :: step, -window.left % step :: step]
        top, left = math.ceil(window.top / step), math.ceil(window.left / step)
        return np.s_[top : top + shown.shape[-2], left : left + shown.shape[-1]], shown

    def add_objects(
        self, classes: np.ndarray, pixels: np.ndarray, runs: tuple[np.ndarray, ...]
    ) -> None:
        """Add objects with these classes and valid `pixels`. `runs` holds (object, start, stop)."""
        size, step, (owner, start, stop) = self.pixels.size, self._step, runs
        counts = np.bincount(classes + 1, pixels, size + 1)[1:].astype(np.int64)
        self.objects += value_counts(classes, size)
        self.pixels += counts
        self._square_metres += counts * self.grid.typical_pixel_area()
        rows, left = np.divmod(start, self.grid.width)
        right = np.where((rows % step == 0) & (classes[owner] >= 0), left + stop - start, left)
        run, columns = expand(-(-left // step), -(-right // step))
        self.picture[rows[run] // step, columns] = classes[owner[run]]


def class_counts_and_areas(
    classes: np.ndarray, size: int, grid: Grid, window: Window
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels and square metres for each of `size` legend indices. With no CRS, both are pixels."""
    counts, areas = value_counts(classes, size), grid.pixel_areas(window)
    if isinstance(areas, np.ndarray):
        return counts, np.bincount(classes.ravel() + 1, areas.ravel(), size + 1)[1:]
    return counts, counts * (areas or 1.0)
