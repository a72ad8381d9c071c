"""GLCM, eight measures in four directions, beside OTB and GRASS. All read and write files."""

from harness import cut, heading, ours, row, times_faster
from rivals import grass_glcm, otb_glcm

from canopymap.algorithms.options import MEASURES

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


def main():
    heading("GLCM", "Image", "Window, levels", "CanopyMap", "OTB", "GRASS", "Faster by")
    for title, (source, options, quantiser) in CASES.items():
        image = cut(source, "band.tif", options)
        for window, levels in ((5, 16), (9, 64), (25, 16)):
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
            row(title, f"{window}, {levels}", own, by_otb or "slower", by_grass, ratio)
