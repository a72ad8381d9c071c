"""What the main job computes itself, so that it needs no SciPy. SciPy gives the answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse, spatial, special

from canopymap.algorithms.assessment.estimate import t_quantile
from canopymap.algorithms.connectivity import connected_components, label_regions
from canopymap.algorithms.interactive.suggest import _novelty
from canopymap.algorithms.samples import groups
from canopymap.algorithms.samples.nearest import nearest_points

RANDOM = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def components(count, first, second):
    graph = sparse.coo_matrix((np.ones(first.size), (first, second)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]


def pixels(random, count):
    """With many equal distances, and sometimes all in one row or column."""
    return random.integers(0, random.choice([1, 6, 40, 5000], 2), (count, 2)).astype(float)


@given(RANDOM, st.integers(1, 300), st.integers(0, 400))
def test_connected_components(random, count, links):
    ends = random.integers(0, count, (2, links))
    np.testing.assert_array_equal(connected_components(count, *ends), components(count, *ends))


@given(RANDOM, st.integers(1, 60), st.integers(1, 60), st.sampled_from([0, 0.3, 0.6, 0.9, 1]))
def test_regions(random, height, width, proportion):
    mask = random.random((height, width)) < proportion
    (labels, count), expected = label_regions(mask), ndimage.label(mask)
    np.testing.assert_array_equal(labels, expected[0])
    assert count == expected[1]


@given(RANDOM, st.integers(1, 400), st.integers(1, 9))
def test_nearest_points(random, size, count):
    points = pixels(random, size)
    queries = np.vstack([points, random.uniform(-50, 100, (20, 2))])
    distances, indices = nearest_points(points, queries, count)
    expected = spatial.cKDTree(points).query(queries, range(1, count + 1))[0]
    np.testing.assert_allclose(distances, expected, 1e-12)
    in_order = np.argsort(spatial.distance.cdist(queries, points), axis=1, kind="stable")
    np.testing.assert_array_equal(indices[:, :size], in_order[:, :count])
    assert (indices[:, size:] == size).all()


@given(RANDOM, st.integers(1, 300), st.sampled_from([0, 0.5, 1, 2.3, 5, 700]), st.booleans())
def test_clusters_within_a_distance(random, size, distance, small_batches):
    points, label = pixels(random, size), random.integers(0, 3, size)
    linked = (spatial.distance.cdist(points, points) <= distance) & (label == label[:, None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "_PAIRS_PER_BATCH", 500 if small_batches else 10**6)
        found = groups._within(distance, points, label, np.arange(size))
    np.testing.assert_array_equal(found, components(size, *np.nonzero(linked)))


def test_students_t():
    freedom = np.geomspace(1, 1e6, 60)
    np.testing.assert_allclose([*map(t_quantile, freedom)], special.stdtrit(freedom, 0.975), 1e-7)


def test_novelty_is_the_distance_in_ranks():
    random = np.random.default_rng(0)
    values, known = random.normal(size=(5, 600)), random.normal(size=(5, 40))
    own, others = ((values[:, None] < each[..., None]).sum(axis=2).T for each in (values, known))
    expected = spatial.distance.cdist(own, others).min(axis=1)
    np.testing.assert_array_equal(_novelty(values, known), expected)
