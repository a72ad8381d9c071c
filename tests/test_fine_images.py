"""The default of `classify` and `detectspecies` on images in which one plant covers many pixels."""

import re

import numpy as np
import pytest
from qgis.core import QgsGeometry, QgsProcessingException
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, precision_score, recall_score
from support import (
    box,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    use_tiles_of,
    write_raster,
)

from canopymap.algorithms.assessment.precision_recall import PrecisionRecall
from canopymap.algorithms.context import RunContext
from canopymap.algorithms.interactive import preview
from canopymap.algorithms.interactive.live_map import LiveMap
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.sites import Site, SiteLayer
from canopymap.algorithms.training.pipelines import Automatic

DRONE = (500000, 0.1, 0, 5000000, 0, -0.1)
TEMPORARY = "TEMPORARY_OUTPUT"
CROWNS = [(y, x) for y in (45, 150, 255) for x in (45, 150, 255, 360)]
GAPS = [(y, x) for y in (98, 202) for x in (98, 202, 308)]
ROWS, COLUMNS = np.indices((300, 410))
IS_CROWN = np.any([np.hypot(ROWS - y, COLUMNS - x) < 28 for y, x in CROWNS], axis=0)


def orthophoto():
    """Crowns have coarser grain than the grass, and nearly the same colour."""
    random = np.random.default_rng(1)
    grain = ndimage.gaussian_filter(random.normal(size=IS_CROWN.shape), 1.5)
    texture = np.where(IS_CROWN, grain / grain.std(), random.normal(size=IS_CROWN.shape))
    bands = 100 + 20 * texture + random.normal(0, 6, (3, *IS_CROWN.shape))
    bands[1] += 4 * IS_CROWN
    return bands.astype(np.float32)


BANDS = orthophoto()


def squares(centres, label, half=10):
    return [(box(y - half, x - half, y + half, x + half, DRONE), label) for y, x in centres]


def points(centres, label):
    return [(f"POINT({500000.05 + x / 10} {4999999.95 - y / 10})", label) for y, x in centres]


SITES = squares(CROWNS[::2], "crown") + squares(GAPS, "grass")


@pytest.fixture(scope="module")
def image():
    return write_raster(BANDS, transform=DRONE)


@pytest.fixture(scope="module")
def classified(image):
    outputs = dict.fromkeys(("MODEL", "REPORT", "PROBABILITIES"), TEMPORARY)
    return run("classify", INPUT=image, TRAINING=scratch_layer(SITES), **outputs)


@pytest.fixture(scope="module")
def detected(image):
    held = scratch_layer(squares(CROWNS[1::2], "crown", 15) + squares(GAPS, "grass", 20))
    sites = scratch_layer(points(CROWNS[::2], "crown"), geometry="Point")
    outputs = dict.fromkeys(("MODEL", "REPORT", "SCORE"), TEMPORARY)
    return run("detectspecies", INPUT=image, TRAINING=sites, VALIDATION=held, **outputs)


def test_the_map_is_clean_and_far_better_than_a_forest(classified):
    crowns, drawn = read(classified["OUTPUT"]) == 1, np.zeros(IS_CROWN.shape, bool)
    for y, x in CROWNS[::2] + GAPS:
        drawn[y - 10 : y + 10, x - 10 : x + 10] = True
    forest = RandomForestClassifier(30, random_state=0).fit(BANDS[:, drawn].T, IS_CROWN[drawn])
    forest_errors = np.mean(
        forest.predict(BANDS[:, ::3, ::3].reshape(3, -1).T) != IS_CROWN[::3, ::3].ravel()
    )
    assert np.mean(crowns != IS_CROWN) < forest_errors / 4
    assert ndimage.label(crowns)[1] <= 2 * len(CROWNS)


def test_the_chosen_size_is_given_in_metres(classified):
    size = re.search(r"The object size is ([\d.]+) m", classified["log"])[1]
    assert 0.5 < float(size) < 3
    assert re.search(rf"Object size\W+{size} m", report_text(classified["REPORT"]))


@pytest.mark.parametrize(("typed", "used"), [(0.3, "0.3"), (2, "2.4"), (500, "4.8")])
def test_the_object_size_can_be_set(image, typed, used):
    sites = scratch_layer(SITES)
    found = run("classify", INPUT=image, TRAINING=sites, OBJECT_SIZE=typed)
    assert f"The object size is {used} m" in found["log"]


def test_an_object_size_of_zero_is_refused(image):
    with pytest.raises(QgsProcessingException, match="object size must be more than 0"):
        run("classify", INPUT=image, TRAINING=scratch_layer(SITES), OBJECT_SIZE=0)


