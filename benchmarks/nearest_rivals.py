"""Each tool's nearest rival, on the same inputs. Learners train and map, as our tools do."""

from pathlib import Path

import numpy as np
from harness import command, otb, scratch, tool
from joblib import parallel_backend
from osgeo import gdal, ogr
from rivals import (
    band_samples,
    grass,
    grass_glcm,
    map_with_scikit_learn,
    otb_classify,
    otb_map,
    otb_profile,
    scipy_fractal,
)
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from toolbox import CLASSIC

from canopymap.algorithms.estimators.svm import COSTS, WIDTHS

OUT = scratch("rival.tif")


def nearest_rivals(inputs):
    """By tool: the rival's name, and its run. The image's bands are red, green, blue and NIR."""
    return {**_features(inputs), **_learners(inputs), **_class_maps(inputs), **_vectors(inputs)}


def _in_otb(*lines):
    return "OTB", lambda: [otb(line) for line in lines]


def _band_math(source, formula, kind="uint8"):
    return _in_otb(f"BandMath -il {source} -exp {formula} -out {OUT} {kind}")


def _statistics(image, channel, radius, output=OUT):
    return f"LocalStatisticExtraction -in {image} -channel {channel} -radius {radius} -out {output}"


def _features(inputs):
    image, band, ndvi = inputs.image, inputs.band, "(im1b4-im1b1)/(im1b4+im1b1)"
    calculator = f"gdal_calc.py -A {image} --allBands=A --type=Float32 --overwrite --quiet"
    return {
        "stack": _in_otb(f"ConcatenateImages -il {band} {inputs.dem} -out {OUT}"),
        "reflectance": (
            "GDAL",
            lambda: command(*calculator.split(), f"--outfile={OUT}", "--calc=A*0.001"),
        ),
        "shadowmask": _band_math(image, "im1b3>max(im1b1,im1b2)&&im1b1+im1b2+im1b3<200?0:1"),
        "vegetationmask": _band_math(image, f"{ndvi}>0.2"),
        "indices": _band_math(image, ndvi, "float"),
        "detectchange": _in_otb(
            f"MultivariateAlterationDetector -in1 {image} -in2 {inputs.later} -out {OUT}"
        ),
        "transitions": _band_math(f"{inputs.maps[0]} {inputs.maps[-1]}", "im1b1*10+im2b1"),
        "pca": _in_otb(f"DimensionalityReduction -in {image} -nbcomp 3 -out {OUT}"),
        "terrain": (
            "GDAL",
            lambda: [gdal.DEMProcessing(OUT, inputs.dem, kind) for kind in ("slope", "aspect")],
        ),
        "glcm": ("GRASS", lambda: grass_glcm(band, 7, 32, "robust")),
        "morphologicalprofile": ("OTB", lambda: otb_profile(band, 3, 2, 3)),
        "fractal": ("SciPy", lambda: scipy_fractal(band)),
        # OTB has no pyramid, so it gives window statistics at the three smallest of the five scales.
        "multiscale": _in_otb(*(_statistics(band, 1, radius) for radius in (1, 2, 4))),
        "windowstatistics": _in_otb(_statistics(band, 1, 1), _statistics(band, 1, 3)),
    }


