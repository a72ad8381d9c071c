"""GLCM, eight measures in four directions, beside OTB and GRASS. All read and write files."""

import re
from pathlib import Path

from harness import command, cut, heading, otb, ours, row, scratch, seconds, times_faster
from osgeo import gdal

from canopymap.algorithms.options import DIRECTIONS, MEASURES

EIGHT = [name for name in MEASURES if name != "energy"]
IMAGES = {
    "Drone, 1024²": ("neon_crowns/yell_large.tif", "-b 2 -srcwin 500 500 1024 1024"),
    "Landsat 8, 1280²": ("landsat8_large/landsat8_bgr.tif", "-b 3 -srcwin 600 500 1280 1280"),
}


def value_range(image):
    values = gdal.Open(image).ReadAsArray()
    return int(values.min()), int(values.max())


def otb_glcm(image, window, levels, outputs=None):
    """OTB takes one direction a run."""
    low, high = value_range(image)
    for index, (down, across) in enumerate(DIRECTIONS.values()):
        settings = {"xrad": window // 2, "yrad": window // 2, "xoff": across, "yoff": down}
        settings.update(min=low, max=high, nbbin=levels)
        words = [word for key, value in settings.items() for word in (f"-parameters.{key}", value)]
        output = outputs[index] if outputs else scratch("otb.tif")
        otb("HaralickTextureExtraction", "-in", image, "-texture", "simple", *words, "-out", output)


def grass_seconds(image, window, levels):
    """Only r.texture is timed: starting GRASS, importing, quantising and exporting are free."""
    low, high = value_range(image)
    Path(scratch("texture.sh")).write_text(
        f"set -e; r.in.gdal -o {image} out=band; g.region raster=band\n"
        f"r.mapcalc 'grey = min(int(double(band - {low}) / {high - low} * {levels}), {levels - 1})'\n"
        f"TIMEFORMAT='took %R'; time r.texture grey out=t size={window} "
        "method=asm,contrast,corr,var,idm,sa,entr,dv\n"
    )
    log = command("grass", "--tmp-location", "XY", "--exec", "bash", scratch("texture.sh"))
    return float(re.search(r"took ([\d.]+)", log)[1])


def main():
    heading("GLCM", "Image", "Window, levels", "CanopyMap", "OTB", "GRASS", "Faster by", "Target")
    for title, (source, options) in IMAGES.items():
        image = cut(source, "band.tif", options)
        for window, levels, target in ((5, 16, 15), (9, 64, 75), (25, 16, 60)):
            settings = {"WINDOWS": window, "LEVELS": levels, "QUANTISER": "min-max"}
            own = ours("glcm", INPUT=image, MEASURES=EIGHT, **settings)
            by_otb = seconds(lambda: otb_glcm(image, window, levels))  # noqa: B023
            by_grass = grass_seconds(image, window, levels)
            ratio = times_faster(min(by_otb, by_grass), own)
            row(title, f"{window}, {levels}", own, by_otb, by_grass, ratio, f"{target}×")
