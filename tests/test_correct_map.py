"""Corrections on a class map, default class colours, and the wand's reach."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import ogr
from qgis.core import QgsProcessingException
from support import box, classes_of, read, run, scratch_layer, write_raster

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.interactive.wand import Wand
from canopymap.algorithms.legend import MapClass, default_colours
from canopymap.algorithms.raster.scene import Scene

OLD = np.tile(np.repeat([0, 1, 2, 5], 5), (12, 1)).astype(np.uint8)
SPANS = st.tuples(*[st.integers(0, 11), st.integers(1, 12)] * 2, st.sampled_from([1, 2, 5, 300]))


def corrected(source, rows, field="class:string"):
    layer = scratch_layer(rows, (field,))
    return run("correctmap", INPUT=source, CORRECTIONS=layer, FIELD="class")["OUTPUT"]


def named(table):
    return run("recode", INPUT=write_raster(OLD, nodata=0), TABLE=table)["OUTPUT"]


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(SPANS, min_size=1, max_size=5))
def test_the_last_correction_wins_and_nodata_stays(spans):
    wanted, rows = OLD.astype(int), []
    for top, height, left, width, value in spans:
        wanted[top : top + height, left : left + width] = value
        rows.append((box(top, left, top + height, left + width), value))
    found = read(corrected(write_raster(OLD, nodata=0), rows, "class:integer"))
    np.testing.assert_array_equal(found, np.where(OLD, wanted, 0))


def test_names_match_and_a_new_class_is_added_beside_unclassified():
    source = named("1 -> forest\n2 -> water\n5 -> unclassified")
    result = corrected(source, [(box(0, 5, 2, 20), " Water"), (box(2, 5, 4, 20), "road")])
    assert classes_of(result) == {1: "forest", 2: "water", 3: "road", 255: "Unclassified"}
    assert read(result)[::2, 7::5][:3].tolist() == [[2, 2, 2], [3, 3, 3], [1, 2, 255]]


def test_in_a_species_map_any_other_class_is_not_found():
    source = named("1 -> Not found\n2; 5 -> hogweed")
    result = corrected(source, [(box(0, 5, 2, 20), "grass"), (box(2, 5, 4, 20), "hogweed")])
    assert read(result)[::2, 7::5][:3].tolist() == [[1, 1, 1], [2, 2, 2], [1, 2, 2]]


def test_a_misspelled_name_and_a_name_among_numbers_are_refused():
    rows = [(box(0, 5, 2, 20), "forrest")]
    with pytest.raises(QgsProcessingException, match="nearly the map's 'forest'"):
        corrected(named("1 -> forest"), rows)
    with pytest.raises(QgsProcessingException, match="only numbers"):
        corrected(write_raster(OLD), rows)


def test_only_water_is_blue_and_only_vegetation_is_green():
    water, plants = ["Water bodies", "river"], ["Mixed forest", "trees", "water meadow"]
    others = [
        "road",
        "forest road",
        "built-up land",
        "non-forest",
        "dead trees",
        "quarry",
        "x",
        "y",
    ]
    names = [*others[:3], *water, *plants, *others[3:]]
    for name, colour in zip(names, default_colours(names)):
        red, green, blue = MapClass(1, name, colour).rgb
        assert (blue > green > red) == (name in water), name
        assert (green > max(red, blue)) == (name in plants), name
    assert len(set(default_colours(["forest", "7", "z"] * 80))) == 240


@pytest.mark.parametrize(("size", "area"), [(0.05, 50), (0.5, 50), (10, 10_000)])
def test_the_wand_reaches_as_far_as_suits_the_pixel_size(size, area):
    side = 400 if size < 0.1 else 40
    values = np.random.default_rng(0).normal(100, 0.5 if size > 0.1 else 20, (3, side, side))
    values[..., side * 3 // 4 :] += 100
    scene = Scene(write_raster(values, transform=(500000, size, 0, 4000000, 0, -size)))
    wkb = Wand(scene, RunContext()).polygon_at(*scene.grid.to_world(side / 2, side * 0.6))
    patch = ogr.CreateGeometryFromWkb(wkb)
    assert patch.Area() == pytest.approx(area, rel=0.02)
    assert patch.GetEnvelope()[1] <= 500000 + size * side * 3 / 4 + 1e-6
