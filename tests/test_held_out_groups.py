"""Sites that lie together are held out together, whatever their geometry."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr
from scipy import ndimage
from support import (
    TRANSFORM,
    box,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)
from tables import column

from canopymap.algorithms.samples.groups import _patches, spatial_groups
from canopymap.algorithms.samples.rasterise import Runs

RANDOM = np.random.default_rng(0)
# 36 stands of 20 x 20 pixels, each with its own colour. The classes of 12 of them mean nothing.
STANDS = np.kron(RANDOM.normal(1000, 200, (4, 6, 6)), np.ones((20, 20)))
STANDS += RANDOM.normal(0, 20, STANDS.shape)
SITES = [
    (stand // 6 * 20 + 6, stand % 6 * 20 + 6, "abc"[number % 3])
    for number, stand in enumerate(RANDOM.permutation(36)[:12].tolist())
]


def point(row, column):
    return "POINT({} {})".format(*gdal.ApplyGeoTransform(TRANSFORM, column + 0.5, row + 0.5))


def as_points(count):
    random = np.random.default_rng(count)
    return [
        (point(top + pixel // 8, left + pixel % 8), label)
        for top, left, label in SITES
        for pixel in random.permutation(64)[:count].tolist()
    ]


def dissolved(label):
    rings = (box(t, x, t + 8, x + 8)[7:] for t, x, own in SITES if own == label)
    return f"MULTIPOLYGON({','.join(rings)})", label


def transect(top, left, row):
    ends = (point(top + row, left + along)[6:-1] for along in (0, 7))
    return f"LINESTRING({','.join(ends)})"


FORMS = {
    "polygons": ("Polygon", [(box(t, x, t + 8, x + 8), label) for t, x, label in SITES]),
    "30 points": ("Point", as_points(30)),
    "4 points": ("Point", as_points(4)),
    "halves with a gap": (
        "Polygon",
        [(box(t, x + d, t + 8, x + d + 3), label) for t, x, label in SITES for d in (0, 5)],
    ),
    "transects": ("LineString", [(transect(t, x, d), c) for t, x, c in SITES for d in (0, 3, 6)]),
    "one feature a class": ("MultiPolygon", [*map(dissolved, "abc")]),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tool", ["classify", "knn"])
def test_meaningless_labels_score_low_in_any_geometry(form, tool):
    geometry, rows = FORMS[form]
    sites = scratch_layer(rows, geometry=geometry)
    result = run(tool, INPUT=write_raster(STANDS), TRAINING=sites, REPORT="TEMPORARY_OUTPUT")
    assert result["OVERALL_ACCURACY"] < 0.6
    # Two of the stands are neighbours of one class, and may count as one place.
    assert re.search("held out 1[12] separate places", report_text(result["REPORT"]))


def test_points_in_one_stand_are_said_to_be_one_place():
    rows = [row for row in as_points(30) if row[1] != "a"] + as_points(30)[:30]
    log = run("knn", INPUT=write_raster(STANDS), TRAINING=scratch_layer(rows, geometry="Point"))
    assert "class 'a' lie together in one place" in log["log"]
    assert "class 'b'" not in log["log"]


@pytest.mark.parametrize("count", [4, 30])
def test_splitting_keeps_the_points_of_a_stand_on_one_side(count):
    rows = [(*row, number // count) for number, row in enumerate(as_points(count))]
    sites = scratch_layer(rows, ["class:string", "stand:integer"], "Point")
    result = run("splitsamples", TRAINING=sites, FIELD="class", SHARE=0.25)
    trained, held = (set(column(result[name], "stand")) for name in ("OUTPUT", "VALIDATION"))
    assert len(held) in (3, 4)
    assert not trained & held


def test_samples_grown_from_the_points_of_a_stand_share_a_group():
    rows = [(*row, number // 4) for number, row in enumerate(as_points(4))]
    sites = scratch_layer(rows, ["class:string", "stand:integer"], "Point")
    grown = run("growsamples", INPUT=write_raster(STANDS), TRAINING=sites, MAX_PIXELS=2)["OUTPUT"]
    pairs = set(zip(column(grown, "stand"), column(grown, "group")))
    assert len(pairs) == 12
    assert len({group for _, group in pairs}) >= 11


def test_bunched_validation_points_get_the_interval_of_their_stands():
    image, training = write_raster(STANDS), scratch_layer(FORMS["polygons"][1])
    points = scratch_layer(as_points(30), geometry="Point")
    classes = run("knn", INPUT=image, TRAINING=training)["OUTPUT"]
    found = run(
        "accuracy", INPUT=classes, VALIDATION=points, FIELD="class", REPORT="TEMPORARY_OUTPUT"
    )
    assert " 12 s" in report_text(found["REPORT"])


@given(st.integers(0, 10**6), st.floats(0.05, 0.4))
def test_patches_are_the_connected_pixels_of_each_class(seed, cover):
    random = np.random.default_rng(seed)
    classes = np.where(random.random((9, 12)) < cover, random.integers(2, size=(9, 12)), -1)
    classes[0, 0] = 0
    pixels = random.permutation(np.flatnonzero(classes >= 0))
    found = _patches(Runs(pixels, pixels, pixels + 1), classes.ravel()[pixels], 12)
    # Pixels that are grown by one to the right and downwards touch if they were one pixel apart.
    grown = (ndimage.maximum_filter(np.pad(classes == index, 1), 2) for index in (0, 1))
    first, second = (ndimage.label(own, np.ones((3, 3)))[0][1:-1, 1:-1] for own in grown)
    expected = np.where(classes == 0, first, -second).ravel()[pixels]
    assert len(set(zip(found, expected))) == len(set(found)) == len(set(expected))


@pytest.mark.parametrize("classes", [1, 2, 5])
def test_a_random_sample_is_not_joined_into_a_few_groups(classes):
    pixels = np.random.default_rng(classes).choice(1000**2, 600, replace=False)
    labels = pixels % 1000 * classes // 1000
    groups = spatial_groups(Runs(np.arange(600), pixels, pixels + 1), labels, [None] * 600, 1000)
    assert np.unique(groups).size > 60
    assert np.bincount(groups).max() < 120


def test_points_in_the_fields_of_indian_pines_score_as_the_fields_do(data):
    folder, random = data / "indian_pines", np.random.default_rng(0)
    image, fields, rows = folder / "indian_pines.tif", ogr.Open(str(folder / "fields.gpkg")), []
    for field in fields.GetLayer():
        west, east, south, north = field.geometry().GetEnvelope()
        for x, y in random.uniform((west, south), (east, north), (600, 2)).tolist():
            wkt = f"POINT({x} {y})"
            inside = field.geometry().Contains(ogr.CreateGeometryFromWkt(wkt))
            if inside and random.random() < (east - west) * (north - south) / 20**2 / 2400:
                rows.append((wkt, field["class"]))
    crs = "EPSG:" + fields.GetLayer().GetSpatialRef().GetAuthorityCode(None)
    points = scratch_layer(rows, geometry="Point", crs=crs)
    accuracies = [
        run("randomforest", INPUT=image, TRAINING=sites, TREES=20, OUTPUT=None)["OVERALL_ACCURACY"]
        for sites in (folder / "fields.gpkg", points)
    ]
    assert len(rows) > 1000
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.06)


def test_a_missed_rare_class_comes_before_the_overall_accuracy():
    image = np.random.default_rng(0).normal(1000, 100, (4, 200, 200))
    rows = [(box(0, 50 * n, 150, 50 * n + 30), "common") for n in range(4)]
    rows += [(box(180, 50 * n, 184, 50 * n + 4), "rare") for n in range(4)]
    result = run(
        "randomforest",
        INPUT=write_raster(image),
        TRAINING=scratch_layer(rows),
        TREES=10,
        REPORT="TEMPORARY_OUTPUT",
    )
    assert result["OVERALL_ACCURACY"] > 0.99
    for text in (result["log"], report_text(result["REPORT"])):
        assert text.index("misses most of 'rare' (0% found)") < text.lower().index("overall acc")
        assert "mean F1" in text


def test_a_sliver_does_not_stand_in_for_a_whole_class():
    """Held out whole, the large stand would be predicted from two untypical pixels."""
    image = stripes()
    image[:, 58, :2] = image[:, 58, 40:42]
    sites = [(box(0, 0, 40, 28), "a"), (box(58, 0, 59, 2), "a"), *stripe_sites()[3:]]
    found = run("randomforest", INPUT=write_raster(image), TRAINING=scratch_layer(sites))
    assert found["OVERALL_ACCURACY"] > 0.95
    assert "class 'a' lie together in one place" in found["log"]
