"""Turns a class map into polygons, with GDAL's tracer."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Callable, NamedTuple

import numpy as np
from osgeo import gdal, ogr

from ..context import RunContext
from ..legend import MapClass
from ..raster.classmap import ClassMap
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.region import Region
from .scratch_map import run_gdal, scratch_map


class ClassPolygon(NamedTuple):
    """`hectares` is None for a map with no CRS."""

    wkb: bytes
    entry: MapClass
    hectares: float | None


def polygons(
    class_map: ClassMap,
    keep: str = "",
    region: Region | None = None,
    context: RunContext | None = None,
) -> Iterator[ClassPolygon]:
    """The connected patches of the classes in `keep` (names or values), or of all."""
    context = context or RunContext()
    legend, crop = class_map.legend, (region or Region()).on(class_map.grid, context)
    entries = (*legend.classes, legend.unclassified)
    wanted = legend.indices(keep) if keep.strip() else list(range(len(entries)))
    lookup = np.full(len(entries) + 1, -1, np.int16)
    lookup[wanted] = wanted
    hectares = _area_measure(crop.output_grid)
    with scratch_map(
        lambda tile: lookup.take(class_map.read(tile), mode="wrap"), crop, context.part(0.05, 0.1)
    ) as scratch:
        traced = scratch + ".sqlite"
        run_gdal(_polygonize, scratch, traced, context=context.part(0.1, 0.6))
        # OGR's Python features would take longer to read than the tracing did.
        with closing(sqlite3.connect(traced)) as database:
            for wkb, number in database.execute("SELECT geometry, number FROM patches"):
                area = hectares(ogr.CreateGeometryFromWkb(wkb))
                yield ClassPolygon(wkb, entries[number - 1], area)


def _area_measure(grid: Grid) -> Callable[[ogr.Geometry], float | None]:
    even, on_map = grid.pixel_areas(Window(0, 0, 1, 1)), grid.map_pixel_area

    def hectares(shape: ogr.Geometry) -> float | None:
        pixel = even
        if isinstance(even, np.ndarray):  # pixels differ in area, so take the one at the centre
            centre = grid.to_pixels(*map(np.array, shape.Centroid().GetPoint_2D()))
            pixel = np.asarray(grid.pixel_areas(Window.around(*centre))).item()
        return None if pixel is None else float(shape.GetArea() / on_map * pixel / 1e4)

    return hectares


def _polygonize(path: str, traced: str, callback: Callable[..., bool]) -> None:
    dataset, target = gdal.Open(path), ogr.GetDriverByName("SQLite").CreateDataSource(traced)
    layer = target.CreateLayer("patches", geom_type=ogr.wkbPolygon, options=["FORMAT=WKB"])
    layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
    band = dataset.GetRasterBand(1)
    target.ExecuteSQL("PRAGMA synchronous = OFF")
    layer.StartTransaction()
    gdal.Polygonize(band, band.GetMaskBand(), layer, 0, [], callback)
    layer.CommitTransaction()
