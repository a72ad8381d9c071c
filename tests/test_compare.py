"""The compare tool."""

import re
from pathlib import Path

import numpy as np
import pytest
from qgis.core import QgsProcessingException
from support import (
    IMAGE,
    POLYGONS,
    box,
    report_text,
    run,
    scratch_layer,
    temporary,
    use_small_tiles,
    write_raster,
)
from tables import column, records

from canopymap.algorithms.features.glcm import Glcm


def textured():
    """Two stripes with the same two values, in blocks of 1 and of 6 pixels."""
    random = np.random.default_rng(0)
    halves = [
        random.integers(2, size=(60, 30)),
        random.integers(2, size=(10, 5)).repeat(6, 0).repeat(6, 1),
    ]
    rows = [
        (box(top, 30 * n + 4, top + 7, 30 * n + 26), name)
        for n, name in enumerate(["forêt", "=落叶松"])
        for top in range(1, 60, 10)
    ]
    image = np.hstack(halves) * 100 + random.integers(9, size=(60, 60))
    return {
        "INPUT": write_raster(image.astype(np.uint8)),
        "TRAINING": scratch_layer(rows),
        "FIELD": "class",
    }


def test_texture_wins_where_only_texture_differs_and_is_computed_once(monkeypatch):
    windows, compute = [], Glcm.compute
    monkeypatch.setattr(
        Glcm, "compute", lambda step, block: windows.extend(step.windows) or compute(step, block)
    )
    result = run(
        "compare",
        **textured(),
        FEATURE_SETS="bands; GLCM+Bands\nGLCM; bands + glcm",
        WINDOWS="5, 7",
        LEARNERS=["minimum distance", "k nearest neighbours"],
        REPORT=temporary("a.html"),
    )
    rows = records(result["OUTPUT"])
    assert (
        len({(row["features"], row["window"], row["learner"]) for row in rows}) == len(rows) == 10
    )
    assert sorted(windows) == [5, 7]
    assert rows[0]["overall_accuracy"] == max(column(result["OUTPUT"], "overall_accuracy")) > 0.95
    assert {row["verdict"] for row in rows if row["features"] == "bands"} == {"worse"}
    assert rows[0]["f1_=落叶松"] > 0.95
    assert f"The best is {rows[0]['learner']} on {rows[0]['features']}" in report_text(
        result["REPORT"]
    )
    assert "inflated" not in report_text(result["REPORT"]).split("Settings")[0]


def test_a_row_is_what_the_learners_own_tool_reports_and_the_random_split_is_labelled():
    given = {"INPUT": IMAGE, "TRAINING": POLYGONS, "FIELD": "class", "SEED": 3}
    own = run("knn", **given, FEATURES=["bands", "window statistics"], WINDOWS="9", OUTPUT=None)
    use_small_tiles()
    result = run(
        "compare",
        **given,
        FEATURE_SETS=["bands", "bands + window statistics"],
        WINDOWS="9",
        LEARNERS=["k nearest neighbours"],
        RANDOM_SPLIT=True,
        PER_SITE=0,
        REPORT=temporary("a.html"),
    )
    (row,) = (row for row in records(result["OUTPUT"]) if row["window"])
    assert (row["overall_accuracy"], row["kappa"]) == (own["OVERALL_ACCURACY"], own["KAPPA"])
    assert row["inflated_random_split"] > row["overall_accuracy"] + 0.05
    assert "on a random pixel split (inflated)" in report_text(result["REPORT"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"FEATURE_SETS": "bands + glmc"}, "'glmc' is not one of"),
        ({"WINDOWS": "3-99"}, "limits are 1 to 300"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(QgsProcessingException, match=message):
        run("compare", **textured(), **settings)


def test_the_default_method_scores_as_its_own_tool_does():
    given = {"INPUT": IMAGE, "TRAINING": POLYGONS, "FIELD": "class"}
    learners = ["minimum distance", "gradient boosting", "default method"]
    asked = {"LEARNERS": learners, "RANDOM_SPLIT": True, "REPORT": temporary("a.html")}
    result = run("compare", **given, FEATURE_SETS="bands", **asked)
    accuracies = {row["learner"]: row["overall_accuracy"] for row in records(result["OUTPUT"])}
    assert set(accuracies) == set(learners)
    own = run("classify", **given, OUTPUT=None)["OVERALL_ACCURACY"]
    assert accuracies["default method"] == pytest.approx(own)
    # In the report it has the last column, and no cross for a random split.
    markup = Path(result["REPORT"]).read_text(encoding="utf-8")
    row = re.search("<th>its own features</th>(.*?)</tr>", markup)[1]
    cells = [re.sub("<.*?>", "", cell) for cell in row.split("</td>")[1:-1]]
    assert [cell.split(" ±")[0] for cell in cells] == ["", "", f"{100 * own:.1f}"]
    assert markup.count("m-4 -4l8 8") == 2
