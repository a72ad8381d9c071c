from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from support import IMAGE, read

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.forest import RandomForest
from canopymap.algorithms.estimators.tree_growing import TreeGrower
from canopymap.algorithms.estimators.trees import Tree, Trees
from canopymap.algorithms.learning.dataset import Dataset


def as_trees(forest):
    counts = [tree.tree_.value[:, 0] for tree in forest.estimators_]
    proportions = (each / each.sum(axis=1, keepdims=True) for each in counts)
    trees = [*map(Tree.from_sklearn, forest.estimators_, proportions)]
    return Trees.join(trees, forest.n_features_in_)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 5), st.integers(1, 600))
def test_scores_equal_scikit_learn(seed, trees, min_samples_leaf, pixels):
    random = np.random.default_rng(seed)
    # Neighbouring floats, so that thresholds fall between values that float32 can hold.
    pool = np.float32(0.1) + np.arange(40, dtype=np.float32) * np.float32(2.0 ** -(seed % 24))
    rows, classes = random.choice(pool, (8 + seed % 90, 4)), random.integers(4, size=8 + seed % 90)
    forest = RandomForestClassifier(trees, min_samples_leaf=min_samples_leaf, random_state=seed)
    forest.fit(rows, classes)
    new = random.choice(pool, (pixels, 4))
    np.testing.assert_allclose(
        as_trees(forest).decision_function(new.T).T, forest.predict_proba(new), atol=1e-6
    )


@pytest.fixture(scope="module")
def real_forest():
    pixels = read(IMAGE)[:, 100:300, 100:300].reshape(5, -1).astype(np.float32)
    classes = (pixels[3] // 25 + (np.random.default_rng(0).random(40000) < 0.2)).astype(int) % 5
    return pixels, RandomForestClassifier(100, random_state=0).fit(pixels.T[::20], classes[::20])


def test_a_large_forest_gives_scikit_learns_classes(real_forest):
    pixels, forest = real_forest
    expected = forest.predict_proba(pixels.T)
    clear = np.diff(np.sort(expected)[:, -2:])[:, 0] > 1e-5
    trees = as_trees(forest)
    found = trees.predict(pixels)
    np.testing.assert_array_equal(found[clear], expected.argmax(axis=1)[clear])
    np.testing.assert_array_equal(found, trees.decision_function(pixels).argmax(axis=0))


@pytest.mark.parametrize("count", [1, 2, 7, 8, 255, 256, 257, 5000])
def test_every_vote_is_counted_when_all_trees_agree(count):
    """The counters have just enough binary digits. A missing value goes to the right."""
    links = np.array([1, -1, -1]), np.array([2, -1, -1])
    stump = Tree(np.zeros(3, int), np.zeros(3), *links, np.array([[0, 0], [1, 0], [0, 1.0]]))
    values = np.float32([[-1, 0, 1e-30, np.inf, np.nan]])
    found = Trees.join([stump] * count, 1).decision_function(values)
    np.testing.assert_array_equal(found, [[1, 1, 0, 0, 0], [0, 0, 1, 1, 1]])


def test_a_pixels_scores_ignore_its_companions(real_forest):
    pixels, forest = real_forest
    order = np.random.default_rng(0).permutation(5000)
    trees = as_trees(forest)
    np.testing.assert_array_equal(
        trees.decision_function(pixels[:, order]), trees.decision_function(pixels)[:, order]
    )


def test_regression_trees(real_forest):
    pixels = real_forest[0][:, :3000]
    forest = RandomForestRegressor(20, random_state=0).fit(pixels[1:].T, pixels[0] - 80)
    trees = [Tree.from_sklearn(tree, tree.tree_.value[:, 0]) for tree in forest.estimators_]
    found = Trees.join(trees, 4).decision_function(pixels[1:])[0]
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


def grown(values, outputs, amounts, weights, leaf=1, random_cuts=False, seed=0):
    grower = TreeGrower(values, outputs, amounts, len(values), leaf, random_cuts)
    tree, gains = grower.grow(weights, outputs.max() + 1, np.random.default_rng(seed))
    return Trees.join([tree], len(values)), gains


@given(st.integers(0, 10**6), st.integers(4, 12), st.booleans())
def test_a_grown_tree_is_scikit_learns(seed, leaf, regression):
    """With under 16 values a feature, no bucket holds two. Random weights leave no ties to break."""
    random = np.random.default_rng(seed)
    values = (random.integers(12, size=(1, 300)) ** 3).astype(np.float32)
    weights = (0.5 + random.random(300)) * (random.random(300) < 0.8)
    classes, amounts = random.integers(3, size=300), random.normal(size=300)
    new = np.arange(-5, 1400, dtype=np.float32)[None]
    if regression:
        theirs = DecisionTreeRegressor(min_samples_leaf=leaf).fit(values.T, amounts, weights)
        ours, expected = grown(values, classes * 0, amounts, weights, leaf), theirs.predict(new.T)
    else:
        theirs = DecisionTreeClassifier(min_samples_leaf=leaf).fit(values.T, classes, weights)
        ours = grown(values, classes, np.ones(300), weights, leaf)
        expected = theirs.predict_proba(new.T).T
    np.testing.assert_allclose(ours[0].decision_function(new), np.atleast_2d(expected), atol=1e-5)


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([1e-30, 1, 1e37]))
def test_a_full_tree_knows_every_sample_it_grew_on(seed, random_cuts, scale):
    random = np.random.default_rng(seed)
    values = (random.standard_cauchy((3, 500)).clip(-30, 30) * scale).astype(np.float32)
    values[1], values[2, :2] = 7, (np.inf, -np.inf)
    values[0, 2] = np.nextafter(values[0, 3], np.float32(np.inf))
    values[2, 2:] = np.arange(498) // 2 * 2.0
    values[0, 4:] += np.arange(496) % 2 * np.float32(scale)
    values = np.unique(values, axis=1)
    classes, ones = random.integers(5, size=values.shape[1]), np.ones(values.shape[1])
    trees, gains = grown(values, classes, ones, ones, 1, random_cuts, seed)
    np.testing.assert_array_equal(trees.decision_function(values).argmax(axis=0), classes)
    assert gains[1] == 0
    assert gains.sum() == pytest.approx(1)


@pytest.mark.parametrize("extra", [False, True])
def test_forests_are_as_accurate_as_scikit_learns_on_statlog(data, extra):
    table = np.loadtxt(data / "statlog_landsat/satellite.csv", str, delimiter=",")
    values = table[1:, :36].T.astype(np.float32)
    names, classes = np.unique(table[1:, 36], return_inverse=True)
    trained, tested = np.s_[:4435], np.s_[4435:]
    kind = ExtraTreesClassifier if extra else RandomForestClassifier
    theirs = kind(100, bootstrap=True, random_state=0).fit(values.T[trained], classes[trained])
    samples = Dataset.of(
        values[:, trained],
        classes[trained],
        feature_names=[*map(str, range(36))],
        class_names=names,
    )
    fit = RandomForest(100, extra=extra).fit(samples, 0, RunContext(), explain=True)
    ours = np.mean(
        fit.predictor.decision_function(values[:, tested]).argmax(axis=0) == classes[tested]
    )
    assert ours == pytest.approx(theirs.score(values.T[tested], classes[tested]), abs=0.008)
    assert np.corrcoef(fit.feature_importances, theirs.feature_importances_)[0, 1] > 0.7
