"""A minimal call of every tool, on tiny inputs that a test can make awkward."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Callable

import numpy as np
from downloads import landsat, packed
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsProject,
    QgsVectorLayer,
)
from support import (
    STRIPES_TRUTH,
    TRANSFORM,
    UTM,
    box,
    classes_of,
    read_valid,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)
from tables import records

from canopymap.algorithms import registry

_SPECKS = np.random.default_rng(0).random((60, 90)) < 0.01
_PATCH = np.pad(np.ones((10, 12), bool), ((40, 10), (10, 68)))
VALUES = {
    "image": stripes(),
    "later": np.where(_PATCH, stripes(1)[::-1], stripes(1)) * 2 + 50,
    "classes": np.where(_SPECKS, 2, STRIPES_TRUTH).astype(np.uint16)[None],
    "quality": np.array([0, 4, 9, 5], np.uint16)[STRIPES_TRUTH][None],
}
RASTERS, VECTORS = set(VALUES), {"sites", "stands", "trees"}


class Use(str):
    """Stands in a call for this attribute of a `Kit`."""


@dataclass
class Kit:
    """The inputs of all calls. `store(values, **placing)` saves each raster, and `pack(layer)`
    hands over each vector layer. `edit(rows)` changes the sites.
    """

    store: Callable = write_raster
    pack: Callable = lambda layer: layer
    edit: Callable = lambda rows: rows
    labels: tuple = ("1", "2", "3")
    field: str = "string"
    geometry: str = "Polygon"
    transform: tuple = TRANSFORM
    crs: str = UTM

    @cached_property
    def image(self):
        return self._raster("image")

    @cached_property
    def later(self):
        return self._raster("later")

    @cached_property
    def quality(self):
        return self._raster("quality")

    @cached_property
    def classes(self):
        path = self._raster("classes")
        if self.labels != Kit.labels:
            dataset = gdal.Open(path, gdal.GA_Update)
            dataset.GetRasterBand(1).SetCategoryNames(["", *map(str, self.labels)])
        return path

    @cached_property
    def sites(self):
        rows = self.edit(stripe_sites(self.labels, self.grid))
        return self._layer(rows, [f"class:{self.field}"], self.geometry)

    @cached_property
    def stands(self):
        corners = [(top, left) for top in range(0, 60, 12) for left in range(0, 90, 15)]
        rows = [
            (
                box(top, left, top + 10, left + 13, self.grid),
                self.labels[left // 30],
                left + top / 8,
            )
            for top, left in corners
        ]
        rows = [(*row, 3 * row[2] + n % 4, 400 + 12 * row[2]) for n, row in enumerate(rows)]
        fields = [f"class:{self.field}", "age:double", "volume:double", "biomass:double"]
        return self._layer(rows, fields, "Polygon")

    @cached_property
    def product(self):
        return packed(landsat(temporary("download"), width=90).folder, "tar")

    @cached_property
    def trees(self):
        rows = [(box(n, n + 38, n + 24, n + 62, self.grid), "1") for n in (2, 26)]
        return self._layer(rows, ["class:string"], "Polygon")

    @property
    def grid(self):
        return self.transform or (0, 1, 0, 0, 0, -1)

    @property
    def target(self):
        return str(self.labels[0])

    @property
    def rules(self):
        return "band1 > 1400 -> {2}\n-> {0}; {1}".format(*self.labels)

    @property
    def classifier(self):
        return saved_model("randomforest")

    @property
    def regression(self):
        return saved_model("regression")

    def _raster(self, kind):
        return self.store(VALUES[kind], transform=self.transform, crs=self.crs)

    def _layer(self, rows, fields, geometry):
        layer = scratch_layer(rows, fields, geometry)
        layer.setCrs(_crs(self.crs))
        return self.pack(layer)


IMAGE, CLASSES = {"INPUT": Use("image")}, {"INPUT": Use("classes")}
SITES = {"TRAINING": Use("sites"), "FIELD": "class"}
TRAINED = {**IMAGE, **SITES}
CALLS = {
    # Every declared method is called with its defaults, unless a later entry gives it settings.
    **{method.id: TRAINED for method in registry.CLASSIFIERS.values()},
    **{method.id: IMAGE for method in registry.CLUSTERERS.values()},
    **{method.id: {**IMAGE, "BANDS": "1"} for method in registry.TEXTURES.values()},
    "accuracy": {**CLASSES, "VALIDATION": Use("sites"), "FIELD": "class"},
    "applymodel": {**IMAGE, "MODEL": Use("classifier")},
    "applyregression": {"INPUT": Use("stands"), "MODEL": Use("regression")},
    "classareas": {**CLASSES, "ZONES": Use("stands"), "FIELD": "class"},
    "classify": {**TRAINED, "VALIDATION": Use("sites")},
    "classifyobjects": {**TRAINED, "OBJECTS": Use("sites")},
    "cleanmap": CLASSES,
    "cleanspectra": IMAGE,
    "cloudmask": {"INPUT": Use("quality")},
    "compare": {**TRAINED, "FEATURE_SETS": "bands", "LEARNERS": ["minimum distance"]},
    "composite": {"LAYERS": [Use("image"), Use("image")]},
    "correctmap": {**CLASSES, "CORRECTIONS": Use("sites"), "FIELD": "class"},
    "detectchange": {"BEFORE": Use("image"), "AFTER": Use("later")},
    "detectspecies": {
        **TRAINED,
        "TARGET": Use("target"),
        "METHOD": "one-class SVM",
        "FEATURES": ["bands"],
    },
    "fuse": {"LAYERS": [Use("classes"), Use("classes")]},
    "glcm": {**IMAGE, "BANDS": "1", "WINDOWS": "5"},
    "growsamples": TRAINED,
    "hierarchical": {**TRAINED, "RULES": Use("rules"), "LEARNER": "minimum distance"},
    "histogrampeaks": {**IMAGE, "BINS": 6},
    "importproduct": {"INPUT": Use("product")},
    "indices": {**IMAGE, "INDICES": ["NDVI"], "RED": 2, "NIR": 3},
    "inventorytotals": {
        **IMAGE,
        "BAND": 1,
        "PLOTS": Use("stands"),
        "FIELD": "biomass",
        "ZONES": Use("stands"),
        "ZONE_FIELD": "class",
    },
    "kmeans": {**IMAGE, "CLUSTERS": 3},
    "labelclusters": {**CLASSES, **SITES},
    "morphologicalprofile": {**IMAGE, "BANDS": "1", "RADII": "2"},
    "networkfeatures": {**IMAGE, "COMPONENTS": 3},
    "normalise": {**IMAGE, "REFERENCE": Use("later")},
    "pca": IMAGE,
    "polygonize": CLASSES,
    "randomforest": {**TRAINED, "TREES": 3},
    "recode": {**CLASSES, "TABLE": ["1", "2"]},
    "reflectance": {**IMAGE, "GAINS": "0.0001"},
    "regression": {
        "INPUT": Use("stands"),
        "TARGET": "volume",
        "PREDICTORS": ["age", "class"],
        "CATEGORIES": ["class"],
        "LEARNER": ["ridge"],
        "FOLDS": 2,
        "SPATIAL": False,
    },
    "segment": IMAGE,
    "shadowmask": {**IMAGE, "BLUE": 3, "GREEN": 1, "RED": 2},
    "signatures": TRAINED,
    "splitsamples": SITES,
    "stack": {"LAYERS": [Use("image")]},
    "standfeatures": {**IMAGE, "STANDS": Use("stands")},
    "stratifiedsample": {**CLASSES, "COUNT": 30, "ALLOCATION": "equal"},
    "svm": {**TRAINED, "COST": 10, "GAMMA": 0.3},
    "terrain": IMAGE,
    "timeseries": {"LAYERS": [Use("image"), Use("image")], "DATES": "2020-05-01, 2020-06-01"},
    "transformspectra": IMAGE,
    "treecrowns": {**IMAGE, "EXAMPLES": Use("trees")},
    "transitions": {"BEFORE": Use("classes"), "AFTER": Use("classes")},
    "vegetationmask": {**IMAGE, "RED": 2, "NIR": 3},
}


def taking(*kinds):
    """The tools whose call uses any of these attributes of a kit."""
    return [tool for tool in CALLS if uses(tool) & set(kinds)]


def uses(tool):
    values = (v for value in CALLS[tool].values() for v in _as_list(value))
    return {value for value in values if isinstance(value, Use)}


def arguments(tool, kit, **more):
    def filled(value):
        if isinstance(value, list):
            return [*map(filled, value)]
        return getattr(kit, value) if isinstance(value, Use) else value

    return {**{name: filled(value) for name, value in CALLS[tool].items()}, **more}


def call(tool, kit, log=None, **more):
    return run(tool, log, **arguments(tool, kit, **more))


def outputs_of(tool):
    """The tool's outputs, each with the ending of its file."""
    endings = {"rasterDestination": "tif", "sink": "gpkg"}
    return {
        output.name(): endings.get(output.type(), "html" if output.name() == "REPORT" else "zip")
        for output in algorithm(tool).destinationParameterDefinitions()
    }


