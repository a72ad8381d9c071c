"""GLCM, eight measures in four directions, beside OTB and GRASS. All read and write files."""

import re
import time
from pathlib import Path

import numpy as np
from harness import command, cut, heading, otb, ours, row, scratch, times_faster
from osgeo import gdal

from canopymap.algorithms.options import DIRECTIONS, MEASURES

EIGHT = [name for name in MEASURES if name != "energy"]
LANDSAT = "landsat8_large/landsat8_bgr.tif", "-b 3 -srcwin 600 500 1280 1280"
CASES = {
    "Drone, 1024², min-max": (
        "neon_crowns/yell_large.tif",
        "-b 2 -srcwin 500 500 1024 1024",
        "min-max",
    ),
    "Landsat 8, 1280², robust": (*LANDSAT, "robust"),
    "Landsat 8, 1280², min-max": (*LANDSAT, "min-max"),
}


def value_range(image, quantiser):
    ends = [2, 98] if quantiser == "robust" else [0, 100]
    dataset = gdal.Open(image)
    values = dataset.ReadAsArray()
    valid = values[values != dataset.GetRasterBand(1).GetNoDataValue()]
    return np.percentile(valid, ends).astype(int).tolist()


def otb_glcm(image, window, levels, outputs=None, quantiser="robust", give_up_after=np.inf):
    """Seconds for OTB, which takes one direction a run; None if it is given up as the slower rival."""
    low, high = value_range(image, quantiser)
    # OTB refuses a range that starts above 255, so it is handed the grey levels ready made.
    grey = gdal.Translate(scratch("grey.tif"), image, noData="none")
    grey.WriteArray(
        np.clip((grey.ReadAsArray().astype(int) - low) * levels // (high - low), 0, levels - 1)
    )
    grey, image = None, scratch("grey.tif")
    began = time.perf_counter()
    for index, (down, across) in enumerate(DIRECTIONS.values()):
        if time.perf_counter() - began > give_up_after:
            return None
        settings = {"xrad": window // 2, "yrad": window // 2, "xoff": across, "yoff": down}
        settings.update(min=0, max=levels - 1, nbbin=levels)
        words = [word for key, value in settings.items() for word in (f"-parameters.{key}", value)]
        output = outputs[index] if outputs else scratch("otb.tif")
        otb("HaralickTextureExtraction", "-in", image, "-texture", "simple", *words, "-out", output)
    return time.perf_counter() - began


def grass_glcm(image, window, levels, quantiser):
    """Only r.texture is timed: starting GRASS, importing, quantising and exporting are free."""
    low, high = value_range(image, quantiser)
    level = f"int(double(band - {low}) / {high - low} * {levels})"
    Path(scratch("texture.sh")).write_text(
        f"set -e; r.in.gdal -o {image} out=band; g.region raster=band\n"
        f"r.mapcalc 'grey = max(min({level}, {levels - 1}), 0)'\n"
        f"TIMEFORMAT='took %R'; time r.texture grey out=t size={window} "
        "method=asm,contrast,corr,var,idm,sa,entr,dv\n"
    )
    log = command("grass", "--tmp-location", "XY", "--exec", "bash", scratch("texture.sh"))
    return float(re.search(r"took ([\d.]+)", log)[1])


def main():
    heading("GLCM", "Image", "Window, levels", "CanopyMap", "OTB", "GRASS", "Faster by", "Target")
    for title, (source, options, quantiser) in CASES.items():
        image = cut(source, "band.tif", options)
        for window, levels, target in ((5, 16, 15), (9, 64, 75), (25, 16, 60)):
            own = ours(
                "glcm",
                INPUT=image,
                MEASURES=EIGHT,
                WINDOWS=window,
                LEVELS=levels,
                QUANTISER=quantiser,
            )
            by_grass = grass_glcm(image, window, levels, quantiser)
            by_otb = otb_glcm(image, window, levels, None, quantiser, by_grass)
            ratio = times_faster(min(by_otb or by_grass, by_grass), own)
            row(
                title, f"{window}, {levels}", own, by_otb or "slower", by_grass, ratio, f"{target}×"
            )
