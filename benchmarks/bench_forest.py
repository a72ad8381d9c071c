"""Applying a 200-tree forest: `applymodel` beside scikit-learn with the very same trees."""

import numpy as np
from harness import DATA, cut, heading, ours, row, scratch, seconds, times_faster
from osgeo import gdal
from sklearn.ensemble import RandomForestClassifier

from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.jobs.methods import OneLearner
from canopymap.algorithms.jobs.training import Trainer
from canopymap.algorithms.learners.forest import RandomForest
from canopymap.algorithms.learners.trees import Tree, Trees
from canopymap.algorithms.model.file import save_model
from canopymap.algorithms.model.model import Classifier, Model
from canopymap.algorithms.progress import Progress
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.labels import read_labels
from canopymap.algorithms.samples.sites import read_sites

SCENES = {
    "Aberystwyth, 0.9 Mpx": (
        "aberystwyth_sentinel2/sentinel2.tif",
        "aberystwyth_sentinel2/training.gpkg",
    ),
    "Landsat 8, 3.8 Mpx": ("landsat8_large/landsat8_bgr.tif", "landsat8_large/polygons.gpkg"),
    "North Carolina, 0.2 Mpx": ("nc_landsat7/landsat7.tif", "nc_landsat7/polygons.gpkg"),
}


def band_samples(image, sites):
    """The recipe of an image's plain bands, and the training set under `sites`."""
    scene, progress = Scene(image), Progress()
    builder = RecipeBuilder(scene, progress)
    design = OneLearner(RandomForest()).design(builder)
    layer = read_sites(sites, "class", scene.grid.crs)
    trainer = Trainer(design, builder.reader)
    return design.recipe, trainer.collect(layer, read_labels(layer, progress), progress)


def map_with_scikit_learn(estimator, image):
    """Reads, predicts the valid pixels and writes, as a script would."""
    source = gdal.Open(image)
    pixels = source.ReadAsArray().reshape(source.RasterCount, -1).T
    valid = (pixels != source.GetRasterBand(1).GetNoDataValue()).all(axis=1)
    classes = np.zeros(len(pixels), np.uint8)
    classes[valid] = estimator.predict(pixels[valid].astype(np.float32)) + 1
    size = source.RasterXSize, source.RasterYSize
    target = gdal.GetDriverByName("GTiff").Create(scratch("theirs.tif"), *size)
    target.WriteArray(classes.reshape(size[::-1]))


def compare(title, source, sites):
    image = cut(source, "image.tif")
    recipe, training = band_samples(image, DATA / sites)
    forest = RandomForestClassifier(200, n_jobs=-1, random_state=0)
    forest.fit(training.samples.values.T, training.samples.classes)
    trees = [Tree.from_sklearn(tree, tree.tree_.value[:, 0]) for tree in forest.estimators_]
    classifier = Classifier(
        Trees.join(trees, len(recipe.outputs)), training.fills, (), training.legend
    )
    save_model(Model(recipe, classifier), scratch("forest.canopymodel"))
    own = ours("applymodel", INPUT=image, MODEL=scratch("forest.canopymodel"))
    rival = seconds(lambda: map_with_scikit_learn(forest, image))
    row(title, own, rival, times_faster(rival, own), "4×")


def main():
    heading(
        "Applying a 200-tree forest", "Image", "CanopyMap", "scikit-learn", "Faster by", "Target"
    )
    for title, files in SCENES.items():
        compare(title, *files)
