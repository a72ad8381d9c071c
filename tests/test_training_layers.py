"""What training does with sites, beyond the table in test_every_tool.py."""

import pytest
from support import (
    box,
    classes_of,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    validation_sites,
    write_raster,
)


def classify(sites, image=None, **more):
    sites = scratch_layer(sites) if isinstance(sites, list) else sites
    settings = {"FIELD": "class", "TREES": 15, "REPORT": "TEMPORARY_OUTPUT", **more}
    return run("randomforest", INPUT=image or write_raster(stripes()), TRAINING=sites, **settings)


def assert_said(result, *parts):
    for part in parts:
        assert part in result["log"]
        assert part in report_text(result["REPORT"])


@pytest.mark.parametrize(
    "labels", [("<b>a</b>", "forêt", "落叶松"), ("=1+1", 'a & "b"', "x&amp;y")]
)
def test_a_model_keeps_its_classes_as_typed(labels):
    result = classify(stripe_sites(labels), MODEL="TEMPORARY_OUTPUT")
    again = run("applymodel", INPUT=write_raster(stripes()), MODEL=result["MODEL"])
    assert tuple(classes_of(again["OUTPUT"]).values()) == labels


def test_names_for_codes():
    rows = [(wkt, code, f"kind {code}") for wkt, code in stripe_sites((5, 7, 9))]
    result = classify(scratch_layer(rows, ["class:integer", "title:string"]), NAME_FIELD="title")
    assert classes_of(result["OUTPUT"]) == {5: "kind 5", 7: "kind 7", 9: "kind 9"}


def test_overlaps_between_classes_are_left_out():
    result = classify([*stripe_sites(), (box(5, 10, 7, 20), "b"), (box(25, 10, 31, 21), "a")])
    assert "a 3 166 b 3 180" in report_text(result["REPORT"])


def test_validation_classes_match_by_name_and_unknown_ones_are_errors():
    labels = ("B ", "c", "a")
    validation = scratch_layer(validation_sites(labels) + stripe_sites(labels)[:1])
    result = classify(stripe_sites("bcd"), VALIDATION=validation)
    assert result["OVERALL_ACCURACY"] == pytest.approx(2 / 3)
    assert_said(result, "The map lacks a", "were also trained on")
