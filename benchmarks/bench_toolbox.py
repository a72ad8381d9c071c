"""Every tool, in a running QGIS and through `qgis_process`, beside its nearest rival.

CANOPYMAP_TOOLS picks tools, with semicolons between.
"""

import os
import time

import numpy as np
from bench_forest import band_samples, map_with_scikit_learn
from bench_glcm import otb_glcm
from bench_learners import otb_map, otb_train
from harness import command, cut, heading, otb, row, scratch, seconds, tool
from osgeo import gdal
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier
from toolbox import SITES, Inputs

SIDES = (950, 2100)


def bare_copy(parameters, output):
    """Reads every input band and writes the result's own pixels, with GDAL and nothing else."""
    sources = parameters.get("LAYERS") or [parameters["INPUT"]]
    result = gdal.Open(output) if output.endswith(".tif") else None
    pixels = result and result.ReadAsArray()
    packing = result and result.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE")
    level = "ZSTD_LEVEL=1" if packing == "ZSTD" else "ZLEVEL=1"
    options = [f"COMPRESS={packing}", level, "TILED=YES", "INTERLEAVE=BAND", "NUM_THREADS=ALL_CPUS"]

    def copy():
        for source in sources:
            gdal.Open(source).ReadAsArray()
        if result:
            size, kind = (
                (result.RasterXSize, result.RasterYSize, result.RasterCount),
                result.GetRasterBand(1).DataType,
            )
            gdal.GetDriverByName("GTiff").Create(
                scratch("bare.tif"), *size, kind, options
            ).WriteArray(pixels)

    return copy


