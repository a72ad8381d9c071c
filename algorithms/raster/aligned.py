"""Reads a raster on another raster's grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from osgeo import gdal, gdal_array

from ..errors import CanopyError
from .cells import CellCache
from .gdal_errors import gdal_errors
from .grid import PIXEL_SPACE, Grid
from .source import Raster
from .window import Window

# GDAL's names, where they differ from those that users choose from.
_METHODS = {"nearest neighbour": "near"}


class Aligned:
    """Reads `raster` on `grid`, resampling it where the two grids differ.

    Categorical bands and angles take the nearest pixel, and so does every band of a `categorical`
    raster. The others follow `resampling`: by default bilinear, or averaged if they are finer.
    """

    def __init__(
        self, raster: Raster, grid: Grid, categorical: bool = False, resampling: str = "automatic"
    ) -> None:
        self.raster, self._grid = raster, grid
        self.bands, self.angles = raster.bands, raster.angles
        self._offset = grid.offset_in(raster.grid)
        covered = grid.footprint(grid.window, raster.grid)
        # An image without georeferencing can only be aligned with another such image.
        bare = [each.transform == PIXEL_SPACE and not each.crs for each in (grid, raster.grid)]
        if bare[0] != bare[1] or not covered.clipped(raster.grid.window).pixels:
            raise CanopyError(
                f"'{raster.name}' does not overlap the image. Check both layers' CRS and extent."
            )
        finer = math.sqrt(covered.pixels / grid.window.pixels)
        if resampling == "automatic":
            resampling = "average" if finer > 1.5 else "bilinear"
        method = _METHODS.get(resampling, resampling)
        self._methods = {band.number: "near" if categorical else method for band in raster.bands}
        discrete = [band.number for band in raster.bands if band.categories]
        self._methods.update(dict.fromkeys([*discrete, *raster.angles], "near"))
        # A much finer source must still fit in memory, one cell's worth at a time.
        self._cell_size = min(max(int(2048 / finer / math.sqrt(len(raster.bands))), 1), 256)
        self._warped: dict[tuple[tuple[int, ...], type], CellCache] = {}
        # The proportion of the memory budget that each list of bands may keep after warping.
        self.memory_proportion = 0.2

    @property
    def is_resampled(self) -> bool:
        return self._offset is None

    def read(self, numbers: Sequence[int], window: Window, dtype: type = np.float32) -> np.ndarray:
        """Read bands (bands, rows, columns) in a window of the grid, with NaN for nodata."""
        if self._offset is not None:
            return self.raster.read(numbers, window.shifted(*self._offset), dtype)
        warp = partial(_warp, self.raster, self._grid, self._methods, tuple(numbers), dtype)
        fresh = CellCache(warp, len(numbers), self._cell_size, self._grid.window)
        fresh.memory_proportion = self.memory_proportion
        return self._warped.setdefault((tuple(numbers), dtype), fresh).read(window, dtype)

    def read_into(self, block: np.ndarray, numbers: Sequence[int], window: Window) -> None:
        """Like `read`, but into an existing float32 array."""
        if self._offset is None:
            block[...] = self.read(numbers, window)
        else:
            self.raster.read_into(block, numbers, window.shifted(*self._offset))


def _warp(
    raster: Raster,
    grid: Grid,
    methods: dict[int, str],
    numbers: tuple[int, ...],
    dtype: type,
    cell: Window,
) -> np.ndarray:
    """Read the pixels and then warp them, so that no kind of nodata is interpolated."""
    source_grid = raster.grid
    result: np.ndarray = np.full((len(numbers), *cell.shape), np.nan, dtype)
    needed = grid.footprint(cell, source_grid).grown(3).clipped(source_grid.window)
    if not needed.pixels:
        return result
    values = raster.read(numbers, needed, dtype)
    reprojecting = not source_grid.same_crs(grid)
    # Only bands with the same nodata pixels are warped together, since GDAL versions differ otherwise.
    kinds = [(methods[n], np.isnan(band).tobytes()) for n, band in zip(numbers, values)]
    with gdal_errors(f"align '{raster.name}' with the image"):
        for (method, _), indices in groupby(range(len(numbers)), kinds.__getitem__):
            alike = list(indices)
            bands, scale = np.s_[alike[0] : alike[-1] + 1], ["XSCALE=1", "YSCALE=1"]
            source = _in_memory(values[bands], source_grid.cropped(needed), reprojecting)
            target = _in_memory(result[bands], grid.cropped(cell), reprojecting)
            gdal.Warp(target, source, resampleAlg=method, errorThreshold=0, warpOptions=scale)
            target.FlushCache()
    return result


def _in_memory(values: np.ndarray, grid: Grid, with_crs: bool) -> gdal.Dataset:
    dataset = gdal_array.OpenArray(values)
    dataset.SetGeoTransform(grid.transform)
    if with_crs:
        dataset.SetProjection(grid.crs)
    for number in range(1, len(values) + 1):
        dataset.GetRasterBand(number).SetNoDataValue(math.nan)
    return dataset
