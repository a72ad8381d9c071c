"""The magic wand, whose reach is a size on the ground that suits the image."""

from __future__ import annotations

import math

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..options import GROWN_PIXELS, TOLERANCE
from ..raster.resampled import ResampledScene, pixel_sides, with_cell_size
from ..raster.scene import Scene
from ..samples.grow import RegionGrower, outline

# Finer pixels are averaged to this many metres, or single leaves and their shadows stop the wand.
_MIN_CELL_SIZE = 0.25
_SQUARE_METRES = 50
# A click stands for a disc of this many metres, which is one pixel on a coarse image.
_SEED_RADIUS = 0.6


class Wand:
    """At a strength of 1 it takes up to 100 pixels or 50 m², whichever is larger."""

    def __init__(self, scene: Scene, context: RunContext) -> None:
        if pixel_sides(scene.grid).max() < _MIN_CELL_SIZE / 1.5:
            scene = ResampledScene(scene, with_cell_size(scene.grid, _MIN_CELL_SIZE))
        self._grower = RegionGrower(scene, context=context)
        self._cell_size = math.sqrt(pixel_sides(scene.grid).prod())

    def polygon_at(self, x: float, y: float, strength: float = 1) -> bytes:
        """The WKB of the patch around a point. `strength` scales the tolerance and the reach."""
        grid, size = self._grower.grid, self._cell_size
        row, column = map(math.floor, grid.to_pixels(grid.wrapped(np.array(x)), np.array(y)))
        radius = _SEED_RADIUS * min(strength, 1) / size
        down, across = np.mgrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
        disc = np.hypot(down, across) <= radius
        cells = round(max(GROWN_PIXELS, _SQUARE_METRES / size**2) * max(strength, 1) ** 2)
        grown = self._grower.grow(
            row + down[disc], column + across[disc], TOLERANCE * strength, cells
        )
        if not grown.rows.size:
            raise CanopyError("The image has no value there. Click on the image.")
        if grown.rows.size == 1:
            raise CanopyError(
                "No neighbour is similar to that pixel. Move the wand's slider right, or draw "
                "a polygon."
            )
        return outline(grown, grid)
