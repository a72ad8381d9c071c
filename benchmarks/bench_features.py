"""The profile, fractal dimension, masks, indices and PCA, each beside its rivals."""

from functools import partial

from harness import command, cut, heading, otb, ours, row, scratch, seconds, times_faster
from rivals import otb_profile, scipy_fractal

RADII = (4, 20, 36, 52, 68)


def calculators(image, bands, for_otb, for_gdal, kind):
    """The faster of OTB's BandMath and gdal_calc."""
    letters = [
        w for letter, n in zip("ABC", bands) for w in (f"-{letter}", image, f"--{letter}_band={n}")
    ]
    options = ("--quiet", "--overwrite", f"--type={kind}", f"--outfile={scratch('calc.tif')}")
    output = f"{scratch('otb.tif')} {'uint8' if kind == 'Byte' else 'float'}"
    return min(
        seconds(lambda: command("gdal_calc.py", *letters, *options, f"--calc={for_gdal}")),
        seconds(lambda: otb(f"BandMath -il {image} -exp {for_otb} -out {output}")),
    )


def main():
    heading("Features", "Job", "CanopyMap", "Rival", "Its time", "Faster by")

    def compare(job, own, rival, theirs):
        row(job, own, rival, theirs, times_faster(theirs, own))

    for title, source, options in (
        ("8-bit, 1024²", "neon_crowns/yell_large.tif", "-b 2 -srcwin 500 500 1024 1024"),
        ("16-bit, 1024²", "landsat8_large/landsat8_bgr.tif", "-b 3 -srcwin 600 500 1024 1024"),
    ):
        band = cut(source, "band.tif", options)
        own = ours("morphologicalprofile", INPUT=band, RADII=list(RADII))
        theirs = seconds(partial(otb_profile, band, len(RADII), RADII[0], RADII[1] - RADII[0]))
        compare(f"Profile, radii 4–68, {title}", own, "OTB", theirs)
    band = cut("neon_crowns/yell_large.tif", "band.tif", "-b 2")
    compare(
        "Fractal, 5.7 Mpx",
        ours("fractal", INPUT=band),
        "SciPy",
        seconds(lambda: scipy_fractal(band)),
    )

    drone = cut("neon_crowns/yell_large.tif", "drone.tif")
    theirs = calculators(
        drone, (1, 2, 3), "atan(im1b3/max(im1b1,im1b2))<=0.8", "arctan(C/maximum(A,B))<=0.8", "Byte"
    )
    compare(
        "Shadow mask, 5.7 Mpx",
        ours("shadowmask", INPUT=drone, THRESHOLD=0.8),
        "OTB or GDAL",
        theirs,
    )
    scene = cut(
        "aberystwyth_sentinel2/sentinel2.tif", "scene.tif", "-outsize 2200 2200 -r bilinear"
    )
    ndvi = "(im1b7-im1b3)/(im1b7+im1b3)", "(1.0*A-B)/(1.0*A+B)"
    theirs = calculators(scene, (7, 3), *(f"{formula}>0.2" for formula in ndvi), "Byte")
    compare("Vegetation mask, 4.8 Mpx", ours("vegetationmask", INPUT=scene), "OTB or GDAL", theirs)
    theirs = calculators(scene, (7, 3), *ndvi, "Float32")
    compare("NDVI, 4.8 Mpx", ours("indices", INPUT=scene, INDICES="NDVI"), "OTB or GDAL", theirs)
    pca = f"DimensionalityReduction -in {scene} -method pca -nbcomp 3 -out {scratch('otb.tif')}"
    compare(
        "PCA, 10 bands to 3, 4.8 Mpx", ours("pca", INPUT=scene), "OTB", seconds(lambda: otb(pca))
    )
