"""`transitions`, and how both change maps feed a stratified sample and its assessment."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    STRIPES_TRUTH,
    TRANSFORM,
    box,
    classes_of,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)
from tables import records

NAMES = ["forest", "built", "water"]
CLEARED = np.zeros((60, 90), bool)
CLEARED[40:50, 10:22] = True
LATER = np.where(CLEARED, 2, STRIPES_TRUTH)
SPECKS = (np.random.default_rng(0).random((60, 90)) < 0.1) & ~CLEARED
NOISY = np.where(SPECKS, LATER % 3 + 1, LATER)


def class_map(values, names=(), nodata=0, **placing):
    path = write_raster(values.astype(np.uint8), nodata=nodata, **placing)
    if names:
        dataset = gdal.Open(path, gdal.GA_Update)
        dataset.GetRasterBand(1).SetCategoryNames(["", *names])
    return path


def compared(before, after, **more):
    return run("transitions", BEFORE=before, AFTER=after, TABLE="TEMPORARY_OUTPUT", **more)


def matrix(result):
    """The areas that are not 0, by the names of both classes."""
    return {
        (row["from"], name): pytest.approx(area)
        for row in records(result["TABLE"])
        for name, area in row.items()
        if isinstance(area, float) and area
    }


def named_pixels(path):
    names = classes_of(path)
    return np.vectorize(lambda value: names.get(value, ""))(read(path))


def test_classes_match_by_name_on_any_grid():
    finer = np.kron(4 - LATER, np.ones((2, 2)))
    after = class_map(finer, ["Water", "built ", "FOREST"], transform=(500000, 5, 0, 5e6, 0, -5))
    result = compared(class_map(STRIPES_TRUTH, NAMES), after, REPORT=temporary("r.html"))
    assert classes_of(result["OUTPUT"]) == {
        11: "forest → forest",
        12: "forest → built",
        22: "built → built",
        33: "water → water",
    }
    assert np.array_equal(read(result["OUTPUT"]), 10 * STRIPES_TRUTH + LATER)
    assert matrix(result) == {
        ("forest", "forest"): 16.8,
        ("forest", "built"): 1.2,
        ("built", "built"): 18,
        ("water", "water"): 18,
    }
    assert result["CHANGED_PROPORTION"] == pytest.approx(120 / 5400)
    assert "forest 18.00 1.20 0.00 16.80 -1.20" in report_text(result["REPORT"])


CHANGE_MAPS = {
    "0 and 1": lambda: class_map(CLEARED, nodata=None),
    "0 as nodata": lambda: class_map(CLEARED),
    "named": lambda: class_map(2 - CLEARED, ["Changed", "No change"]),
    "years of loss": lambda: class_map(CLEARED * (np.arange(90) % 3 + 20), nodata=255),
}


@pytest.mark.parametrize("row", CHANGE_MAPS)
def test_a_change_map_keeps_classification_noise_out(row):
    maps = class_map(STRIPES_TRUTH, NAMES), class_map(NOISY, NAMES)
    result = compared(*maps, CHANGED=CHANGE_MAPS[row](), REPORT=temporary("r.html"))
    assert np.array_equal(read(result["OUTPUT"]), 10 * STRIPES_TRUTH + LATER)
    assert f"{SPECKS.sum() / 100:.2f} ha left out as noise" in report_text(result["REPORT"])


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(1, 5), st.booleans())
def test_the_map_and_the_matrix_agree_with_a_plain_count(seed, count, with_change_map):
    use_small_tiles()
    random, names = np.random.default_rng(seed), list("abcde")[:count]
    orders = [[*random.permutation(names).tolist(), "Unclassified"] for _ in range(2)]
    codes, changed = random.integers(0, count + 2, (2, 50, 70)), random.integers(0, 3, (50, 70))

    def transition(first, second, state):
        before, after = ["", *orders[0]][first], ["", *orders[1]][second]
        if not before or not after or (with_change_map and state == 2):
            return ""
        if with_change_map and state == 0:
            before = after = after if before == "Unclassified" else before
        return "Unclassified" if "Unclassified" in (before, after) else f"{before} → {after}"

    more = {"CHANGED": class_map(changed, nodata=2)} if with_change_map else {}
    result = compared(*map(class_map, codes, orders), **more)
    expected = np.vectorize(transition, [object])(*codes, changed)
    assert np.array_equal(named_pixels(result["OUTPUT"]), expected)
    counts = Counter(name for name in expected.flat if "→" in name)
    assert matrix(result) == {tuple(name.split(" → ")): n / 100 for name, n in counts.items()}


def test_a_study_area_limits_the_matrix_and_the_legend():
    area = scratch_layer([(box(35, 0, 60, 16), ""), (box(0, 20, 5, 25), "")])
    result = compared(class_map(STRIPES_TRUTH), class_map(LATER), AREA=area)
    assert matrix(result) == {("1", "1"): 3.65, ("1", "2"): 0.6}
    assert list(classes_of(result["OUTPUT"]).values()) == ["1 → 1", "1 → 2"]
    assert np.count_nonzero(~np.isnan(read_valid(result["OUTPUT"]))) == 425


def test_more_transitions_than_a_map_holds_stay_in_the_table():
    before, after = np.indices((20, 20)) + 1
    result = compared(class_map(before), class_map(after))
    assert len(matrix(result)) == 400
    assert np.sum(named_pixels(result["OUTPUT"]) == "Rare transitions") == 151


def test_refusals_and_warnings_name_the_cause():
    before = class_map(STRIPES_TRUTH, NAMES)
    for after, more, message in (
        (write_raster(stripes()), {}, "an image and not a class map"),
        (class_map(STRIPES_TRUTH % 3 + 1), {}, "do not seem to be the map's"),
        (before, {"CHANGED": class_map(1 + CLEARED)}, "which pixels are unchanged"),
        (before, {"CHANGED": write_raster(CLEARED + 0.5)}, "not a class map"),
    ):
        with pytest.raises(QgsProcessingException, match=message):
            compared(before, after, **more)
    assert "no class in common" in compared(before, class_map(LATER, "xyz"))["log"]


def assessed(class_map, true_names):
    """The accuracy report of a stratified sample whose points are labelled from `true_names`."""
    points = run("stratifiedsample", INPUT=class_map, COUNT=200)["OUTPUT"]
    field, inverse = points.fields().indexOf("reference"), gdal.InvGeoTransform(TRANSFORM)
    for point in list(points.getFeatures()):
        column, row = map(int, gdal.ApplyGeoTransform(inverse, *point.geometry().asPoint()))
        points.dataProvider().changeAttributeValues(
            {point.id(): {field: str(true_names[row, column])}}
        )
    result = run("accuracy", INPUT=class_map, VALIDATION=points, REPORT=temporary("r.html"))
    assert result["OVERALL_ACCURACY"] == pytest.approx(1)
    return report_text(result["REPORT"])


def test_both_maps_feed_a_stratified_sample_and_its_assessment():
    later = stripes(1)
    later[:, CLEARED] = later[:, np.roll(CLEARED, 30, axis=1)]
    dates = {"BEFORE": write_raster(stripes()), "AFTER": write_raster(3 * later + 7)}
    changed = run("detectchange", **dates)["OUTPUT"]
    assert "Changed 1.2" in assessed(changed, np.where(CLEARED, "changed", "unchanged"))
    result = compared(class_map(STRIPES_TRUTH, NAMES), class_map(NOISY, NAMES), CHANGED=changed)
    # A keyboard has no arrow.
    typed = np.vectorize(lambda a, b: f"{NAMES[a - 1]}->{NAMES[b - 1]}")(STRIPES_TRUTH, LATER)
    assert "forest → built 1.2" in assessed(result["OUTPUT"], typed)
    for table in (["forest -> built", "cleared"], "forest → built -> cleared"):
        merged = run("recode", INPUT=result["OUTPUT"], TABLE=table)["OUTPUT"]
        assert np.array_equal(named_pixels(merged) == "cleared", CLEARED)
