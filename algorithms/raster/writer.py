"""Writes rasters tile by tile, with their band names and legend."""

from __future__ import annotations

import math
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Callable

import numpy as np
from osgeo import gdal, gdal_array

from ..context import RunContext, current_context
from ..errors import CanopyError
from ..legend import METADATA_KEY, Legend
from .band_metadata import write_description
from .bands import Band
from .gdal_errors import gdal_errors
from .grid import PIXEL_SPACE, Grid
from .window import Window

# A metadata item that says what a raster shows, so that a later run can recognise its own layer.
CONTENT_KEY = "CANOPYMAP_CONTENT"
_DRIVERS = {"tif": "GTiff", "tiff": "GTiff", "img": "HFA", "jp2": "JP2OpenJPEG", "gpkg": "GPKG"}
_DRIVERS.update(dict.fromkeys(("dat", "bsq", "envi"), "ENVI"))
_COPY_OPTIONS = {"JP2OpenJPEG": ["REVERSIBLE=YES", "QUALITY=100"], "HFA": ["COMPRESSED=YES"]}


@dataclass(frozen=True)
class Layout:
    """What a raster holds. Without a legend it is float32 with NaN for nodata.

    A `numbered` raster holds ids instead: int32, with 0 for nodata. `metadata` gives further
    items for the file, once its pixels are written.
    """

    bands: Sequence[Band]
    legend: Legend | None = None
    numbered: bool = False
    metadata: Callable[[], dict[str, str]] = dict

    @classmethod
    def named(cls, names: Sequence[str], legend: Legend | None = None) -> Layout:
        return cls([Band(number, name) for number, name in enumerate(names, 1)], legend)

    @property
    def dtype(self) -> np.dtype:
        return self.legend.dtype if self.legend else np.dtype("i4" if self.numbered else "f4")

    @property
    def nodata(self) -> float:
        return self.legend.nodata if self.legend else 0 if self.numbered else math.nan


def require_room(outputs: Sequence[tuple[str | None, Layout]], grid: Grid) -> None:
    """Raise if the outputs would fill their disk. Class maps compress well, and features hardly."""
    needed: Counter[int] = Counter()
    for path, layout in outputs:
        if path:
            folder, tiff = Path(path).parent, Path(path).suffix.lower() in (".tif", ".tiff", "")
            size = grid.window.pixels * len(layout.bands) * layout.dtype.itemsize
            # Any other format is copied from a GeoTIFF, and may not be compressed.
            ratio = (0.3 if layout.legend or layout.numbered else 0.9) + (0 if tiff else 1)
            needed[folder.stat().st_dev] += int(size * ratio)
            wanted, free = needed[folder.stat().st_dev], shutil.disk_usage(folder).free
            if wanted > free:
                raise CanopyError(
                    f"The results need about {wanted >> 20:,} MB, and the disk for '{Path(path).name}' "
                    f"has {free >> 20:,} MB free. Save them elsewhere, or set an extent or fewer bands."
                )


@contextmanager
def raster_writer(
    path: str, grid: Grid, layout: Layout, tile: Window, context: RunContext
) -> Iterator[Callable[..., None]]:
    """Yields `write(window, block, bands_before=0)`. The file's blocks follow the typical `tile`."""
    doing = f"write '{Path(path).name}'"
    driver = _driver(path, layout)
    draft = path if driver.ShortName == "GTiff" else path + ".tif"
    options = _tiff_options(grid, tile)
    with gdal_errors(doing):
        # A list, so that no traceback can keep the file open.
        opened = [_create(draft, grid, layout, options)]
        if driver.ShortName == "GPKG":
            opened[0].SetMetadataItem(CONTENT_KEY, layout.bands[0].label)
    unflushed = 0

    def write(window: Window, block: np.ndarray, bands_before: int = 0) -> None:
        nonlocal unflushed
        with gdal_errors(doing):
            numbers = [bands_before + index + 1 for index in range(len(block))]
            gdal_array.DatasetWriteArray(opened[0], block, window.left, window.top, numbers)
            unflushed += block.nbytes
            if unflushed > context.memory_bytes // 256:
                opened[0].FlushCache()
                unflushed = 0

    try:
        yield write
        with gdal_errors(doing):
            for name, value in layout.metadata().items():
                opened[0].SetMetadataItem(name, value)
            opened[0].FlushCache()
    finally:
        with gdal_errors(doing):
            opened.clear()
    with gdal_errors(doing):
        _require_complete(draft, context)
    if draft != path:
        try:
            with gdal_errors(doing):
                _copy(driver, draft, path, context)
        finally:
            context.check()
        gdal.GetDriverByName("GTiff").Delete(draft)


def _require_complete(path: str, context: RunContext) -> None:
    """GDAL buffers a GeoTIFF's blocks, and may not say that the disk had no room for them."""
    dataset, size = gdal.Open(path), os.path.getsize(path)
    try:
        for number in range(1, dataset.RasterCount + 1):
            context.check()
            if _end_of_blocks(dataset.GetRasterBand(number)) > size:
                raise RuntimeError("part of it is missing. Check that the disk has room.")
    finally:
        del dataset  # or a traceback would keep it open, and Windows could not delete it