def _learners(inputs):
    image, sites = inputs.image, inputs.sites["TRAINING"]

    def learner(*classifier):
        return "OTB", lambda: otb_classify(image, sites, *classifier)

    def with_texture():
        """The chain of `classify`, less its morphological profiles, which would take minutes."""
        layers = [scratch("components.tif")]
        otb(f"DimensionalityReduction -in {image} -out {layers[0]}")
        for channel, radius in np.ndindex(4, 2):
            layers.append(scratch(f"statistics{channel}-{radius}.tif"))
            otb(_statistics(layers[0], channel + 1, radius + 1, layers[-1]))
        means = ";".join(f"im{n}b1;im{n}b2" for n in range(3, len(layers) + 2))
        otb(f"BandMathX -il {image} {' '.join(layers)} -exp im1;im2;{means} -out {OUT}")
        otb_classify(OUT, sites)
        otb(f"ClassificationMapRegularization -io.in {scratch('otb.tif')} -io.out {OUT} uint8")

    def kmeans():
        dataset = gdal.Open(image)
        pixels = dataset.ReadAsArray().reshape(dataset.RasterCount, -1).T
        few = pixels[:: len(pixels) // 30_000].astype(np.float32)
        map_with_scikit_learn(KMeans(8, n_init=3).fit(few), image)

    def knn():
        samples = band_samples(image, sites, "class_id")[1].samples.thinned(5000)
        fitted = KNeighborsClassifier(n_jobs=-1).fit(samples.features.T, samples.target)
        map_with_scikit_learn(fitted, image)

    textures = ((), ("window statistics",), ("GLCM",), ("morphological profile",))
    tables = [band_samples(image, sites, "class_id", ("bands", *t))[1].samples for t in textures]

    def compare():
        """The same feature sets, learners and search. Its features are computed for it, untimed."""
        for samples in (table.thinned(len(table), 100) for table in tables):
            grid = {"C": COSTS, "gamma": [width / len(samples.feature_names) for width in WIDTHS]}
            svm = make_pipeline(StandardScaler(), GridSearchCV(SVC(), grid, cv=3))
            given = {"groups": samples.groups, "cv": GroupKFold(), "n_jobs": -1}
            for each in (
                RandomForestClassifier(),
                svm,
                QuadraticDiscriminantAnalysis(reg_param=0.01),
            ):
                with parallel_backend("threading"):
                    cross_val_predict(each, samples.features.T, samples.target, **given)

    return {
        "classify": ("OTB", with_texture),
        **dict.fromkeys(("randomforest", "hierarchical", "detectspecies"), learner()),
        "applymodel": ("OTB", lambda: otb_map(image)),
        "svm": learner("libsvm -classifier.libsvm.k rbf -classifier.libsvm.gamma 1e-4"),
        **dict.fromkeys(CLASSIC, learner("bayes")),
        "knn": ("scikit-learn", knn),
        "c50": learner("dt"),
        **dict.fromkeys(("kmeans", "histogrampeaks"), ("scikit-learn", kmeans)),
        "compare": ("scikit-learn", compare),
    }


def _class_maps(inputs):
    classes, table, layer = inputs.maps[-1], scratch("rival.csv"), scratch("rival.gpkg")
    kept = tool("recode", INPUT=classes, TABLE="1-3 -> nodata", OUTPUT=scratch("kept.tif"))

    def majority_and_sieve():
        otb(f"ClassificationMapRegularization -io.in {classes} -io.out {OUT} uint8 -ip.radius 1")
        dataset = gdal.Open(OUT, gdal.GA_Update)
        gdal.SieveFilter(dataset.GetRasterBand(1), None, dataset.GetRasterBand(1), 10, 8)

    def polygonize():
        """The bare call, which writes each polygon's value but not its class name or its areas."""
        source, path = gdal.Open(kept["OUTPUT"]), scratch("patches.fgb")
        Path(path).unlink(missing_ok=True)
        target = ogr.GetDriverByName("FlatGeobuf").CreateDataSource(path)
        patches = target.CreateLayer("patches", source.GetSpatialRef(), ogr.wkbPolygon)
        patches.CreateField(ogr.FieldDefn("value", ogr.OFTInteger))
        band = source.GetRasterBand(1)
        gdal.Polygonize(band, band.GetMaskBand(), patches, 0)

    def burn():
        gdal.Rasterize(
            gdal.Translate(scratch("rival.tif"), classes, creationOptions=["COMPRESS=DEFLATE"]),
            inputs.sites["TRAINING"],
            attribute=inputs.sites["FIELD"],
        )

    points = (
        f"r.external -o {classes} out=map; g.region raster=map; r.random -s map n=500 vector=p; "
        f"v.out.ogr p out={layer} --overwrite"
    )
    return {
        "cloudmask": _in_otb(
            f"BinaryMorphologicalOperation -in {classes} -xradius 3 -yradius 3 -out {OUT} uint8"
        ),
        **dict.fromkeys(("recode", "labelclusters"), _band_math(classes, "im1b1==2?1:im1b1")),
        "correctmap": ("GDAL", burn),
        "fuse": _in_otb(f"FusionOfClassifications -il {' '.join(inputs.maps)} -out {OUT} uint8"),
        "cleanmap": ("OTB and GDAL", majority_and_sieve),
        "polygonize": ("GDAL", polygonize),
        "classareas": (
            "QGIS",
            lambda: tool("native:rasterlayeruniquevaluesreport", INPUT=classes, OUTPUT_TABLE=table),
        ),
        "accuracy": _in_otb(
            f"ComputeConfusionMatrix -in {classes} -ref.raster.in {inputs.maps[0]} -out {table}"
        ),
        "stratifiedsample": ("GRASS", lambda: grass(points)),
    }


def _vectors(inputs):
    image, output, call = inputs.image, scratch("rival.fgb"), inputs.regression

    def zonal_statistics():
        layer = inputs.stands
        for band in range(1, 5):
            given = {"INPUT_RASTER": image, "RASTER_BAND": band, "COLUMN_PREFIX": f"b{band}"}
            to = output if band == 4 else "memory:"
            layer = tool(
                "native:zonalstatisticsfb", INPUT=layer, STATISTICS=[2], OUTPUT=to, **given
            )
            layer = layer["OUTPUT"]

    def split():
        given = {"INPUT": inputs.stands, "FIELD": "class_id", "METHOD": 1, "NUMBER": 30}
        held = tool("qgis:randomextractwithinsubsets", **given, OUTPUT=output)["OUTPUT"]
        given = {"INPUT": inputs.stands, "INTERSECT": held, "PREDICATE": [2]}
        tool("native:extractbylocation", **given, OUTPUT=scratch("rest.fgb"))

    def with_predictions(predict):
        source = ogr.Open(call["INPUT"])
        target = ogr.GetDriverByName("FlatGeobuf").CreateDataSource(output)
        rows = list(source.GetLayer())
        values = np.array([[row[n] for n in (call["TARGET"], *call["PREDICTORS"])] for row in rows])
        layer = target.CreateLayer("stands", source.GetLayer().GetSpatialRef(), ogr.wkbPolygon)
        layer.CreateFields([*source.GetLayer().schema, ogr.FieldDefn("predicted", ogr.OFTReal)])
        for row, value in zip(rows, predict(values[:, 1:], values[:, 0]).tolist()):
            copy = ogr.Feature(layer.GetLayerDefn())
            copy.SetFrom(row)
            copy["predicted"] = value
            layer.CreateFeature(copy)

    boosting = GradientBoostingRegressor()

    def ten_folds(values, target):
        boosting.fit(values, target)
        with parallel_backend("threading"):
            return cross_val_predict(boosting, values, target, cv=10, n_jobs=-1)

    signatures = (
        f"r.external -o {image} out=b; g.region raster=b.1; i.group g sub=g input=b.1,b.2,b.3,b.4; "
        f"v.in.ogr -o {inputs.sites['TRAINING']} out=s; v.to.rast s out=s use=attr attr=class_id; "
        "i.gensig s group=g subgroup=g signaturefile=signatures"
    )
    with_predictions(lambda values, target: boosting.fit(values, target).predict(values))
    return {
        "signatures": ("GRASS", lambda: grass(signatures)),
        "splitsamples": ("QGIS", split),
        "standfeatures": ("QGIS", zonal_statistics),
        "regression": ("scikit-learn", lambda: with_predictions(ten_folds)),
        "applyregression": (
            "scikit-learn",
            lambda: with_predictions(lambda values, _: boosting.predict(values)),
        ),
    }
