"""Planning a validation sample, and the guards on its labels and its intervals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from scipy.stats import binomtest
from support import STRIPES_TRUTH, read, report_text, run, write_raster
from tables import records

from canopymap.algorithms.assessment.stratified import adjust
from canopymap.algorithms.samples.draw import allocate, count_for_margin
from canopymap.algorithms.samples.spelling import intended_name

TEMPORARY = "TEMPORARY_OUTPUT"
NAMES = ("forest", "grass", "water")


def named(values, names=NAMES, first=1):
    table = [cell for pair in enumerate(names, first) for cell in pair]
    return run("recode", INPUT=write_raster(values.astype(np.uint8)), TABLE=table)["OUTPUT"]


def labelled(class_map, label, **settings):
    """A sample whose labels are `label(number, the map's class)`."""
    layer = run("stratifiedsample", INPUT=class_map, **settings)["OUTPUT"]
    field, points = layer.fields().indexOf("reference"), enumerate(layer.getFeatures())
    layer.dataProvider().changeAttributeValues(
        {p.id(): {field: label(n, p["name"])} for n, p in points}
    )
    return layer


@pytest.mark.parametrize("allocation", ["proportional with a minimum", "equal", "proportional"])
def test_a_sample_sized_for_a_margin_reaches_it(allocation):
    sizes, random = np.array([900_000, 80_000, 20_000]), np.random.default_rng(0)
    count = count_for_margin(sizes, sizes * 1.0, allocation, 4, 80)
    points = allocate(sizes, count, allocation)
    estimates = random.binomial(points, 0.8, (20_000, 3)) / points @ sizes / sizes.sum()
    assert 196 * estimates.std() == pytest.approx(4, abs=0.1)


def test_the_margin_replaces_the_count():
    class_map = named(STRIPES_TRUTH)
    sample = run("stratifiedsample", INPUT=class_map, MARGIN=5, EXPECTED=50)["OUTPUT"]
    assert 384 <= sample.featureCount() <= 390  # the textbook size for ± 5 %
    with pytest.raises(QgsProcessingException, match=r"margin of error is 0\.05"):
        run("stratifiedsample", INPUT=class_map, MARGIN=0.05)
    with pytest.raises(QgsProcessingException, match="more points than the map has pixels"):
        run("stratifiedsample", INPUT=class_map, MARGIN=0.5)


@pytest.mark.parametrize("clipped", [False, True])
def test_a_masked_sample_gives_the_areas_inside_the_mask(clipped):
    inside = np.zeros(STRIPES_TRUTH.shape, np.uint8)
    inside[:20, 10:45] = 1
    class_map = named(STRIPES_TRUTH)
    sample = labelled(class_map, lambda _, name: name, COUNT=60, MASK=write_raster(inside))
    hectares = records(run("classareas", INPUT=class_map)["OUTPUT"])[0]["hectares"] / 1800
    if clipped:
        class_map = write_raster((STRIPES_TRUTH * inside).astype(np.uint8), nodata=0)
        class_map = run("recode", INPUT=class_map, TABLE=[1, "forest", 2, "grass"])["OUTPUT"]
    result = run("accuracy", INPUT=class_map, VALIDATION=sample)
    assert all(inside.ravel()[point["group"] - 1] for point in records(sample))
    for column in ("mapped_ha", "adjusted_ha"):
        areas = [row[column] for row in records(result["OUTPUT"])][:2]
        assert areas == pytest.approx([400 * hectares, 300 * hectares], rel=1e-3)


def test_five_right_points_get_wilsons_interval():
    class_map = named(np.ones((20, 20)), ["forest"])
    sample = labelled(class_map, lambda n, name: name if n < 5 else None, COUNT=50)
    result = run("accuracy", INPUT=class_map, VALIDATION=sample, REPORT=TEMPORARY)
    wilson = binomtest(5, 5).proportion_ci(method="wilson")
    assert [result["ACCURACY_LOW"], result["ACCURACY_HIGH"]] == pytest.approx(wilson, abs=1e-4)
    text = report_text(result["REPORT"])
    assert "100.0 % overall accuracy 56.6–100.0 %" in text and "± 0.0" not in text


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=30))
def test_no_interval_has_zero_width(points):
    mapped, truth = np.array(points).T
    found = adjust(NAMES, mapped, truth, mapped, np.array([90.0, 9, 1]))
    figures = [
        found.overall,
        *found.users,
        *found.producers,
        *(found.areas[n] for n in np.unique(points)),
    ]
    assert all(reach > 0 for value, reach in figures if not np.isnan(value))


def test_a_misspelled_label_stops_and_an_unsure_or_new_one_does_not():
    class_map = named(STRIPES_TRUTH)

    def assess(label):
        sample = labelled(class_map, lambda n, name: name if n else label, COUNT=30)
        return run("accuracy", INPUT=class_map, VALIDATION=sample)

    with pytest.raises(QgsProcessingException, match="'forrest' for 'forest'"):
        assess("forrest")
    assert assess("rock")["OVERALL_ACCURACY"] == pytest.approx(29 / 30)
    unsure = assess("Unsure")
    assert unsure["OVERALL_ACCURACY"] == pytest.approx(1) and "unsure: 1 point" in unsure["log"]


def test_a_misspelled_target_is_not_taken_for_another_species():
    class_map = named(1 + (STRIPES_TRUTH == 1), ["Not found", "hogweed"])
    sample = labelled(class_map, lambda n, name: name if n else "hogwed", COUNT=30)
    with pytest.raises(QgsProcessingException, match="'hogwed' for 'hogweed'"):
        run("accuracy", INPUT=class_map, VALIDATION=sample)


@pytest.mark.parametrize("pair", [
    "forrest/forest", "froest/forest", "orest/forest", "Forests/forest", "foret/forêt", "oka/oak",
    "built up/built-up", "builtup/built_up", "watet/water", "decidious/deciduous", "conniferus/coniferous",
])  # fmt: skip
def test_misspellings(pair):
    label, name = pair.split("/")
    assert intended_name(label, ["rock", name]) == name


@pytest.mark.parametrize("pair", [
    "pine/vine", "oak/oat", "class 2/class 3", "type A/type B", "stage II/stage III", "QULA/QUGA",
    "unvegetated/vegetated", "afforestation/deforestation", "Corn-notill/Corn-mintill", "-1/1",
    "birch/beech", "Pinus nigra/Picea nigra", "wetland/woodland", "forest → built/built → forest",
    "針葉樹林/広葉樹林", "Forest/forest",
])  # fmt: skip
def test_other_classes(pair):
    label, name = pair.split("/")
    assert not intended_name(label, [name])


def against(class_map, reference):
    return run("accuracy", INPUT=class_map, REFERENCE=write_raster(reference.astype(np.uint8)))


@pytest.mark.parametrize("codes", [(1, 2), (2, 1), (0, 255), (0, 2)])
@pytest.mark.parametrize("errors", [0, 0.3])
def test_a_change_map_against_other_codes_stops(codes, errors):
    changed = STRIPES_TRUTH == 1
    noisy = changed ^ (np.random.default_rng(0).random(changed.shape) < errors)
    class_map = named(noisy, ["unchanged", "changed"], 0)
    with pytest.raises(QgsProcessingException, match="do not seem to be the map's"):
        against(class_map, np.take(codes, changed))
    assert against(class_map, changed)["OVERALL_ACCURACY"] == (noisy == changed).mean()


def test_one_renumbered_class_stops_but_a_missing_and_an_extra_class_do_not():
    class_map = named(STRIPES_TRUTH)
    with pytest.raises(QgsProcessingException, match=r"uses 80, .* map's 3 \(water\)"):
        against(class_map, np.where(STRIPES_TRUTH == 3, 80, STRIPES_TRUTH))
    reference = np.minimum(STRIPES_TRUTH, 2)
    reference[:5, :40] = 4
    assert (
        against(class_map, reference)["OVERALL_ACCURACY"]
        == (read(class_map)[0] == reference).mean()
    )


@pytest.mark.parametrize(("codes", "rows"), [((1, 2), 10), ((1, 2), 58), ((2, 1), 10)])
def test_unlabelled_zeros_are_not_taken_for_a_class(codes, rows):
    changed = STRIPES_TRUTH == 1
    reference = np.take(codes, changed)
    reference[rows:] = 0
    with pytest.raises(QgsProcessingException, match=r"Its 0 seems to mean|0 = no class"):
        against(named(changed, ["unchanged", "changed"], 0), reference)


def test_a_background_stops_but_a_small_third_class_does_not():
    changed = STRIPES_TRUTH == 1
    reference = changed * 1
    reference[:9, 40:] = 2
    found = against(named(changed, ["unchanged", "changed"], 0), reference)
    assert found["OVERALL_ACCURACY"] == (changed == reference).mean()
    with pytest.raises(QgsProcessingException, match="value 0 covers 33% of"):
        against(named(STRIPES_TRUTH), STRIPES_TRUTH * (np.arange(60) >= 20)[:, None])
