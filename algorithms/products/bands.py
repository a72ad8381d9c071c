"""Reads a product's files as reflectance, or as quality codes."""

from __future__ import annotations

import numpy as np

from ..errors import CanopyError
from ..raster.bands import UNCHANGED, Band, Scaling
from ..raster.grid import Grid
from ..raster.raster_file import RasterFile, Source
from ..raster.window import Window
from ..samples.region import Crop
from ..sensors import SENSORS, SENTINEL_2
from .download import reading
from .product import Product, ProductFile
from .resampling import Layer, with_pixel_size

# The side of Sentinel-2's largest JPEG 2000 blocks.
BLOCK_SIDE = 1024


def open_file(file: ProductFile) -> RasterFile:
    """Open an image of a product, which must still hold its delivered numbers on a map grid."""
    with reading(file.name):
        raster = RasterFile(Source(file.path, file.name), "classes")
    _, width, skew, _, _, height = raster.grid.transform
    is_placed = raster.grid.crs and not (skew or raster.grid.full_turn) and height < 0 < width
    if raster.storage[1].dtype not in (np.uint8, np.uint16) or not is_placed:
        raster.close()
        raise CanopyError(
            f"'{file.name}' is not as it was delivered: it has another data type or has lost its "
            "map projection. Import the original download."
        )
    return raster


def output_grid(files: list[ProductFile], metres: float | None) -> Grid:
    """The grid of the file with this pixel size, or a new one. By default, the finest file's."""
    file = min(files, key=lambda file: (file.metres != metres, file.metres))
    grid = open_file(file).grid
    return with_pixel_size(grid, metres) if metres and metres != file.metres else grid


def looked_up(raster: RasterFile, table: np.ndarray, crop: Crop) -> Layer:
    """A layer that gives `table`'s entry for each stored number, to be read in `crop`."""
    if not raster.grid.same_crs(crop.grid):
        raise CanopyError(
            f"'{raster.name}' has another CRS than the other bands. Import the original download."
        )
    table = table.astype(np.float32)
    with raster.dataset() as dataset:
        block = max(dataset.GetRasterBand(1).GetBlockSize())
    is_grouped = raster.name.endswith(".jp2") and block < BLOCK_SIDE
    side, whole = -(-BLOCK_SIDE // block) * block, raster.grid.window
    needed = crop.grid.footprint(crop.window, raster.grid).clipped(whole)

    def read(window: Window) -> np.ndarray:
        with reading(raster.name):
            if is_grouped and window.clipped(needed) == window:
                return table.take(_read_in_cells(raster, window, side, needed))
            return table.take(raster.stored([1], window)[0])

    return Layer(raster.grid, read)


def _read_in_cells(raster: RasterFile, window: Window, side: int, needed: Window) -> np.ndarray:
    """Decode several blocks in each call. GDAL keeps them for the neighbouring windows.

    A call with no more blocks than threads makes OpenJPEG share out each block among threads. That
    takes three times as long with the tiny code blocks of Sentinel-2's files of 20 and 60 m.
    """
    values = np.empty(window.shape, raster.storage[1].dtype)
    for cell in window.cells(side):
        group, part = cell.clipped(needed), cell.clipped(window)
        decoded = raster.stored([1], group, group.shape, (cell.top + cell.left) // side)[0]
        values[part.within(window)] = decoded[part.within(group)]
    return values


def reflectance_table(product: Product, code: str) -> np.ndarray:
    """The reflectance for each 16-bit number, with NaN for fill and for Sentinel-2's saturation."""
    gain, offset, _ = product.calibration.bands[code]
    # Subtracting first is exact for whole numbers, so a reflectance of 0 is exactly 0.
    table = (np.arange(65536) + round(offset / gain, 8)) * gain
    table[[0, 65535] if product.calibration.sensor == SENTINEL_2 else 0] = np.nan
    return table


def describe(product: Product, number: int, code: str) -> Band:
    """A band of the result. It records its scaling, so that no other tool applies it again."""
    sensor, (gain, offset, wavelength) = product.calibration.sensor, product.calibration.bands[code]
    role = SENSORS[sensor].roles.get(code, "")
    return Band(
        number,
        f"B{code}",
        wavelength,
        role if role in ("red", "green", "blue") else "",
        sensor=sensor,
        code=code,
        date=product.date,
        calibration=UNCHANGED,
        applied=Scaling(gain, offset),
    )
