"""Accuracy that would mislead: copied rows, a map tested on itself, and codes from another key."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from sklearn.metrics import f1_score
from support import (
    STRIPES_TRUTH,
    classes_of,
    read,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    validation_sites,
    write_raster,
)
from tables import point, records

from canopymap.algorithms.assessment.pairing import check_pairing
from canopymap.algorithms.context import RunContext
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.jobs.accuracy import assess
from canopymap.algorithms.legend import Legend, MapClass
from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.regression.repeats import first_copies
from canopymap.algorithms.samples.sites import read_sites

TEMPORARY = "TEMPORARY_OUTPUT"
NAMES = ("forest", "grass", "water")
NOISE = np.random.default_rng(0).normal(100, 30, (120, 5)).round(3)


def plots(rows, group=lambda number: number, geometry="Point"):
    fields = [*(f"{name}:double" for name in "abcdy"), "row:integer", "cluster:integer"]
    places = np.random.default_rng(1).uniform(0, 1000, (len(rows), 2))
    features = [
        ("" if geometry == "None" else f"POINT({x} {y})", *NOISE[row].tolist(), row, group(number))
        for number, (row, (x, y)) in enumerate(zip(rows, places))
    ]
    return scratch_layer(features, fields, geometry)


def regress(table, **settings):
    settings = {"TARGET": "y", "PREDICTORS": list("abcd"), "LEARNER": ["k-NN"], **settings}
    return run("regression", INPUT=table, **settings)


def folds_by(result, field):
    found = {}
    for row in records(result["OUTPUT"]):
        found.setdefault(row[field], set()).add(row["held_out"])
    return found


@pytest.mark.parametrize("geometry", ["None", "Point"])
@pytest.mark.parametrize("settings", [{}, {"GROUP": "cluster"}, {"TESTING": "split"}])
def test_repeated_rows_stay_in_one_fold(geometry, settings):
    result = regress(plots([*range(60)] * 3, geometry=geometry), **settings)
    assert all(len(folds) == 1 for folds in folds_by(result, "row").values())
    assert result["R2"] < 0.15
    assert "120 repeated rows" in result["log"]


def test_groups_that_share_a_row_are_held_out_together():
    result = regress(plots([*range(60), 0, 20, 40], lambda number: number // 3), GROUP="cluster")
    for field in ("row", "cluster"):
        assert all(len(folds) == 1 for folds in folds_by(result, field).values())
    linked = regress(plots([*range(60)] * 3, lambda number: number % 7), GROUP="cluster")
    assert all(len(folds) == 1 for folds in folds_by(linked, "row").values())


def test_a_search_for_settings_is_not_misled_by_repeated_rows():
    grid = "k-NN: neighbours = 1, 30"
    result = regress(plots([*range(60)] * 3, geometry="None"), GRID=grid, REPORT=TEMPORARY)
    assert "neighbours 30" in report_text(result["REPORT"])


def test_training_rows_never_count_as_validation():
    training = plots(range(60))
    assert regress(training, VALIDATION=training)["R2"] == regress(training)["R2"]
    mixed = regress(training, VALIDATION=plots(range(20, 120)))
    assert mixed["R2"] == regress(training, VALIDATION=plots(range(60, 120)))["R2"]
    assert "40 rows that the model is also trained on" in mixed["log"]


def test_rows_that_are_equal_by_chance_or_empty_are_not_copies():
    random, own = np.random.default_rng(0), np.arange(300)
    codes = random.integers(1, 5, (3, 300)).astype(float)
    assert (first_copies(codes[:2], codes[2]) == own).all()
    measured = random.random((4, 300)) * (own > 90)
    assert (first_copies(measured[:3], measured[3]) == own).all()


@pytest.mark.parametrize(
    ("table", "target", "predictors"),
    [
        ("tally_lake/tally_lake.csv", "derived_vol_m3ha", ["TopHt", "CCover"]),
        ("tally_lake/tally_lake.csv", "TopHt", ["tmb3m", "tmb4m", "elevm"]),
        ("swiss_inventory/grisons.csv", "tvol", ["mean", "stddev", "max", "q75"]),
        ("swiss_inventory/zberg.csv", "basal", ["stade", "melange", "couver"]),
    ],
)
def test_real_inventories_have_no_repeated_rows(data, table, target, predictors):
    result = regress(data / table, TARGET=target, PREDICTORS=predictors, LEARNER=["ridge"])
    assert "repeated" not in result["log"]


def test_a_plot_that_was_measured_twice_is_one_unit():
    target = np.tile(NOISE[:, 4], 2) + np.repeat([0, 0.5], 120)
    assert (first_copies(np.tile(NOISE[:, :4].T, 2), target) == np.arange(240) % 120).all()


@pytest.fixture(scope="module")
def image():
    return write_raster(stripes())


def forest(image, labels=NAMES, **settings):
    settings = {"TRAINING": scratch_layer(stripe_sites(labels)), "FIELD": "class", **settings}
    return run("randomforest", INPUT=image, TREES=10, **settings)


@pytest.fixture(scope="module")
def named_map(image):
    path = forest(image)["OUTPUT"]
    assert (read(path) == STRIPES_TRUTH).all()
    return path


def sample_of(class_map, reference=None):
    layer = run("stratifiedsample", INPUT=class_map, COUNT=90)["OUTPUT"]
    column = layer.fields().lookupField("reference")
    if reference:
        changes = {each.id(): {column: reference(each)} for each in layer.getFeatures()}
        assert layer.dataProvider().changeAttributeValues(changes)
    return layer


@pytest.mark.parametrize(
    "typed", [dict(enumerate(("forest", "forest", "water"), 1)), {1: "1", 2: "1", 3: "3"}]
)
def test_a_stratified_sample_is_scored_on_its_reference(image, named_map, typed):
    """What the map calls grass is forest on the ground."""
    sample = sample_of(named_map, lambda each: typed[each["stratum"]])
    results = [
        forest(image, VALIDATION=sample),
        run("accuracy", INPUT=named_map, VALIDATION=sample),
        run("accuracy", INPUT=named_map, VALIDATION=sample, FIELD="class", NAME_FIELD="name"),
        run("accuracy", INPUT=named_map, VALIDATION=sample, FIELD="reference", NAME_FIELD="name"),
    ]
    assert [each["OVERALL_ACCURACY"] for each in results] == pytest.approx([2 / 3] * 4)
    sites = scratch_layer(stripe_sites(NAMES))
    found = run("detectspecies", INPUT=image, TRAINING=sites, TARGET="forest", VALIDATION=sample)
    assert found["RECALL"] == pytest.approx(0.5, abs=0.1)


def test_an_unlabelled_sample_trains_but_does_not_validate(image, named_map):
    sample = sample_of(named_map)
    for attempt in (
        lambda: forest(image, VALIDATION=sample),
        lambda: run("accuracy", INPUT=named_map, VALIDATION=sample),
        lambda: run("accuracy", INPUT=named_map, VALIDATION=sample, FIELD="name"),
    ):
        with pytest.raises(QgsProcessingException, match="'reference' is empty"):
            attempt()
    assert (read(forest(image, TRAINING=sample)["OUTPUT"]) == STRIPES_TRUTH).all()
    # Two samples of one reference raster: neither holds the new map's classes.
    assert forest(image, TRAINING=sample, VALIDATION=sample_of(named_map))["OVERALL_ACCURACY"] == 1


def coded(codes):
    return scratch_layer(validation_sites(codes), ["class:integer"])


def code_raster(codes):
    return write_raster(np.array([9, *codes], np.uint8)[STRIPES_TRUTH])


@pytest.mark.parametrize("codes", [(1, 3, 2), (3, 1, 2), (0, 1, 2)])
def test_codes_from_another_key_stop_every_tool(image, named_map, codes):
    for attempt in (
        lambda: run("accuracy", INPUT=named_map, VALIDATION=coded(codes)),
        lambda: run("accuracy", INPUT=named_map, REFERENCE=code_raster(codes)),
        lambda: forest(image, VALIDATION=coded(codes)),
        lambda: run("fuse", LAYERS=[named_map, code_raster(codes)]),
    ):
        with pytest.raises(QgsProcessingException, match=f"paired as .*{codes[2]} = water.*Recode"):
            attempt()


def test_the_pairing_is_shown(image, named_map):
    for result in (
        run("accuracy", INPUT=named_map, VALIDATION=coded((1, 2, 3)), REPORT=TEMPORARY),
        run("accuracy", INPUT=named_map, REFERENCE=code_raster((1, 2, 3)), REPORT=TEMPORARY),
        forest(image, VALIDATION=coded((1, 2, 3)), REPORT=TEMPORARY),
    ):
        for text in (result["log"], report_text(result["REPORT"])):
            assert "1 = forest, 2 = grass, 3 = water" in text


@pytest.mark.parametrize("codes", [(1, 1, 1), (2, 2, 3), (2, 3, 3)])
def test_a_map_that_merges_classes_is_assessed(codes):
    result = run(
        "accuracy", INPUT=code_raster(codes), VALIDATION=coded((1, 2, 3)), REPORT=TEMPORARY
    )
    assert result["MEAN_F1"] == pytest.approx(f1_score((1, 2, 3), codes, average="macro"))
    assert "misses most of" in result["log"]
    assert "misses most of" in report_text(result["REPORT"])


@given(st.integers(2, 12), st.integers(30, 300), st.floats(0, 1), st.integers(0, 10**6))
def test_a_map_with_random_errors_is_never_refused(classes, points, skill, seed):
    random = np.random.default_rng(seed)
    truth = random.choice(classes, points, p=random.dirichlet(np.ones(classes)))
    mapped = np.where(random.random(points) < skill, truth, random.integers(classes, size=points))
    counts = np.zeros((classes + 1, classes), int)
    np.add.at(counts, (mapped, truth), 1)
    named, bare = (
        Legend(tuple(MapClass(n, f"{prefix}{n}", "#000000") for n in range(classes)))
        for prefix in ("class ", "")
    )
    text = check_pairing(named, bare, np.arange(classes), counts, RunContext(), counts.sum(axis=0))
    assert f"{truth[0]} = class {truth[0]}" in text


@pytest.mark.parametrize(
    "scene",
    ["nc_landsat7", "indian_pines", "aberystwyth_sentinel2", "rstoolbox_landsat", "kootenay_uav"],
)
def test_a_poor_map_of_a_real_scene_is_assessed(data, scene):
    """One band gives a poor map. Its own codes pass, and so do the classes as the scene has them."""
    folder = data / scene
    image = str(max(folder.glob("*.tif"), key=lambda path: len(Raster(path).bands)))
    train, test = (next(folder.glob(f"split_{part}.*")) for part in ("train", "test"))
    path = run("minimumdistance", INPUT=image, TRAINING=train, FIELD="class", BANDS="1")["OUTPUT"]
    sites = read_sites(test, "class", Raster(path).grid.crs)
    by_name = assess(path, sites).best.overall
    values = {name: value for value, name in classes_of(path).items()}
    sites.sites[:] = [s._replace(label=values.get(str(s.label), 99)) for s in sites.sites]
    assert assess(path, sites).best.overall == by_name


@pytest.mark.parametrize("labels", [("ash", "elm", "oak"), (1, 2, 3), (7, 8, 9)])
def test_other_species_are_true_negatives(image, labels):
    sites = scratch_layer(stripe_sites([*map(str, labels)]))
    path = run("detectspecies", INPUT=image, TRAINING=sites, TARGET=str(labels[2]))["OUTPUT"]
    agreement = (read(path) == (STRIPES_TRUTH == 3)).ravel()
    rows = [(point(r, c), str(labels[c // 30])) for r in range(60) for c in range(0, 90, 9)]
    result = run("accuracy", INPUT=path, VALIDATION=scratch_layer(rows, geometry="Point"))
    assert result["OVERALL_ACCURACY"] == pytest.approx(agreement[::9].mean())
    assert result["OVERALL_ACCURACY"] > 0.9
    presence = run("accuracy", INPUT=path, REFERENCE=code_raster((0, 0, 1)))
    assert presence["OVERALL_ACCURACY"] == pytest.approx(agreement.mean())


def test_a_detection_map_against_codes(image):
    path = run("detectspecies", INPUT=image, TRAINING=scratch_layer(stripe_sites()), TARGET="c")[
        "OUTPUT"
    ]
    assert run("accuracy", INPUT=path, VALIDATION=coded((3, 2, 1)))["OVERALL_ACCURACY"] > 0.9
    with pytest.raises(CanopyError, match=r"paired as .*3 = c"):
        assess(path, code_raster((1, 2, 3)))


def test_detection_asks_for_the_target(image):
    with pytest.raises(QgsProcessingException, match=r"several classes.*target.*a, b, c"):
        run("detectspecies", INPUT=image, TRAINING=scratch_layer(stripe_sites(), ["Class:string"]))
    one = scratch_layer(stripe_sites()[:3])
    assert classes_of(run("detectspecies", INPUT=image, TRAINING=one)["OUTPUT"])[1] == "Found"
    tested = run(
        "detectspecies",
        INPUT=image,
        TRAINING=one,
        VALIDATION=scratch_layer(validation_sites("abc")),
    )
    assert min(tested["PRECISION"], tested["RECALL"]) > 0.9


def test_detection_says_why_a_validation_layer_cannot_test_the_target(image):
    given = {"INPUT": image, "TRAINING": scratch_layer(stripe_sites()), "TARGET": "a"}
    others = validation_sites("abc")[3:]
    for sites in (others, stripe_sites()[:3] + others):
        with pytest.raises(QgsProcessingException, match=r"no site of 'a'.*outside the training"):
            run("detectspecies", **given, VALIDATION=scratch_layer(sites))
