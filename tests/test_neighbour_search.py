"""The neighbour searches against brute force, and against SciPy where saved models rely on it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from canopymap.algorithms.estimators.neighbour_search import NeighbourSearch
from canopymap.algorithms.estimators.neighbours import NeighbourMean

SEEDS = st.integers(0, 10**6)
SIZES = st.sampled_from([1, 2, 15, 16, 17, 100, 513])
FEATURES = st.sampled_from([1, 3, 12, 13, 40])
COUNTS = st.sampled_from([1, 2, 5, 100])
UNITS = st.sampled_from([1, 1e-30, 1e30])


@given(SEEDS, SIZES, FEATURES, COUNTS, UNITS, st.sampled_from([0, 1, 17, 200]))
def test_the_nearest_points_are_those_of_brute_force(seed, size, features, count, unit, asked):
    random, count = np.random.default_rng(seed), min(count, size)
    points = (random.normal(size=(size, features)) * unit).astype(np.float32)
    queries = (random.normal(0, 2, (features, asked)) * unit).astype(np.float32)
    distances, indices = NeighbourSearch(points, np.arange(size)).nearest(queries, count)
    table = cdist(queries.T, points)
    np.testing.assert_allclose(distances, np.sort(table)[:, :count], rtol=1e-11)
    np.testing.assert_allclose(np.take_along_axis(table, indices, 1), distances, rtol=1e-11)
    assert all(len(set(row)) == count for row in indices.tolist())


@given(SEEDS, SIZES, st.integers(1, 4), COUNTS)
def test_ties_go_to_the_labels_that_scipy_chooses(seed, size, features, count):
    random, count = np.random.default_rng(seed), min(count, size)
    points = random.integers(4, size=(size, features)).astype(np.float32)
    labels = np.where(random.random(size) < 0.9, points[:, 0] > 1, 2).astype(np.int32)
    queries = random.integers(-1, 5, (features, 100)).astype(np.float32)
    queries[0, :2] = np.inf, -np.inf
    distances, found = NeighbourSearch(points, labels).nearest(queries, count)
    tree = cKDTree(points, 24, balanced_tree=False)
    expected, indices = tree.query(np.nan_to_num(queries.T), range(1, count + 1))
    np.testing.assert_allclose(distances, expected, rtol=1e-12)
    np.testing.assert_array_equal(np.sort(found), np.sort(labels[indices]))


@given(SEEDS, SIZES, FEATURES, COUNTS, UNITS | st.just(0.1), st.sampled_from([0, 1e4]))
def test_a_regression_averages_every_row_that_ties(seed, size, features, count, unit, outlier):
    random, count = np.random.default_rng(seed), min(count, size)
    rows, new = (random.integers(3, size=(features, n)) * 1.0 for n in (size, 30))
    rows[0, ::7] += outlier
    rows, new, target = np.float32(rows * unit), np.float32(new * unit), random.normal(size=size)
    with np.errstate(over="ignore"):
        squares = sum((old - own[:, None]) ** 2 for old, own in zip(rows, new))
    near = squares <= np.sort(squares)[:, count - 1, None]
    predicted = NeighbourMean(rows, target, count).decision_function(new)[0]
    np.testing.assert_allclose(predicted, near @ target / near.sum(axis=1), atol=1e-6)
