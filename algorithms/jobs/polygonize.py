"""Turns a class map into polygons, with GDAL's tracer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable, NamedTuple

import numpy as np
from osgeo import gdal, ogr

from ..legend import MapClass
from ..progress import Progress
from ..raster.classmap import ClassMap
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.region import Region
from .scratch_map import run_gdal, scratch_map


class Patch(NamedTuple):
    """`hectares` is None for a map with no CRS."""

    wkb: bytes
    entry: MapClass
    hectares: float | None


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
    hectares = _area_measure(crop.output_grid)
    with scratch_map(
        lambda tile: lookup.take(class_map.read(tile), mode="wrap"), crop, progress.part(0.05, 0.1)
    ) as scratch:
        traced = scratch + ".fgb"
        run_gdal(_polygonize, scratch, traced, progress=progress.part(0.1, 0.6))
        with gdal_errors("read the polygons"):
            dataset = ogr.Open(traced)
            layer = dataset.GetLayer(0)
        try:
            for feature in layer:
                shape, entry = feature.GetGeometryRef(), entries[feature.GetFieldAsInteger(0) - 1]
                yield Patch(shape.ExportToIsoWkb(), entry, hectares(shape))
        finally:
            del layer, dataset


def _area_measure(grid: Grid) -> Callable[[ogr.Geometry], float | None]:
    even = grid.pixel_areas(Window(0, 0, 1, 1))

    def hectares(shape: ogr.Geometry) -> float | None:
        pixel = even
        if isinstance(even, np.ndarray):  # pixels differ in area, so take the one at the centre
            centre = grid.to_pixels(*map(np.array, shape.Centroid().GetPoint_2D()))
            pixel = np.asarray(grid.pixel_areas(Window.around(*centre))).item()
        return None if pixel is None else float(shape.GetArea() / grid.map_pixel_area * pixel / 1e4)

    return hectares


def _polygonize(path: str, traced: str, callback: Callable[..., bool]) -> None:
    dataset, target = gdal.Open(path), ogr.GetDriverByName("FlatGeobuf").CreateDataSource(traced)
    layer = target.CreateLayer("patches", geom_type=ogr.wkbPolygon, options=["SPATIAL_INDEX=NO"])
    layer.CreateField(ogr.FieldDefn("index", ogr.OFTInteger))
    band = dataset.GetRasterBand(1)
    gdal.Polygonize(band, band.GetMaskBand(), layer, 0, [], callback)
