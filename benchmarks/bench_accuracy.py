"""The default `classify` beside a 100-tree scikit-learn forest on the bands, on all labelled scenes.

Set CANOPYMAP_MAPS to a folder to get a picture of each scene's image, labels and map.
"""

import os

import labelled_images as scenes
import numpy as np
from harness import heading, picked, row, scratch, tool
from osgeo import gdal
from sklearn.ensemble import RandomForestClassifier

# No setting was chosen on these seeds.
SEEDS = range(500, 500 + int(os.environ.get("CANOPYMAP_SEEDS", "3")))
COLOURS = np.random.default_rng(3).integers(30, 256, (32, 3))


def read(path):
    return gdal.Open(path).ReadAsArray()


def save_picture(name, image, mapped):
    bands = np.nan_to_num(image.bands[:3]).transpose(1, 2, 0)
    low, high = np.percentile(bands, [2, 98])
    panels = [np.clip((bands - low) / (high - low), 0, 1) * 255]
    panels += [COLOURS[own % 32] * (own >= 0)[..., None] for own in (image.truth, mapped)]
    picture = np.hstack(panels).astype(np.uint8)
    dataset = gdal.GetDriverByName("MEM").Create("", *picture.shape[1::-1], 3)
    dataset.WriteArray(picture.transpose(2, 0, 1))
    gdal.Translate(os.path.join(os.environ["CANOPYMAP_MAPS"], f"{name}.png"), dataset, width=1500)


def trial(name, image, seed, **settings):
    """The figures of one run, as proportions, under the names of the table's columns."""
    site, test = drawn = image.trial(seed)
    forest = RandomForestClassifier(100, n_jobs=-1, random_state=0)
    forest.fit(image.bands[:, site >= 0].T, image.truth[site >= 0])
    some = np.flatnonzero(test)[:: test.sum() // 50_000 | 1]
    by_forest = forest.predict(image.bands.reshape(len(image.bands), -1)[:, some].T)

    paths = {key: scratch(f"{key}.tif") for key in ("OUTPUT", "CONFIDENCE")}
    given = {"INPUT": image.image_file(), "TRAINING": image.sites_file(site), "FIELD": "class"}
    result = tool("classify", **given, **paths, MODEL=scratch("model.canopymap"), **settings)
    mapped, truth = read(paths["OUTPUT"]).astype(int) - 1, image.truth
    right = (mapped == truth)[test]
    found = {
        "Forest": np.mean(by_forest == truth.flat[some]),
        "CanopyMap": right.mean(),
        "Reported": result["OVERALL_ACCURACY"],
        "Forest's F1": scenes.mean_f1(truth.flat[some], by_forest),
        "Mean F1": scenes.mean_f1(truth[test], mapped[test]),
        "Calibration error": scenes.calibration_error(read(paths["CONFIDENCE"])[test], right),
    }
    if image.radius:
        found["Patches"] = scenes.patches(mapped, truth >= 0) / scenes.patches(truth, truth >= 0)
    if name in scenes.WITH_OBJECTS:
        bands, objects = image.planted(drawn, seed)
        planted = {"INPUT": image.image_file(bands), "OUTPUT": paths["OUTPUT"]}
        tool("applymodel", **planted, MODEL=result["MODEL"])
        found["Objects"] = scenes.objects_found(read(paths["OUTPUT"]).astype(int) - 1, objects)
    if os.environ.get("CANOPYMAP_MAPS") and seed == SEEDS[0]:
        save_picture(name, image, mapped)
    return found


def table(title, images, **settings):
    columns = ["Forest", "CanopyMap", "Reported", "Errors removed", "Forest's F1", "Mean F1"]
    columns += ["Calibration error", "Patches" if images is scenes.DENSE else "Objects"]
    heading(title, "Scene", *columns)
    for name in filter(images.get, picked(images)):
        image = images[name]()
        trials = [trial(name, image, seed, **settings) for seed in SEEDS]
        means = {key: np.mean([each[key] for each in trials]) for key in trials[0]}
        means["Errors removed"] = 1 - (1 - means["CanopyMap"]) / (1 - means["Forest"])
        cells = {key: f"{100 * mean:.1f}" for key, mean in means.items()}
        cells["Patches"] = f"{means.get('Patches', 0):.1f}×"
        row(name + " *" * (name in scenes.HELD_OUT), *(cells.get(key, "") for key in columns))


def main():
    table("Scenes that are labelled at every pixel, in %", scenes.DENSE)
    table("The same scenes, with ResNet-18, in %", scenes.DENSE, NETWORK="ResNet-18")
    table("Scenes with polygons, in %", scenes.POLYGONS)
