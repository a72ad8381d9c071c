"""Takes the specks out of a class map, and turns one into polygons. Both rest on GDAL's own."""

from __future__ import annotations

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Callable, NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, ogr

from .. import limits
from ..errors import CanopyError
from ..legend import MapClass
from ..model.majority import majority
from ..progress import Progress
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.gdal_errors import gdal_errors
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.window import Window
from ..samples.region import Crop, Region
from ..staging import staged
from .mapping import write_classes


class Patch(NamedTuple):
    """`hectares` is None for a map with no CRS."""

    wkb: bytes
    entry: MapClass
    hectares: float | None


def clean_map(
    source: RasterInput,
    output: str,
    window: int = 3,
    hectares: float = 0,
    pixels: int = 0,
    region: Region | None = None,
    progress: Progress | None = None,
) -> None:
    """A majority filter, then patches under the minimum area join their largest neighbour."""
    progress, region = progress or Progress(), region or Region()
    limits.require_range("The majority window", window, 0, limits.WINDOW)
    limits.require_range("The minimum area", hectares, 0, math.inf)
    if window > 1 and window % 2 == 0:
        raise CanopyError("The majority window must be odd, or it would shift the map.")
    class_map = ClassMap(source, progress.part(0, 0.1))
    grid, legend = class_map.grid, class_map.legend
    if hectares and not grid.crs:
        raise CanopyError(f"'{class_map.name}' has no CRS. Give the minimum area in pixels.")
    least = max(pixels, math.ceil(hectares * 1e4 / grid.typical_pixel_area() - 1e-6))

    def smoothed(tile: Window) -> np.ndarray:
        classes = class_map.read(tile.grown(window // 2))
        return majority(classes, window, len(legend)) if window > 1 else classes

    with staged([output], [*class_map.files, *region.files]) as (path,):
        crop = region.on(grid, progress)
        if least < 2:
            write_classes(smoothed, legend, path, crop, progress.part(0.1, 1))
            return
        with _scratch(smoothed, Crop(grid, grid.window), progress.part(0.1, 0.4)) as scratch:
            _run_gdal(_sieve, scratch, min(least, 2**31 - 1), progress=progress.part(0.4, 0.8))
            sieved = Raster(scratch)

            def read(tile: Window) -> np.ndarray:
                return np.fmax(sieved.read([1], tile)[0], 0).astype(np.int16) - np.int16(1)

            write_classes(read, legend, path, crop, progress.part(0.8, 1))
            sieved.close()


def polygons(
    class_map: ClassMap,
    keep: str = "",
    region: Region | None = None,
    progress: Progress | None = None,
) -> Iterator[Patch]:
    """The connected patches of the classes in `keep` (names or values), or of all."""
    progress = progress or Progress()
    legend, crop = class_map.legend, (region or Region()).on(class_map.grid, progress)
    entries = (*legend.classes, legend.unclassified)
    wanted = legend.indices(keep) if keep.strip() else list(range(len(entries)))
    lookup = np.full(len(entries) + 1, -1, np.int16)
    lookup[wanted] = wanted
    grid = crop.output_grid
    with _scratch(
        lambda tile: lookup.take(class_map.read(tile), mode="wrap"), crop, progress.part(0.05, 0.1)
    ) as scratch:
        traced = scratch + ".fgb"
        _run_gdal(_polygonize, scratch, traced, progress=progress.part(0.1, 0.6))
        with gdal_errors("read the polygons"):
            dataset = ogr.Open(traced)
            layer = dataset.GetLayer(0)
        unit, t = grid.pixel_areas(Window(0, 0, 1, 1)), grid.transform
        try:
            for feature in layer:
                shape = feature.GetGeometryRef()
                pixel = unit
                if isinstance(
                    unit, np.ndarray
                ):  # pixels differ in area, so take the one at the centre
                    row, column = map(
                        int, grid.to_pixels(*map(np.array, shape.Centroid().GetPoint_2D()))
                    )
                    pixel = np.asarray(
                        grid.pixel_areas(Window(row, column, row + 1, column + 1))
                    ).item()
                area = (
                    None
                    if pixel is None
                    else float(shape.GetArea() / abs(t[1] * t[5] - t[2] * t[4]) * pixel / 1e4)
                )
                yield Patch(shape.ExportToIsoWkb(), entries[feature.GetFieldAsInteger(0) - 1], area)
        finally:
            del layer, dataset


@contextmanager
def _scratch(
    compute: Callable[[Window], np.ndarray], crop: Crop, progress: Progress
) -> Iterator[str]:
    """A plain file of legend indices plus 1, for GDAL to work on. 0 is nodata."""

    def as_bytes(tile: Window) -> np.ndarray:
        outside = crop.outside(tile)
        values = (compute(tile) + 1).astype(np.uint8)
        return values if outside is None else values * ~outside

    grid, tiles = crop.output_grid, runner.tiles(crop.window, 32)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "classes.tif")
        with gdal_errors("write a temporary file"):
            dataset = gdal.GetDriverByName("GTiff").Create(path, grid.width, grid.height)
            try:
                dataset.SetGeoTransform(grid.transform)
                dataset.GetRasterBand(1).SetNoDataValue(0)
                for index, block in enumerate(runner.run(as_bytes, tiles, progress)):
                    place = crop.in_output(tiles[index])
                    gdal_array.DatasetWriteArray(dataset, block[None], place.left, place.top)
            finally:
                del dataset
        yield path


def _run_gdal(work: Callable[..., None], *arguments: object, progress: Progress) -> None:
    try:
        with gdal_errors("trace the map's patches"):
            work(*arguments, progress.gdal_callback)
    finally:
        progress.check()


def _sieve(path: str, least: int, callback: Callable[..., bool]) -> None:
    dataset = gdal.Open(path, gdal.GA_Update)
    band = dataset.GetRasterBand(1)
    gdal.SieveFilter(band, band.GetMaskBand(), band, least, 8, callback=callback)


def _polygonize(path: str, traced: str, callback: Callable[..., bool]) -> None:
    dataset, target = gdal.Open(path), ogr.GetDriverByName("FlatGeobuf").CreateDataSource(traced)
    layer = target.CreateLayer("patches", geom_type=ogr.wkbPolygon, options=["SPATIAL_INDEX=NO"])
    layer.CreateField(ogr.FieldDefn("index", ogr.OFTInteger))
    band = dataset.GetRasterBand(1)
    gdal.Polygonize(band, band.GetMaskBand(), layer, 0, [], callback)
