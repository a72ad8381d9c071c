from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from support import IMAGE, read

from canopymap.algorithms.learners.forest import class_tree
from canopymap.algorithms.learners.trees import Tree, Trees


def as_trees(forest):
    trees = [class_tree(tree, forest.n_classes_) for tree in forest.estimators_]
    return Trees.join(trees, forest.n_features_in_)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 5), st.integers(1, 200))
def test_scores_equal_scikit_learn(seed, trees, smallest_leaf, pixels):
    random = np.random.default_rng(seed)
    # Neighbouring floats, so that thresholds fall between values that float32 can hold.
    pool = np.float32(0.1) + np.arange(40, dtype=np.float32) * np.float32(2.0 ** -(seed % 24))
    rows, classes = random.choice(pool, (8 + seed % 90, 4)), random.integers(4, size=8 + seed % 90)
    forest = RandomForestClassifier(trees, min_samples_leaf=smallest_leaf, random_state=seed)
    forest.fit(rows, classes)
    new = random.choice(pool, (pixels, 4))
    np.testing.assert_allclose(
        as_trees(forest).scores(new.T).T, forest.predict_proba(new), atol=1e-6
    )


@pytest.fixture(scope="module")
def real_forest():
    pixels = read(IMAGE)[:, 100:300, 100:300].reshape(5, -1).astype(np.float32)
    classes = (pixels[3] // 25 + (np.random.default_rng(0).random(40000) < 0.2)).astype(int) % 5
    return pixels, RandomForestClassifier(100, random_state=0).fit(pixels.T[::20], classes[::20])


def test_stopping_early_gives_scikit_learns_classes(real_forest):
    pixels, forest = real_forest
    expected = forest.predict_proba(pixels.T)
    clear = np.diff(np.sort(expected)[:, -2:])[:, 0] > 1e-5
    trees = as_trees(forest)
    found = trees.ranking(pixels).argmax(axis=0)
    np.testing.assert_array_equal(found[clear], expected.argmax(axis=1)[clear])
    np.testing.assert_array_equal(found, trees.scores(pixels).argmax(axis=0))


def test_a_pixels_scores_ignore_its_companions(real_forest):
    pixels, forest = real_forest
    order = np.random.default_rng(0).permutation(5000)
    trees = as_trees(forest)
    np.testing.assert_array_equal(trees.scores(pixels[:, order]), trees.scores(pixels)[:, order])


def test_regression_trees(real_forest):
    pixels = real_forest[0][:, :3000]
    forest = RandomForestRegressor(20, random_state=0).fit(pixels[1:].T, pixels[0] - 80)
    trees = [Tree.from_sklearn(tree, tree.tree_.value[:, 0]) for tree in forest.estimators_]
    found = Trees.join(trees, 4).scores(pixels[1:])[0]
    np.testing.assert_allclose(found, forest.predict(pixels[1:].T), atol=1e-3)


@pytest.mark.parametrize(
    ("part", "value"), [("children", 0), ("children", 10**8), ("feature", 5), ("roots", 1)]
)
def test_arrays_that_would_lead_the_kernel_astray_are_refused(real_forest, part, value):
    trees = as_trees(real_forest[1])
    damaged = getattr(trees, part).copy()
    damaged.flat[0] = value
    with pytest.raises(ValueError, match="invalid"):
        replace(trees, **{part: damaged})
