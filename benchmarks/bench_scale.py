"""Every raster tool on a whole Sentinel-2 tile: memory, and time per pixel against a tenth of it.

CANOPYMAP_TOOLS picks rows, with semicolons between. It needs Linux, and about 15 GB of disk.
"""

import ctypes
import gc
import os
import re
import time
from pathlib import Path

import numpy as np
from harness import DATA, heading, row, scratch, tool
from osgeo import gdal, ogr
from toolbox import Inputs, mirrored

SIDES = (3472, 10980)


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


def measured(name, parameters):
    """Seconds, processor seconds and the peak of resident memory, in MB."""
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    began = time.perf_counter(), time.process_time()
    tool(name, **parameters)
    spent = time.perf_counter() - began[0], time.process_time() - began[1]
    Path(scratch("ours.tif")).unlink(missing_ok=True)
    return *spent, megabytes("VmHWM")


def many_polygons(inputs, count):
    """Squares of 3 × 3 pixels all over the scene, each with the class that a map gives it."""
    dataset, path = gdal.Open(inputs.maps[-1]), scratch(f"squares{count}.fgb")
    classes, t = dataset.ReadAsArray(), dataset.GetGeoTransform()
    target = ogr.GetDriverByName("FlatGeobuf").CreateDataSource(path)
    layer = target.CreateLayer("squares", dataset.GetSpatialRef(), ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("class", ogr.OFTInteger))
    for down, across in (
        np.random.default_rng(0).integers(inputs.side - 3, size=(count, 2)).tolist()
    ):
        corners = (
            gdal.ApplyGeoTransform(t, across + x, down + y)
            for x, y in ((0, 0), (3, 0), (3, 3), (0, 3), (0, 0))
        )
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(
            ogr.CreateGeometryFromWkt(f"POLYGON(({','.join(f'{x} {y}' for x, y in corners)}))")
        )
        feature["class"] = int(classes[down + 1, across + 1])
        layer.CreateFeature(feature)
    return path


def cube_calls(side):
    cube = {
        "INPUT": mirrored(
            DATA / "indian_pines/indian_pines.tif",
            f"cube{side}.tif",
            side,
            [*range(1, 201), *range(1, 43)],
        )
    }
    sites = {"TRAINING": DATA / "indian_pines/fields.gpkg", "FIELD": "class"}
    return {
        "cleanspectra/242 bands": {**cube, "SMOOTHING": 7},
        "pca/242 bands": cube,
        "classify/242 bands": {**cube, **sites},
    }


def main():
    base = megabytes("VmRSS")
    calls = []
    for side, cube_side, polygons in zip(SIDES, (316, 1000), (5000, 50_000)):
        inputs = Inputs(side)
        squares = {
            "INPUT": inputs.image,
            "TRAINING": many_polygons(inputs, polygons),
            "FIELD": "class",
        }
        calls.append(
            {**inputs.calls(), **cube_calls(cube_side), "randomforest/50,000 polygons": squares}
        )
    warm_up = Inputs(1000).calls()
    heading(
        "10,980² × 10 bands",
        "Tool",
        "Time",
        "MB above QGIS's own",
        "Per pixel, against a tenth",
        "The same in processor time",
    )
    picked = os.environ.get("CANOPYMAP_TOOLS")
    for title in picked.split(";") if picked else calls[0]:
        name = title.split("/")[0]
        tool(name, **warm_up[name])
        tenth, whole = (measured(name, each[title]) for each in calls)
        ratios = (f"{whole[index] / tenth[index] / 10:.2f}" for index in (0, 1))
        row(title, whole[0], whole[2] - base, *ratios)
