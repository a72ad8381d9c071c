"""Every raster tool on a whole Sentinel-2 tile: memory, and time per pixel against a tenth of it.

CANOPYMAP_TOOLS picks rows, with semicolons between. It needs Linux, and about 15 GB of disk.
"""

import ctypes
import gc
import re
import time
from pathlib import Path

from harness import DATA, heading, picked, row, scratch, tool
from osgeo import gdal
from toolbox import Inputs, mirrored

SIDES = (3472, 10980)
# Compressed, with all bands in each block: GDAL's default, and that of a cloud-optimised GeoTIFF.
LAYOUTS = {"strips": "", "blocks": "-co TILED=YES -co BLOCKXSIZE=512 -co BLOCKYSIZE=512"}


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
            "TRAINING": inputs.scattered_squares(polygons),
            "FIELD": "class_id",
        }
        packed = {}
        for layout, options in LAYOUTS.items():
            path = scratch(f"{layout}{side}.tif")
            gdal.Translate(
                path,
                inputs.image,
                options=f"-co COMPRESS=DEFLATE -co ZLEVEL=1 -co BIGTIFF=YES {options}",
            )
            packed[f"glcm/{layout}"] = {"INPUT": path, "BANDS": 4}
        virtual = scratch(f"strips{side}.vrt")
        gdal.BuildVRT(virtual, [scratch(f"strips{side}.tif")])
        packed["glcm/VRT of strips"] = {"INPUT": virtual, "BANDS": 4}
        calls.append(
            {
                **inputs.calls(),
                **packed,
                **cube_calls(cube_side),
                "randomforest/50,000 polygons": squares,
            }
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
    for title in picked(calls[0]):
        name = title.split("/")[0]
        tool(name, **warm_up[name])
        tenth, whole = (measured(name, each[title]) for each in calls)
        ratios = (f"{whole[index] / tenth[index] / 10:.2f}" for index in (0, 1))
        row(title, whole[0], whole[2] - base, *ratios)
