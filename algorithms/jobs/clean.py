"""Removes small patches from a class map, with a majority filter and then GDAL's sieve."""

from __future__ import annotations

import math
from typing import Callable

import numpy as np
from osgeo import gdal

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..mapping.writing import write_classes
from ..raster.classmap import ClassMap
from ..raster.majority import majority
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.window import Window
from ..refining.scratch_map import run_gdal, scratch_map
from ..samples.region import Crop, Region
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
    min_pixels = max(pixels, math.ceil(hectares * 1e4 / grid.typical_pixel_area() - 1e-6))

    def smoothed(tile: Window) -> np.ndarray:
        classes = class_map.read(tile.grown(window // 2))
        return majority(classes, window, len(legend)) if window > 1 else classes

    with staged([output], [*class_map.files, *region.files]) as (path,):
        crop = region.on(grid, context)
        if min_pixels < 2:
            write_classes(smoothed, legend, path, crop, context.part(0.1, 1))
            return
        with scratch_map(smoothed, Crop(grid, grid.window), context.part(0.1, 0.4)) as scratch:
            run_gdal(_sieve, scratch, min(min_pixels, 2**31 - 1), context=context.part(0.4, 0.8))
            sieved = Raster(scratch)

            def read(tile: Window) -> np.ndarray:
                return np.fmax(sieved.read([1], tile)[0], 0).astype(np.int16) - np.int16(1)

            write_classes(read, legend, path, crop, context.part(0.8, 1))
            sieved.close()


def _sieve(path: str, min_pixels: int, callback: Callable[..., bool]) -> None:
    dataset = gdal.Open(path, gdal.GA_Update)
    band = dataset.GetRasterBand(1)
    gdal.SieveFilter(band, band.GetMaskBand(), band, min_pixels, 8, callback=callback)