def test_the_saved_model_gives_the_same_probabilities_in_any_tiles(image, classified):
    use_tiles_of(100)
    again = run("applymodel", INPUT=image, MODEL=classified["MODEL"], PROBABILITIES=TEMPORARY)
    probabilities = read_valid(classified["PROBABILITIES"])
    np.testing.assert_array_equal(read_valid(again["PROBABILITIES"]), probabilities)
    np.testing.assert_allclose(probabilities.sum(axis=0), 1, atol=1e-5)


def test_every_valid_pixel_is_mapped_and_no_other(classified):
    bands = BANDS.copy()
    bands[:, 100:140] = np.nan
    bands[:, 120, ::7] = BANDS[:, 120, ::7]  # these lie between the middles of all cells
    found = run("applymodel", INPUT=write_raster(bands, transform=DRONE), MODEL=classified["MODEL"])
    np.testing.assert_array_equal(np.isnan(read_valid(found["OUTPUT"])[0]), np.isnan(bands[0]))


def test_a_height_model_counts_and_its_gaps_are_mapped():
    flat = np.random.default_rng(0).normal(100, 9, BANDS.shape).astype(np.float32)
    height = np.where(COLUMNS < 380, 12.5 * IS_CROWN + flat[0] / 50, np.nan).astype(np.float32)
    layers = {
        "INPUT": write_raster(flat, transform=DRONE),
        "EXTRA": [write_raster(height, transform=DRONE)],
    }
    mapped = read_valid(run("classify", **layers, TRAINING=scratch_layer(SITES))["OUTPUT"])[0]
    assert np.mean(((mapped == 1) == IS_CROWN)[:, :380]) > 0.9
    assert not np.isnan(mapped).any()


def test_a_few_points_a_class_are_enough(image):
    sites = scratch_layer(points(CROWNS[::2], "crown") + points(GAPS, "grass"), geometry="Point")
    assert (
        np.mean((read(run("classify", INPUT=image, TRAINING=sites)["OUTPUT"]) == 1) == IS_CROWN)
        > 0.85
    )


def test_six_points_find_the_species(detected):
    assert f1_score(IS_CROWN.ravel(), read(detected["OUTPUT"]).ravel() == 1) > 0.7
    assert "Precision and recall" in report_text(detected["REPORT"])


def test_the_model_keeps_a_threshold_and_applying_it_can_change_that(image, detected):
    score = read(detected["SCORE"])
    np.testing.assert_array_equal(read(detected["OUTPUT"]), score > 0.5)
    strict = run("applymodel", INPUT=image, MODEL=detected["MODEL"], THRESHOLD=0.7)["OUTPUT"]
    np.testing.assert_array_equal(read(strict), score > 0.7)
    sites = scratch_layer(points(CROWNS[::2], "crown"), geometry="Point")
    lenient = run("detectspecies", INPUT=image, TRAINING=sites, THRESHOLD=0.2, MODEL=TEMPORARY)
    again = run("applymodel", INPUT=image, MODEL=lenient["MODEL"])
    for result in (lenient, again):
        np.testing.assert_array_equal(read(result["OUTPUT"]), score > 0.2)


def test_a_threshold_needs_a_detection_model_and_a_proportion(image, classified, detected):
    with pytest.raises(QgsProcessingException, match="needs a model from 'Detect one species'"):
        run("applymodel", INPUT=image, MODEL=classified["MODEL"], THRESHOLD=0.7)
    with pytest.raises(QgsProcessingException, match="threshold"):
        run("applymodel", INPUT=image, MODEL=detected["MODEL"], THRESHOLD=70)


def test_the_curve_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    scores, weights = 0.8 * random.random(500), random.random(500)
    truth = random.random(500) < scores
    curve = PrecisionRecall.of(
        np.append(scores, np.nan), np.append(truth, True), np.append(weights, 9)
    )
    assert curve.thresholds[-1] == 0.79
    for threshold, *figures in np.transpose(curve)[::13]:
        theirs = (
            f(truth, scores > threshold, sample_weight=weights)
            for f in (precision_score, recall_score)
        )
        assert figures == pytest.approx([*theirs])


def test_the_preview_is_the_final_map_and_the_rough_one_is_like_it(image, classified, monkeypatch):
    drawn = [
        Site(n, bytes(QgsGeometry.fromWkt(wkt).asWkb()), name)
        for n, (wkt, name) in enumerate(SITES)
    ]
    sites, scene, final = (
        SiteLayer(drawn, "class"),
        Scene(image),
        read(classified["OUTPUT"]) - 1,
    )
    exact = LiveMap(scene, Automatic(), RunContext()).preview(
        sites, scene.grid.window, RunContext()
    )
    np.testing.assert_array_equal(exact.classes, final)
    monkeypatch.setattr(preview, "EXACT_PIXELS", 10_000)
    rough = LiveMap(scene, Automatic(), RunContext()).preview(
        sites, scene.grid.window, RunContext()
    )
    assert rough.step == 2
    assert np.mean(rough.classes == final[1::2, 1::2]) > 0.85
