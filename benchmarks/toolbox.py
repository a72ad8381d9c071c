"""Scenes of any size made from real pixels, and a call of every tool on them."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from bench_products import landsat_product
from harness import DATA, scratch, tool
from osgeo import gdal, gdal_array, ogr

CLASSIC = ("minimumdistance", "parallelepiped", "maximumlikelihood", "spectralangle")
LEARNERS = ("randomforest", "svm", *CLASSIC, "knn", "c50", "gradientboosting")
MONTHS = "2021-04-01, 2021-05-01, 2021-07-01, 2021-08-01"


class Origin(NamedTuple):
    """A real image. Its `sites` have the classes 1 to 4 in the field class_id."""

    image: str
    sites: str
    dem: str


SENTINEL = Origin(
    *(
        str(DATA / "aberystwyth_sentinel2" / name)
        for name in ("sentinel2.tif", "training.gpkg", "dem.tif")
    )
)


def aerial():
    """The eight NAIP tiles side by side."""
    tiles = [gdal.Open(str(path)) for path in sorted(DATA.glob("naip_trees/*.tif"))]
    values = [tile.ReadAsArray() for tile in tiles]
    return model_labelled(
        write_like(tiles[0], "aerial.tif", np.block([values[:4], values[4:]])), 16
    )


def model_labelled(image, side):
    """The image with up to 40 squares that k-means labels, and with Aberystwyth's heights."""
    image, name = str(image), Path(image).parent.name
    clusters = gdal.Open(tool("kmeans", INPUT=image, CLUSTERS=4)["OUTPUT"]).ReadAsArray()
    down, across = (length // side for length in clusters.shape)
    clusters = clusters[: down * side, : across * side].reshape(down, side, across, side)
    squares, random = [], np.random.default_rng(0)
    for label in range(1, 5):
        proportions = (clusters == label).mean(axis=(1, 3))
        corners = random.permutation(np.argwhere(proportions > 0.6))[:10] * side
        squares += [(top, left, label) for top, left in corners.tolist()]
    heights = gdal.Open(SENTINEL.dem).ReadAsArray()[None]
    dem = write_like(gdal.Open(image), f"{name}-heights.tif", heights, named=False)
    return Origin(image, write_squares(image, f"{name}-sites.gpkg", squares, side), dem)


def write_like(original, name, values, numbers=None, named=True):
    """A tiled GeoTIFF with the original's place. `values` gives each band in turn."""
    numbers, first = numbers or range(1, len(values) + 1), next(iter(values))
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(first.dtype)
    options = ["TILED=YES", "INTERLEAVE=BAND", "BIGTIFF=IF_SAFER", "PHOTOMETRIC=MINISBLACK"]
    made = gdal.GetDriverByName("GTiff").Create(
        scratch(name), *first.shape[::-1], len(numbers), kind, options
    )
    made.SetGeoTransform(original.GetGeoTransform())
    made.SetProjection(original.GetProjection())
    for index, (number, band) in enumerate(zip(numbers, values), 1):
        old, new = original.GetRasterBand(number), made.GetRasterBand(index)
        new.WriteArray(band)
        if named and numbers.count(number) == 1:
            new.SetMetadata({k: v for k, v in old.GetMetadata().items() if "STATISTICS" not in k})
            new.SetDescription(old.GetDescription())
        if old.GetNoDataValue() is not None:
            new.SetNoDataValue(old.GetNoDataValue())
        made.FlushCache()
    return scratch(name)


def mirrored(source, name, side, bands=None):
    """The source, mirrored over and over into a square. Its top left corner stays in place."""
    original = gdal.Open(str(source))
    numbers = bands or range(1, original.RasterCount + 1)
    corners = (original.GetRasterBand(number).ReadAsArray()[:side, :side] for number in numbers)
    squares = [np.pad(own, [(0, side - n) for n in own.shape], "symmetric") for own in corners]
    return write_like(original, name, squares, numbers)


def write_squares(image, name, squares, side):
    """A layer of squares, each given as (top, left, class) in the image's pixels."""
    source = gdal.Open(image)
    driver = ogr.GetDriverByName("GPKG" if name.endswith(".gpkg") else "FlatGeobuf")
    target, t = driver.CreateDataSource(scratch(name)), source.GetGeoTransform()
    layer = target.CreateLayer("squares", source.GetSpatialRef(), ogr.wkbPolygon)
    layer.CreateField(ogr.FieldDefn("class_id", ogr.OFTInteger))
    layer.StartTransaction()
    for top, left, label in squares:
        ring = ((0, 0), (side, 0), (side, side), (0, side), (0, 0))
        corners = (gdal.ApplyGeoTransform(t, left + x, top + y) for x, y in ring)
        feature = ogr.Feature(layer.GetLayerDefn())
        outline = ",".join(f"{x} {y}" for x, y in corners)
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON(({outline}))"))
        feature["class_id"] = label
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return scratch(name)


class Inputs:
    """The origin's image, `side` pixels square, with what the other tools need."""

    def __init__(self, side, origin=SENTINEL, stands=0):
        self.stand_count = stands or side**2 // 2000
        self.side, self.sites = side, {"TRAINING": origin.sites, "FIELD": "class_id"}
        self.image = mirrored(origin.image, f"image{side}.tif", side)
        self.band = mirrored(origin.image, f"band{side}.tif", side, [4])
        self.dem = mirrored(origin.dem, f"dem{side}.tif", side)
        self.model, self.maps = scratch(f"forest{side}.canopymodel"), []
        for name in ("maximumlikelihood", "minimumdistance", "randomforest"):
            made = tool(name, INPUT=origin.image, **self.sites, MODEL=self.model)["OUTPUT"]
            self.maps.append(mirrored(made, f"{name}{side}.tif", side))

    def scattered_squares(self, count, side=3):
        """Sites all over the scene, each with the class that a map gives it."""
        classes = gdal.Open(self.maps[-1]).ReadAsArray()
        corners = np.random.default_rng(0).integers(self.side - side, size=(count, 2)).tolist()
        squares = [(top, left, int(classes[top + 1, left + 1])) for top, left in corners]
        return write_squares(self.image, f"squares{count}-{self.side}.fgb", squares, side)

    @cached_property
    def later(self):
        """A second date: the image with noise and a gain, and with its top tenth turned round."""
        original, random = gdal.Open(self.image), np.random.default_rng(0)
        values, top = original.ReadAsArray(), self.side // 10
        values[:, :top] = values[:, :top, ::-1]
        for band in values:
            band[...] = band // 2 + random.integers(1, 4, band.shape)
        return write_like(original, f"later{self.side}.tif", values)

    @cached_property
    def stands(self):
        return self.scattered_squares(self.stand_count, 30)

    @cached_property
    def regression(self):
        """A call that learns the last band's mean from the other bands' statistics."""
        given = {"INPUT": self.image, "STANDS": self.stands}
        table = scratch(f"stands{self.side}.gpkg")
        tool("standfeatures", **given, STATISTICS=["mean", "standard deviation"], OUTPUT=table)
        dataset = ogr.Open(table)
        names = [field.name for field in dataset.GetLayer().schema]
        *predictors, target, _ = (name for name in names if name.endswith(("_mean", "_sd")))
        return {"INPUT": table, "TARGET": target, "PREDICTORS": predictors}

    @cached_property
    def inventory(self):
        """200 plots that hold the band's own mean, and a hundred compartments."""
        plots, width = scratch(f"plots{self.side}.gpkg"), self.side // 10
        tool("standfeatures", INPUT=self.band, STANDS=self.scattered_squares(200), OUTPUT=plots)
        dataset = ogr.Open(plots)
        (field,) = (field.name for field in dataset.GetLayer().schema if "_mean" in field.name)
        squares = [(top * width, left * width, 1) for top, left in np.ndindex(10, 10)]
        zones = write_squares(self.image, f"zones{self.side}.fgb", squares, width)
        return {"PLOTS": plots, "FIELD": field, "ZONES": zones, "PLOT_RADIUS": 0}

    def calls(self):
        """By tool: a call with what an analyst would set, on one band for the textures."""
        image, band, classes = {"INPUT": self.image}, {"INPUT": self.band}, {"INPUT": self.maps[-1]}
        table, layer = {"OUTPUT": scratch("table.csv")}, {"OUTPUT": scratch("layer.fgb")}
        taught, fitted = {**image, **self.sites}, scratch(f"regression{self.side}.canopymodel")
        tool("regression", **self.regression, **layer, TESTING="split", MODEL=fitted)
        return {
            "importproduct": {"INPUT": str(landsat_product(self.side))},
            "stack": {"LAYERS": [self.band, self.dem]},
            "reflectance": {**image, "GAINS": "0.001"},
            "normalise": {"INPUT": self.later, "REFERENCE": self.image},
            "detectchange": {"BEFORE": self.image, "AFTER": self.later},
            "transitions": {"BEFORE": self.maps[0], "AFTER": self.maps[-1]},
            "cleanspectra": image,
            "transformspectra": image,
            "shadowmask": image,
            "vegetationmask": image,
            "cloudmask": {**classes, "BUFFER": 3},
            "composite": {"LAYERS": [self.image] * 4},
            "timeseries": {"LAYERS": [self.band] * 4, "DATES": MONTHS},
            "indices": {**image, "INDICES": "NDVI"},
            "pca": image,
            "networkfeatures": image,
            "terrain": {"INPUT": self.dem},
            **dict.fromkeys(
                ("glcm", "morphologicalprofile", "fractal", "windowstatistics", "multiscale"), band
            ),
            **dict.fromkeys(("classify", *LEARNERS), taught),
            "hierarchical": {**taught, "RULES": "NDVI > 0.3 -> 1; 2\n-> 3; 4"},
            "detectspecies": {**taught, "TARGET": "1"},
            "applymodel": {**image, "MODEL": self.model},
            "kmeans": image,
            "histogrampeaks": image,
            "labelclusters": {**classes, **self.sites},
            "correctmap": {**classes, "CORRECTIONS": self.sites["TRAINING"], "FIELD": "class_id"},
            "recode": {**classes, "TABLE": "1; 2 -> 1"},
            "fuse": {"LAYERS": self.maps},
            "segment": {**image, **layer},
            "classifyobjects": {**taught, "OBJECTS": self.stands, **layer},
            "treecrowns": {**image, "EXAMPLES": self.scattered_squares(30, 9), **layer},
            "cleanmap": {**classes, "MIN_PIXELS": 10},
            "polygonize": {**classes, "CLASSES": "4", **layer},
            "classareas": {**classes, **table},
            "accuracy": {**classes, "REFERENCE": self.maps[0], **table},
            "compare": {**taught, **table},
            "stratifiedsample": {**classes, **layer},
            "growsamples": {**taught, **layer},
            "splitsamples": {"TRAINING": self.stands, "FIELD": "class_id", **layer},
            "signatures": {**taught, **table},
            "standfeatures": {**image, "STANDS": self.stands, **layer},
            "regression": {**self.regression, **layer},
            "inventorytotals": {**band, **self.inventory, **table},
            "applyregression": {"INPUT": self.regression["INPUT"], "MODEL": fitted, **layer},
        }
