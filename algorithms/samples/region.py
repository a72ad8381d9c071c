"""The part of an image that a result covers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..raster.grid import Grid
from ..raster.window import Window
from .rasterise import Runs, rasterise


@dataclass(frozen=True)
class Region:
    """An extent (x min, y min, x max, y max) and study-area polygons, in the image's CRS.

    It only crops: features near its edge still see the pixels outside.
    """

    extent: tuple[float, float, float, float] | None = None
    area: Sequence[bytes] | None = None
    files: Sequence[str] = field(default_factory=list)

    def on(self, grid: Grid, context: RunContext) -> Crop:
        """The window and the pixels that the region covers on a grid."""
        window, runs = grid.window, None
        if self.extent:
            x, y = np.meshgrid(self.extent[::2], self.extent[1::2])
            x = x + (grid.wrapped(x.mean()) - x.mean()) if np.ptp(x) < grid.full_turn else x
            window = window.clipped(grid.covering(x, y))
            if not window.pixels:
                raise CanopyError("The extent does not overlap the image. Check its CRS.")
        if self.area is not None:
            runs = rasterise(self.area, grid, context.part(0, 0)).runs
            if runs.owner.size:
                window = window.clipped(runs.box(grid.width))
            if not runs.owner.size or not window.pixels:
                raise CanopyError("The study area does not overlap the image, or the extent.")
        return Crop(grid, window, runs)


@dataclass(frozen=True)
class Crop:
    """A region on a grid."""

    grid: Grid
    window: Window
    runs: Runs | None = None

    @property
    def output_grid(self) -> Grid:
        return self.grid.cropped(self.window)

    def in_output(self, tile: Window) -> Window:
        return tile.shifted(-self.window.top, -self.window.left)

    def outside(self, tile: Window) -> np.ndarray | None:
        """The tile's pixels that lie outside the study area, if there is one."""
        if self.runs is None:
            return None
        return ~self.runs.in_window(tile, self.grid.width).mask(tile)
