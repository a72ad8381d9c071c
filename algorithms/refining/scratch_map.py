"""A class map as a plain file, for GDAL's own algorithms to work on."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Callable

import numpy as np
from osgeo import gdal, gdal_array

from ..context import RunContext
from ..outputs.drafts import draft_folder
from ..raster import runner
from ..raster.gdal_errors import gdal_errors
from ..raster.window import Window
from ..samples.region import Crop


@contextmanager
def scratch_map(
    compute: Callable[[Window], np.ndarray], crop: Crop, context: RunContext
) -> Iterator[str]:
    """A plain file of legend indices plus 1, for GDAL to work on. 0 is nodata."""

    def as_bytes(tile: Window) -> np.ndarray:
        outside = crop.outside(tile)
        values = (compute(tile) + 1).astype(np.uint8)
        return values if outside is None else values * ~outside

    grid, tiles = crop.output_grid, runner.tiles(crop.window, 32)
    with draft_folder(Path(tempfile.gettempdir()), mode=0o700) as folder:
        path = str(folder / "classes.tif")
        with gdal_errors("write a temporary file"):
            dataset = gdal.GetDriverByName("GTiff").Create(path, grid.width, grid.height)
            try:
                dataset.SetGeoTransform(grid.transform)
                dataset.GetRasterBand(1).SetNoDataValue(0)
                for index, block in enumerate(runner.run(as_bytes, tiles, context)):
                    window = crop.in_output(tiles[index])
                    gdal_array.DatasetWriteArray(dataset, block[None], window.left, window.top)
            finally:
                del dataset
        yield path


def run_gdal(work: Callable[..., None], *arguments: object, context: RunContext) -> None:
    """Call `work(*arguments, callback)`, with GDAL's errors, progress and cancellation handled."""
    try:
        with gdal_errors("trace the map's patches"):
            work(*arguments, context.gdal_callback)
    finally:
        context.check()
