"""Removes small patches from a class map, with a majority filter and then a sieve."""

from __future__ import annotations

import math

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..mapping.writing import write_classes
from ..raster.classmap import ClassMap
from ..raster.majority import majority
from ..raster.scene import RasterInput
from ..raster.window import Window
from ..refining.patches import Patches
from ..samples.region import Region
from ..staging import staged


def clean_map(
    source: RasterInput,
    output: str,
    window: int = 3,
    hectares: float = 0,
    pixels: int = 0,
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """A majority filter, then patches under the minimum area join their largest neighbour."""
    context, region = context or RunContext(), region or Region()
    limits.require_range("The majority window", window, 0, limits.WINDOW)
    limits.require_range("The minimum area", hectares, 0, math.inf)
    if window > 1 and window % 2 == 0:
        raise CanopyError("The majority window must be odd, or it would shift the map.")
    class_map = ClassMap(source, context.part(0, 0.1))
    grid, legend = class_map.grid, class_map.legend
    if hectares and not grid.crs:
        raise CanopyError(f"'{class_map.name}' has no CRS. Give the minimum area in pixels.")

    def smoothed(tile: Window) -> np.ndarray:
        classes = class_map.read(tile.grown(window // 2))
        return majority(classes, window, len(legend)) if window > 1 else classes

    with staged([output], [*class_map.files, *region.files]) as (path,):
        crop = region.on(grid, context)
        if pixels < 2 and not hectares:
            write_classes(smoothed, legend, path, crop, context.part(0.1, 1))
            return
        patches = Patches.read(smoothed, crop, context.part(0.1, 0.5))
        patches.sieve(pixels, hectares * 1e4, context)

        def sieved(tile: Window) -> np.ndarray:
            return patches.block(crop.in_output(tile))

        write_classes(sieved, legend, path, crop, context.part(0.7, 1))