def _end_of_blocks(band: gdal.Band) -> float:
    (width, height), end = band.GetBlockSize(), 0
    for x, y in product(range(-(-band.XSize // width)), range(-(-band.YSize // height))):
        start = band.GetMetadataItem(f"BLOCK_OFFSET_{x}_{y}", "TIFF")
        if not start:
            return math.inf
        end = max(end, int(start) + int(band.GetMetadataItem(f"BLOCK_SIZE_{x}_{y}", "TIFF")))
    return end


def _tiff_options(grid: Grid, tile: Window) -> list[str]:
    def block(tile_size: int, grid_side: int) -> int:
        return 256 if tile_size >= min(256, grid_side) else max(tile_size // 16 * 16, 16)

    # ZSTD is faster, but some builds of QGIS cannot read it. A predictor is slower, and makes
    # features that come from whole numbers larger.
    return [
        "COMPRESS=DEFLATE",
        "ZLEVEL=1",
        "TILED=YES",
        f"BLOCKYSIZE={block(tile.height, grid.height)}",
        f"BLOCKXSIZE={block(tile.width, grid.width)}",
        "INTERLEAVE=BAND",
        "BIGTIFF=IF_SAFER",
        f"NUM_THREADS={current_context().resources.threads}",
    ]


def _create(path: str, grid: Grid, layout: Layout, options: list[str]) -> gdal.Dataset:
    data_type = gdal_array.NumericTypeCodeToGDALTypeCode(layout.dtype)
    driver = gdal.GetDriverByName("GTiff")
    dataset = driver.Create(path, grid.width, grid.height, len(layout.bands), data_type, options)
    if grid.transform != PIXEL_SPACE or grid.crs:
        dataset.SetGeoTransform(grid.transform)
    if grid.crs:
        dataset.SetProjection(grid.crs)
    for number, band in enumerate(layout.bands, 1):
        target = dataset.GetRasterBand(number)
        write_description(band, target)
        target.SetNoDataValue(layout.nodata)
    if layout.legend:
        _write_legend(dataset, layout.legend)
    return dataset


def _write_legend(dataset: gdal.Dataset, legend: Legend) -> None:
    dataset.SetMetadataItem(METADATA_KEY, legend.to_json())
    band = dataset.GetRasterBand(1)
    table = gdal.RasterAttributeTable()
    table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn("Class", gdal.GFT_String, gdal.GFU_Name)
    for name, use in (("Red", gdal.GFU_Red), ("Green", gdal.GFU_Green), ("Blue", gdal.GFU_Blue)):
        table.CreateColumn(name, gdal.GFT_Integer, use)
    for row, entry in enumerate(legend.entries):
        for column, cell in enumerate((entry.value, entry.name, *entry.rgb)):
            table.SetValueAsString(row, column, str(cell))
    band.SetDefaultRAT(table)
    if legend.dtype.kind == "u":  # TIFF has no palette for 32-bit values
        colours = gdal.ColorTable()
        names = [""] * (max(entry.value for entry in legend.entries) + 1)
        for entry in legend.entries:
            colours.SetColorEntry(entry.value, (*entry.rgb, 255))
            names[entry.value] = entry.name
        band.SetColorTable(colours)
        band.SetCategoryNames(names)


def _driver(path: str, layout: Layout) -> gdal.Driver:
    """The format for this extension, once a small trial has shown that it keeps the values."""
    extension = Path(path).suffix[1:].lower() or "tif"
    if _DRIVERS.get(extension) == "GTiff":
        return gdal.GetDriverByName("GTiff")
    named = _DRIVERS.get(extension)
    for driver in map(gdal.GetDriver, range(gdal.GetDriverCount())):
        extensions = (driver.GetMetadataItem("DMD_EXTENSIONS") or "").split()
        wanted = driver.ShortName == named if named else extension in extensions
        if wanted and driver.ShortName != "VRT" and _keeps_values(driver, path, layout):
            return driver
    raise CanopyError(
        f"A .{extension} file cannot hold this result exactly. Save '{Path(path).name}' as .tif."
    )


def _keeps_values(driver: gdal.Driver, path: str, layout: Layout) -> bool:
    shape = (len(layout.bands), 16, 16)
    noise = np.random.default_rng(0).random(shape)
    legend = layout.legend
    values = legend.to_values((noise * len(legend)).astype(int)) if legend else noise.astype("f4")
    if layout.numbered:
        values = (noise * 2**31).astype(np.int32)
    with tempfile.TemporaryDirectory() as folder:
        source, trial = os.path.join(folder, "a.tif"), os.path.join(folder, "b" + Path(path).suffix)
        with gdal_errors(f"write to the temporary folder '{Path(folder).parent}'"):
            grid = Grid(16, 16, (0.0, 1.0, 0.0, 16.0, 0.0, -1.0))
            gdal_array.DatasetWriteArray(_create(source, grid, layout, []), values)
        try:
            with gdal_errors("try the format"):
                _copy(driver, source, trial, RunContext())
                kept = gdal.Open(trial).ReadAsArray()
                return np.array_equal(kept.squeeze(), values.squeeze())
        except (CanopyError, AttributeError):
            return False


def _copy(driver: gdal.Driver, source: str, target: str, context: RunContext) -> None:
    options, callback = _COPY_OPTIONS.get(driver.ShortName, []), context.part(1, 1).gdal_callback
    original = gdal.Open(source)
    try:
        if driver.ShortName == "GPKG":  # or a band of numbers would be called "Height"
            options = [f"FIELD_NAME={original.GetRasterBand(1).GetDescription() or 'value'}"]
        driver.CreateCopy(target, original, 0, options, callback).FlushCache()
    finally:
        del original
