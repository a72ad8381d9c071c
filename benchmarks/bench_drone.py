"""Time and memory of the defaults on a drone orthophoto: `neon_crowns`, repeated as a mosaic.

CANOPYMAP_MEGAPIXELS lists the sizes, with semicolons between. It needs Linux.
"""

import os

import labelled_images
import numpy as np
from bench_scale import measured, megabytes
from harness import heading, picked, row, scratch, tool
from osgeo import gdal

CALLS = {
    "classify": {},
    "classify/ResNet-18": {"NETWORK": "ResNet-18"},
    "detectspecies": {"TARGET": "2"},
}


def mosaic(source, megapixels):
    original, side, path = gdal.Open(source), int(1000 * megapixels**0.5), scratch("mosaic.tif")
    options = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=YES"]
    dataset = gdal.GetDriverByName("GTiff").Create(path, side, side, 3, gdal.GDT_Byte, options)
    dataset.SetGeoTransform(original.GetGeoTransform())
    dataset.SetProjection(original.GetProjection())
    bands = np.nan_to_num(original.ReadAsArray()).astype(np.uint8)
    for top in range(0, side, bands.shape[1]):
        for left in range(0, side, bands.shape[2]):
            dataset.WriteArray(bands[:, : side - top, : side - left], left, top)
    return path


def main():
    base = megabytes("VmRSS")
    image = labelled_images.DENSE["neon_crowns"]()
    source, sites = image.image_file(), image.sites_file(image.trial(0).site)
    del image
    heading("A drone orthophoto", "Tool", "Megapixels", "Seconds", "Processor seconds", "Peak MB")
    for name in picked(CALLS):  # compiles the kernels
        small = gdal.Translate(scratch("small.tif"), source, width=400).GetDescription()
        tool(name.split("/")[0], INPUT=small, TRAINING=sites, FIELD="class", **CALLS[name])
    for megapixels in os.environ.get("CANOPYMAP_MEGAPIXELS", "20;1000").split(";"):
        given = {"INPUT": mosaic(source, float(megapixels)), "TRAINING": sites, "FIELD": "class"}
        for name in picked(CALLS):
            *seconds, peak = measured(name.split("/")[0], {**given, **CALLS[name]})
            row(name, megapixels, *(f"{own:.1f}" for own in seconds), peak - base)
