"""Applying a forest that `randomforest` grew: `applymodel` beside scikit-learn with the same trees."""

import numpy as np
from harness import DATA, cut, heading, ours, picked, row, scratch, seconds, times_faster, tool
from labelled_images import DENSE
from osgeo import gdal
from rivals import map_with_scikit_learn
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree._tree import NODE_DTYPE, Tree

from canopymap.algorithms.model.file import load_model


def satellite(image, sites):
    return lambda: (cut(image, "image.tif"), DATA / sites)


def dense(name):
    def files():
        image = DENSE[name]()
        return image.image_file(), image.sites_file(image.trial(0).site)

    return files


SCENES = {
    "North Carolina": satellite("nc_landsat7/landsat7.tif", "nc_landsat7/polygons.gpkg"),
    "Aberystwyth": satellite(
        "aberystwyth_sentinel2/sentinel2.tif", "aberystwyth_sentinel2/training.gpkg"
    ),
    "Landsat 8": satellite("landsat8_large/landsat8_bgr.tif", "landsat8_large/polygons.gpkg"),
    "BC burn": dense("bc_burn"),
    "Denmark": dense("denmark_crowns"),
    "Hogweed A": dense("hogweed_a"),
}


def in_scikit_learn(trees):
    """A forest of scikit-learn's that holds our trees, with the nodes in its depth-first order."""
    features, classes = trees.shape
    forest = RandomForestClassifier(trees.roots.size, n_jobs=-1)
    forest.fit(np.zeros((classes, features)), range(classes))
    children = trees.children.tolist()
    for estimator, root in zip(forest.estimators_, trees.roots.tolist()):
        visited, waiting = [], [root]
        while waiting:
            visited.append(node := waiting.pop())
            waiting += children[node][::-1] if node >= 0 else []
        number, visited = {node: n for n, node in enumerate(visited)}, np.array(visited)
        nodes, values = np.zeros(visited.size, NODE_DTYPE), np.zeros((visited.size, 1, classes))
        is_split, splits = visited >= 0, visited[visited >= 0]
        for side, name in enumerate(("left_child", "right_child")):
            nodes[name] = -1
            nodes[name][is_split] = [number[children[split][side]] for split in splits]
        nodes["feature"][is_split] = trees.feature[splits]
        nodes["threshold"][is_split] = trees.threshold[splits]
        values[~is_split, 0] = trees.leaves[~visited[~is_split]]
        state = {"max_depth": 0, "node_count": visited.size, "nodes": nodes, "values": values}
        estimator.tree_ = Tree(features, np.array([classes]), 1)
        estimator.tree_.__setstate__(state)
    return forest


def compare(title, image, sites):
    model = scratch("forest.canopymodel")
    tool("randomforest", INPUT=image, TRAINING=sites, FIELD="class", MODEL=model)
    trees = load_model(model).classifier.predictor
    forest = in_scikit_learn(trees)
    own = ours("applymodel", INPUT=image, MODEL=model)
    rival = seconds(lambda: map_with_scikit_learn(forest, image))
    mapped, theirs = (gdal.Open(scratch(name)).ReadAsArray() for name in ("ours.tif", "theirs.tif"))
    # The maps number their classes differently, so count the pixels of the commonest pairs.
    pairs = np.unique((mapped * np.int64(256) + theirs)[mapped > 0], return_counts=True)[1]
    same = np.sort(pairs)[-trees.shape[1] :].sum() / pairs.sum()
    size, splits = f"{mapped.size / 1e6:.1f}", f"{trees.feature.size / trees.roots.size:,.0f}"
    row(title, size, splits, own, rival, times_faster(rival, own), f"{same:.2%}")


def main():
    columns = (
        "Megapixels",
        "Splits per tree",
        "CanopyMap",
        "scikit-learn",
        "Faster by",
        "Same class",
    )
    heading("Applying a 200-tree forest", "Image", *columns)
    for title in picked(SCENES):
        compare(title, *SCENES[title]())
