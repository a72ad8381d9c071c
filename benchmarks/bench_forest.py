"""Applying a 200-tree forest: `applymodel` beside scikit-learn with the very same trees."""

from harness import DATA, cut, heading, ours, row, scratch, seconds, times_faster
from rivals import band_samples, map_with_scikit_learn
from sklearn.ensemble import RandomForestClassifier

from canopymap.algorithms.estimators.trees import Tree, Trees
from canopymap.algorithms.model.file import save_model
from canopymap.algorithms.model.model import Classifier, Model

SCENES = {
    "Aberystwyth, 0.9 Mpx": (
        "aberystwyth_sentinel2/sentinel2.tif",
        "aberystwyth_sentinel2/training.gpkg",
    ),
    "Landsat 8, 3.8 Mpx": ("landsat8_large/landsat8_bgr.tif", "landsat8_large/polygons.gpkg"),
    "North Carolina, 0.2 Mpx": ("nc_landsat7/landsat7.tif", "nc_landsat7/polygons.gpkg"),
}


def compare(title, source, sites):
    image = cut(source, "image.tif")
    recipe, training = band_samples(image, DATA / sites)
    forest = RandomForestClassifier(200, n_jobs=-1, random_state=0)
    forest.fit(training.samples.features.T, training.samples.target)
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
