"""Segments beside OTB's large-scale mean shift, and tree species beside a forest of pixels.

CANOPYMAP_TOOLS picks parts, with semicolons between: speed, purity, species, memory.
"""

import itertools
from functools import partial
from pathlib import Path

import labelled_images
import numpy as np
from bench_scale import measured, megabytes
from harness import DATA, cut, heading, otb, picked, row, scratch, seconds, times_faster, tool
from labelled_images import DENSE, LabelledImage, mean_f1
from osgeo import gdal, ogr
from sklearn.ensemble import RandomForestClassifier
from toolbox import mirrored

_NUMBERS = itertools.count()
OSBS = DATA / "osbs_species"


def new_file(ending="gpkg"):
    return scratch(f"objects{next(_NUMBERS)}.{ending}")


def into_new_file(name, **parameters):
    return tool(name, **parameters, OUTPUT=new_file())


def field(path, name):
    dataset = ogr.Open(str(path))
    return np.array([feature[name] for feature in dataset.GetLayer()])


def at_most(count, image):
    """The SIZE that gives as many segments as possible, but no more than `count`, and its labels."""
    dataset = gdal.Open(image)
    size = dataset.GetGeoTransform()[1] * (dataset.RasterXSize * dataset.RasterYSize / count) ** 0.5
    tried = []
    for _ in range(8):
        made = into_new_file("segment", INPUT=image, SIZE=size, LABELS=new_file("tif"))
        labels = gdal.Open(made["LABELS"]).ReadAsArray()
        tried += [(size, labels)] if labels.max() <= count else []
        if 0.98 * count <= labels.max() <= count:
            break
        size *= (int(labels.max()) / (0.99 * count)) ** 0.5
    return max(tried, key=lambda pair: pair[1].max())


def speed():
    heading(
        "Polygons: a shapefile from OTB, which cannot write a GeoPackage, and ours in one",
        "Image",
        "OTB's segments",
        "Ours",
        "OTB",
        "Ours",
        "Faster",
    )
    for source, side in (("hogweed_b/image.tif", 1024), ("neon_crowns/yell_large.tif", 1536)):
        image, written = cut(source, "drone.tif", f"-srcwin 0 0 {side} {side}"), new_file("shp")
        line = f"LargeScaleMeanShift -in {image} -ram 1024 -mode.vector.out {written}"
        rival = seconds(partial(otb, line))
        count = field(written, "label").size
        size, labels = at_most(count, image)
        own = seconds(partial(into_new_file, "segment", INPUT=image, SIZE=size))
        title = f"{source.split('/')[0]}, {side}²"
        row(title, count, labels.max(), rival, own, times_faster(rival, own))


def _part(scene, top, left, side):
    window = np.s_[..., top : top + side, left : left + side]
    return LabelledImage(scene.bands[window], scene.truth[window].copy(), scene.metres)


def _landcover():
    """The land cover map is on another grid than the image."""
    image = gdal.Open(str(DATA / "nc_landsat7/landsat7.tif"))
    canvas = gdal.Translate("", image, options="-of MEM -b 1 -scale 0 255 0 0")
    gdal.Warp(canvas, str(DATA / "nc_landsat7/landcover1996.tif"))
    bands = image.ReadAsArray()[:5].astype(np.float32)
    return _part(LabelledImage(bands, canvas.ReadAsArray().astype(int) - 1, 28.5), 40, 50, 360)


# The settings were chosen on the first four. Both tools get a tenth of the 200 bands of one.
SCENES = {
    "hogweed_a": DENSE["hogweed_a"],
    "urban_trees": lambda: _part(DENSE["urban_trees"](), 300, 200, 700),
    "denmark_crowns": DENSE["denmark_crowns"],
    "bc_burn": DENSE["bc_burn"],
    "hogweed_b": DENSE["hogweed_b"],
    "neon_crowns": lambda: _part(DENSE["neon_crowns"](), 700, 700, 800),
    "nc_landsat7": _landcover,
    "neon_crowns, north": lambda: _part(DENSE["neon_crowns"](), 0, 1400, 700),
    "indian_pines": labelled_images.POLYGONS["indian_pines"],
    "slovenia": labelled_images.POLYGONS["slovenia"],
}


def purity_of(labels, truth):
    """The proportion of the labelled pixels that have the commonest class of their segment."""
    counts = np.zeros((int(labels.max()) + 1, truth.max() + 1))
    np.add.at(counts, (labels[truth >= 0], truth[truth >= 0]), 1)
    return counts.max(axis=1).sum() / counts.sum()


def purity():
    heading("Purity", "Scene", "OTB's segments", "Ours", "OTB's purity", "Ours")
    for name, load in SCENES.items():
        scene = load()
        bands, written = np.nan_to_num(scene.bands), new_file("tif")
        bands = bands[::10] if len(bands) > 100 else bands
        # OTB's default range radius suits 8-bit values.
        image = scene.image_file(
            bands if 100 < bands.max() <= 255 else bands * 255 / np.percentile(bands, 99)
        )
        otb(f"LargeScaleMeanShift -in {image} -mode raster -mode.raster.out {written} uint32")
        theirs = gdal.Open(written).ReadAsArray()
        count = np.unique(theirs).size
        own = at_most(count, image)[1]
        row(
            name,
            count,
            own.max(),
            *(f"{purity_of(each, scene.truth):.2%}" for each in (theirs, own)),
        )


