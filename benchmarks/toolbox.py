"""Scenes of any size made from real pixels, and a call of every tool on them."""

import numpy as np
from harness import DATA, scratch, tool
from osgeo import gdal

SOURCE = DATA / "aberystwyth_sentinel2"
SITES = {"TRAINING": str(SOURCE / "training.gpkg"), "FIELD": "class"}
LEARNERS = (
    "randomforest",
    "svm",
    "minimumdistance",
    "parallelepiped",
    "maximumlikelihood",
    "knn",
    "spectralangle",
    "c50",
)


def mirrored(source, name, side, bands=None):
    """The source, mirrored over and over into a square. Its top left corner stays in place."""
    original = gdal.Open(str(source))
    numbers = bands or range(1, original.RasterCount + 1)
    kind, options = (
        original.GetRasterBand(1).DataType,
        ["TILED=YES", "INTERLEAVE=BAND", "BIGTIFF=IF_SAFER"],
    )
    made = gdal.GetDriverByName("GTiff").Create(
        scratch(name), side, side, len(numbers), kind, options
    )
    made.SetGeoTransform(original.GetGeoTransform())
    made.SetProjection(original.GetProjection())
    for index, number in enumerate(numbers, 1):
        old, new = original.GetRasterBand(number), made.GetRasterBand(index)
        values = old.ReadAsArray()[:side, :side]
        new.WriteArray(np.pad(values, [(0, side - size) for size in values.shape], "symmetric"))
        new.SetMetadata(old.GetMetadata())
        new.SetDescription(old.GetDescription() if numbers.count(number) == 1 else "")
        if old.GetNoDataValue() is not None:
            new.SetNoDataValue(old.GetNoDataValue())
        made.FlushCache()
    return scratch(name)


class Inputs:
    """A 10-band Sentinel-2 scene `side` pixels square, with what the other tools need."""

    def __init__(self, side):
        self.side = side
        self.image = mirrored(SOURCE / "sentinel2.tif", f"image{side}.tif", side)
        self.band = mirrored(SOURCE / "sentinel2.tif", f"band{side}.tif", side, [7])
        self.dem = mirrored(SOURCE / "dem.tif", f"dem{side}.tif", side)
        self.model, small = scratch("forest.canopymodel"), SOURCE / "sentinel2.tif"
        maps = [
            tool(name, INPUT=small, **SITES, OUTPUT=scratch(f"{name}.tif"), MODEL=self.model)[
                "OUTPUT"
            ]
            for name in ("maximumlikelihood", "minimumdistance", "randomforest")
        ]
        self.maps = [mirrored(path, f"map{n}-{side}.tif", side) for n, path in enumerate(maps)]

    def calls(self):
        """By tool: a call with what an analyst would set, on one band for the textures."""
        image, band, classes = {"INPUT": self.image}, {"INPUT": self.band}, {"INPUT": self.maps[-1]}
        table = {"OUTPUT": scratch("table.csv")}
        return {
            "stack": {"LAYERS": [self.band, self.dem]},
            "reflectance": {**image, "GAINS": "0.001"},
            "cleanspectra": image,
            "transformspectra": image,
            "shadowmask": image,
            "vegetationmask": image,
            "cloudmask": {**classes, "BUFFER": 3},
            "indices": {**image, "INDICES": "NDVI"},
            "pca": image,
            "terrain": {"INPUT": self.dem},
            "glcm": band,
            "morphologicalprofile": band,
            "fractal": band,
            "windowstatistics": band,
            "classify": {**image, **SITES},
            **{name: {**image, **SITES} for name in LEARNERS},
            "hierarchical": {
                **image,
                **SITES,
                "RULES": "NDVI > 0.5 -> forest; grass\n-> urban; water",
            },
            "detectspecies": {**image, **SITES, "TARGET": "forest"},
            "applymodel": {**image, "MODEL": self.model},
            "kmeans": image,
            "histogrampeaks": image,
            "labelclusters": {**classes, **SITES},
            "recode": {**classes, "TABLE": "1; 2 -> 1"},
            "fuse": {"LAYERS": self.maps},
            "cleanmap": {**classes, "MIN_PIXELS": 10},
            "polygonize": {**classes, "CLASSES": "4", "OUTPUT": scratch("patches.fgb")},
            "classareas": {**classes, **table},
            "accuracy": {**classes, "REFERENCE": self.maps[0], **table},
            "stratifiedsample": {**classes, **table},
            "growsamples": {**image, **SITES, **table},
            "signatures": {**image, **SITES, **table, "REPORT": scratch("report.html")},
            "standfeatures": {**image, "STANDS": SITES["TRAINING"], **table},
        }