def rivals(inputs):
    """By tool: the rival's name, and its run. Learners train and map, as our tools do.

    The three main textures meet their rivals in bench_glcm.py and bench_features.py.
    """
    image, band, classes, out = inputs.image, inputs.band, inputs.maps[-1], scratch("rival.tif")

    def learner(*settings):
        return "OTB", lambda: (otb_train(image, *settings), otb_map(image))

    def band_math(formula, kind="float", sources=(image,)):
        return "OTB", lambda: otb("BandMath", "-il", *sources, "-exp", formula, "-out", out, kind)

    def calculator(formula):
        words = (
            "-A",
            image,
            "--allBands=A",
            "--type=Float32",
            "--overwrite",
            "--quiet",
            f"--outfile={out}",
        )
        return "GDAL", lambda: command("gdal_calc.py", *words, f"--calc={formula}")

    def native(name, **parameters):
        return "QGIS", lambda: tool(name, **parameters)

    def scikit_kmeans():
        pixels = gdal.Open(image).ReadAsArray().reshape(10, -1).T
        map_with_scikit_learn(
            KMeans(8, n_init=3).fit(pixels[:: len(pixels) // 30_000].astype(np.float32)), image
        )

    def scikit_knn():
        samples = band_samples(image, SITES["TRAINING"])[1].samples.thinned(5000)
        map_with_scikit_learn(
            KNeighborsClassifier(n_jobs=-1).fit(samples.values.T, samples.classes), image
        )

    def majority_and_sieve():
        otb(
            "ClassificationMapRegularization",
            "-io.in",
            classes,
            "-io.out",
            out,
            "uint8",
            "-ip.radius",
            1,
        )
        gdal_band = gdal.Open(out, gdal.GA_Update)
        gdal.SieveFilter(gdal_band.GetRasterBand(1), None, gdal_band.GetRasterBand(1), 10, 8)

    forest, ndvi = (
        ("rf", "-classifier.rf.nbtrees", 200, "-classifier.rf.acc", 0),
        "(im1b7-im1b3)/(im1b7+im1b3)",
    )
    recode = band_math("im1b1==2?1:im1b1", "uint8", [classes])
    return {
        "stack": ("OTB", lambda: otb("ConcatenateImages", "-il", band, inputs.dem, "-out", out)),
        "reflectance": calculator("A*0.001"),
        "shadowmask": band_math("im1b1>max(im1b2,im1b3)&&im1b1+im1b2+im1b3<90?0:1", "uint8"),
        "vegetationmask": band_math(f"{ndvi}>0.2", "uint8"),
        "cloudmask": (
            "OTB",
            lambda: otb(
                "BinaryMorphologicalOperation",
                "-in",
                classes,
                "-xradius",
                3,
                "-yradius",
                3,
                "-out",
                out,
                "uint8",
            ),
        ),
        "indices": band_math(ndvi),
        "pca": (
            "OTB",
            lambda: otb("DimensionalityReduction", "-in", image, "-nbcomp", 3, "-out", out),
        ),
        "terrain": (
            "GDAL",
            lambda: [gdal.DEMProcessing(out, inputs.dem, kind) for kind in ("slope", "aspect")],
        ),
        "windowstatistics": (
            "OTB",
            lambda: [
                otb("LocalStatisticExtraction", "-in", band, "-radius", r, "-out", out)
                for r in (1, 3)
            ],
        ),
        **dict.fromkeys(
            ("classify", "randomforest", "hierarchical", "detectspecies"), learner(*forest)
        ),
        "applymodel": ("OTB", lambda: otb_map(image)),
        "svm": learner("libsvm", "-classifier.libsvm.k", "rbf", "-classifier.libsvm.gamma", 1e-5),
        **dict.fromkeys(
            ("minimumdistance", "parallelepiped", "spectralangle", "maximumlikelihood"),
            learner("bayes"),
        ),
        "knn": ("scikit-learn", scikit_knn),
        "c50": learner("dt"),
        **dict.fromkeys(("kmeans", "histogrampeaks"), ("scikit-learn", scikit_kmeans)),
        **dict.fromkeys(("recode", "labelclusters"), recode),
        "fuse": (
            "OTB",
            lambda: otb("FusionOfClassifications", "-il", *inputs.maps, "-out", out, "uint8"),
        ),
        "cleanmap": ("OTB and GDAL", majority_and_sieve),
        "polygonize": (
            "GDAL",
            lambda: command(
                "gdal_polygonize.py",
                "-q",
                "-overwrite",
                classes,
                "-mask",
                scratch("water.tif"),
                scratch("rival.gpkg"),
            ),
        ),
        "classareas": native(
            "native:rasterlayeruniquevaluesreport", INPUT=classes, OUTPUT_TABLE=scratch("rival.csv")
        ),
        "accuracy": (
            "OTB",
            lambda: otb(
                "ComputeConfusionMatrix",
                "-in",
                classes,
                "-ref.raster.in",
                inputs.maps[0],
                "-out",
                scratch("rival.csv"),
            ),
        ),
        "standfeatures": (
            "QGIS",
            lambda: [
                tool(
                    "native:zonalstatisticsfb",
                    INPUT=SITES["TRAINING"],
                    INPUT_RASTER=image,
                    RASTER_BAND=n,
                    OUTPUT="memory:",
                )
                for n in range(1, 11)
            ],
        ),
    }


def through_qgis_process(name, parameters):
    given = {"OUTPUT": scratch("ours.tif"), **parameters}
    words = [
        f"{key}={each}"
        for key, value in given.items()
        for each in (value if isinstance(value, list) else [value])
    ]
    began = time.perf_counter()
    command("qgis_process", "run", f"canopymap:{name}", "--", *words, environment=None)
    return time.perf_counter() - began


def orchard_chain():
    """GLCM 9 × 9 with 64 levels on one band, then 200 trees on four bands and the textures."""
    image = cut(
        "aberystwyth_sentinel2/sentinel2.tif",
        "orchard.tif",
        "-b 1 -b 2 -b 3 -b 7 -outsize 1412 1412 -r cubic",
    )
    band, textures = scratch("pan.tif"), [scratch(f"direction{n}.tif") for n in range(4)]
    gdal.Translate(band, image, bandList=[4])
    settings = {"FEATURES": ["bands", "GLCM"], "TEXTURE_BANDS": "4", "WINDOWS": "9", "LEVELS": 64}
    own = seconds(lambda: tool("randomforest", INPUT=image, **SITES, **settings), 10)

    def in_otb():
        otb_glcm(band, 9, 64, textures)
        otb(
            "BandMathX",
            "-il",
            *textures,
            "-exp",
            "(im1+im2+im3+im4) dv 4",
            "-out",
            scratch("mean.tif"),
        )
        otb("ConcatenateImages", "-il", image, scratch("mean.tif"), "-out", scratch("all.tif"))
        otb_train(scratch("all.tif"), "rf", "-classifier.rf.nbtrees", 200, "-classifier.rf.acc", 0)
        otb_map(scratch("all.tif"))

    theirs = seconds(in_otb)
    heading("The orchard chain, 1412²", "CanopyMap", "OTB", "Faster by", "Target")
    row(own, theirs, f"{theirs / own:.1f}×", "15×")


def main():
    small, large = map(Inputs, SIDES)
    tool("recode", INPUT=large.maps[-1], TABLE="1-3 -> nodata", OUTPUT=scratch("water.tif"))
    others, timed = rivals(large), {}
    heading(
        "Every tool",
        "Tool",
        "0.9 Mpx",
        "by `qgis_process`",
        "4.4 Mpx",
        "by `qgis_process`",
        "Rival",
        "Faster by",
        "Against bare I/O",
    )
    picked = os.environ.get("CANOPYMAP_TOOLS")
    for name in picked.split(";") if picked else small.calls():
        cells = []
        for call in (small.calls()[name], large.calls()[name]):
            output = tool(name, **call)["OUTPUT"]
            cells += [seconds(lambda: tool(name, **call), 0.5), through_qgis_process(name, call)]  # noqa: B023
        bare = seconds(bare_copy(call, output), 0.3)
        rival, work = others.get(name, ("", None))
        if work and work not in timed:
            timed[work] = seconds(work, 0.5)
        against = (
            (f"{rival}, {timed[work]:.3g} s", f"{timed[work] / cells[2]:.1f}×")
            if work
            else ("", "")
        )
        row(name, *cells, *against, f"{cells[2] / bare:.1f}")
    if not picked:
        orchard_chain()