@cache
def saved_model(tool):
    return call(tool, Kit(), MODEL=temporary("m.canopymodel"))["MODEL"]


def outcome(result, kit):
    """What a user sees of a result: figures, pixels and classes, or rows placed in pixels."""
    seen = {name: value for name, value in result.items() if isinstance(value, float)}
    output = result["OUTPUT"]
    if isinstance(output, QgsVectorLayer):
        rows = records(output)
        shapes = [_in_pixels(row.pop("shape"), output.crs(), kit) for row in rows]
        columns = {name: [row[name] for row in rows] for name in rows[0] if name != "fid"}
        return {**seen, **columns, "places": np.array(shapes)}
    seen["pixels"] = read_valid(output)
    if gdal.Open(output).GetMetadataItem("CANOPYMAP_LEGEND"):
        seen["legend"] = list(classes_of(output).values())
    return seen


def _in_pixels(shape, crs, kit):
    if shape.isEmpty():
        return [0, 0]
    shape.transform(QgsCoordinateTransform(crs, _crs(kit.crs), QgsProject.instance()))
    centre = shape.centroid().asPoint()
    return np.round(gdal.ApplyGeoTransform(gdal.InvGeoTransform(kit.grid), *centre), 4)


@cache
def _crs(text):
    return QgsCoordinateReferenceSystem(f"PROJ:{text}" if text and "+" in text else text or "")


def _as_list(value):
    return value if isinstance(value, list) else [value]


def algorithm(tool):
    return QgsApplication.processingRegistry().algorithmById(f"canopymap:{tool}")
