"""The job under the panel, against the job that writes the map."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import IMAGE, POLYGONS, read, stripes, temporary, write_raster

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.interactive.live_map import LiveMap
from canopymap.algorithms.jobs.classify import Outputs, classify
from canopymap.algorithms.raster.blocks import BlockCache
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Source
from canopymap.algorithms.raster.window import Window
from canopymap.algorithms.samples.sites import read_sites
from canopymap.algorithms.training.pipelines import Automatic


@pytest.fixture(scope="module")
def both():
    scene = Scene(IMAGE)
    sites = read_sites(POLYGONS, "class", scene.grid.crs)
    outputs = Outputs(temporary("map.tif"), temporary("confidence.tif"))
    result = classify(scene, sites, outputs)
    live = LiveMap(Scene(IMAGE), Automatic(), RunContext())
    return live, sites, read(outputs.classes), read(outputs.confidence), result.accuracy


@given(st.integers(-80, 450), st.integers(-80, 500), st.integers(1, 150), st.integers(1, 150))
def test_any_view_equals_that_part_of_the_map(both, top, left, height, width):
    live, sites, classes, confidence, _ = both
    part = np.s_[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    found = live.preview(sites, Window(top, left, top + height, left + width), RunContext())
    assert (found is None) == (classes[part].size == 0)
    if found:
        np.testing.assert_array_equal(found.legend.to_values(found.classes), classes[part])
        np.testing.assert_array_equal(found.confidence, confidence[part])


def test_the_review_has_the_tools_accuracy_but_none_for_a_lone_polygon(both):
    live, sites, *_, accuracy = both
    review = live.review(sites, RunContext())
    assert review.accuracy.confusion.overall == accuracy.confusion.overall
    expected = dict(zip(accuracy.confusion.names, accuracy.confusion.producers))
    del expected["agriculture"]
    assert review.right == expected


def test_a_thinned_scene_keeps_values_nodata_and_place():
    image = np.repeat(np.repeat(stripes(), 4, axis=1), 4, axis=2)
    image[:, :8] = 7
    path = write_raster(image, transform=(500000, 8, 6, 5000000, 6, -8), nodata=7)
    thinned = Scene(Source(path, nodata_ranges={1: [(1500, 2000)]})).thinned(4)
    expected = stripes().astype(float)
    expected[:, :2] = expected[0, :, 60:] = np.nan
    np.testing.assert_array_equal(thinned.read([*thinned.bands], thinned.grid.window), expected)
    assert thinned.grid.transform == (500000, 32, 24, 5000000, 24, -32)


@given(st.lists(st.integers(1, 6), max_size=30))
def test_the_block_cache_computes_just_what_it_could_not_keep(widths):
    computed, kept, expected = [], [], []

    def compute(window):
        computed.append(window.width)
        return np.zeros(window.shape, np.uint8)

    cache = BlockCache(compute, 10)
    for width in widths:
        assert cache.read(Window(0, 0, 1, width)).size == width
        expected += [] if width in kept else [width]
        kept = [other for other in kept if other != width] + [width]
        while sum(kept) > 10:
            kept.pop(0)
    assert computed == expected