def crown_pixels(image):
    """For each crown, its valid pixels (pixels, bands). Crowns overlap, so each is burnt alone."""
    dataset, source = gdal.Open(str(image)), ogr.Open(str(OSBS / "labels.gpkg"))
    values, layer, pixels = dataset.ReadAsArray(), source.GetLayer(), []
    valid = (values != dataset.GetRasterBand(1).GetNoDataValue()).any(axis=0)
    canvas = gdal.Translate("", dataset, options="-of MEM -b 1 -ot Byte")
    for number in [feature.GetFID() for feature in layer]:
        layer.SetAttributeFilter(f"fid = {number}")
        for options in ([], ["ALL_TOUCHED=TRUE"]):
            canvas.GetRasterBand(1).Fill(0)
            gdal.RasterizeLayer(canvas, [1], layer, burn_values=[1], options=options)
            if (inside := valid & (canvas.ReadAsArray() == 1)).any():
                break
        pixels.append(values[:, inside].T)
    return pixels


def majority_of_pixels(pixels, truth, trained, class_weight):
    rows = np.vstack([pixels[n] for n in np.flatnonzero(trained)])
    labels = np.repeat(truth[trained], [len(pixels[n]) for n in np.flatnonzero(trained)])
    forest = RandomForestClassifier(100, class_weight=class_weight, random_state=0)
    forest.fit(rows, labels)
    votes = np.split(forest.predict(np.vstack(pixels)), np.cumsum([*map(len, pixels)])[:-1])
    return np.array([max(sorted(set(own)), key=own.tolist().count) for own in votes], truth.dtype)


def by_objects(training, image, *extra):
    given = {"OBJECTS": OSBS / "labels.gpkg", "TRAINING": training, "FIELD": "class"}
    layers = {"INPUT": OSBS / image, "EXTRA": [str(OSBS / name) for name in extra]}
    return field(into_new_file("classifyobjects", **layers, **given)["OUTPUT"], "class")


def species():
    """Every second plot was used to choose the settings. The others are tested, in four folds."""
    crowns = OSBS / "labels.gpkg"
    truth, plot = field(crowns, "class"), field(crowns, "plot")
    reported = sorted(set(plot), key=lambda name: int(name[5:]))[1::2]
    tested, found = np.isin(plot, reported), {}
    # The forest gets every tenth pixel of the 0.1 m image.
    cube, colours = (
        crown_pixels(OSBS / "image.tif"),
        [p[::10] for p in crown_pixels(OSBS / "rgb.tif")],
    )
    for fold in (reported[first::4] for first in range(4)):
        held, names = np.isin(plot, fold), ",".join(f"'{name}'" for name in fold)
        training = new_file()
        gdal.VectorTranslate(training, str(crowns), where=f"plot NOT IN ({names})")

        ours = partial(by_objects, training)
        for title, classes in {
            "369 bands: pixel forest": majority_of_pixels(cube, truth, ~held, None),
            "369 bands: balanced pixel forest": majority_of_pixels(cube, truth, ~held, "balanced"),
            "369 bands: classifyobjects": ours("image.tif"),
            "369 bands and height: classifyobjects": ours("image.tif", "chm.tif"),
            "RGB: pixel forest": majority_of_pixels(colours, truth, ~held, None),
            "RGB: classifyobjects": ours("rgb.tif"),
            "RGB and height: classifyobjects": ours("rgb.tif", "chm.tif"),
        }.items():
            found.setdefault(title, np.empty(truth.size, object))[held] = classes[held]
    common = tested & np.isin(truth, [k for k in set(truth) if len(set(plot[truth == k])) >= 3])
    heading(
        f"{tested.sum()} crowns in {len(reported)} plots",
        "Method",
        "Overall accuracy",
        f"Mean F1, {len(set(truth[tested]))} taxa",
        f"The {len(set(truth[common]))} in three or more plots",
    )
    for title, classes in found.items():
        scores = (f"{mean_f1(truth[own], classes[own]):.2f}" for own in (tested, common))
        row(title, f"{np.mean((classes == truth)[tested]):.0%}", *scores)


def memory():
    base = megabytes("VmRSS")
    heading("An RGB image of 0.1 m", "Tool", "Pixels", "Objects", "Time", "MB above QGIS's own")
    for side, size in ((22_000, 20), (8000, 2)):
        image = mirrored(DATA / "neon_crowns/yell_large.tif", f"large{side}.tif", side)
        given = {"INPUT": image, "SIZE": size, "OUTPUT": new_file(), "LABELS": new_file("tif")}
        spent, _, peak = measured("segment", given)
        count = field(given["OUTPUT"], "segment").size
        row(f"segment, {size} m", f"{side:,}²", count, spent, peak - base)
    sites = new_file()
    query = "SELECT geom, segment % 3 AS class FROM layer WHERE segment % 500 = 0"
    gdal.VectorTranslate(
        sites, given["OUTPUT"], SQLStatement=query.replace("layer", Path(given["OUTPUT"]).stem)
    )
    given = {"INPUT": image, "OBJECTS": given["OUTPUT"], "TRAINING": sites, "OUTPUT": new_file()}
    spent, _, peak = measured("classifyobjects", given)
    row("classifyobjects", f"{side:,}²", count, spent, peak - base)


def main():
    parts = {part.__name__: part for part in (speed, purity, species, memory)}
    for name in picked(parts):
        parts[name]()
