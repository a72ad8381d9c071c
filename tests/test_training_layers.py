"""Training layers as users bring them."""

from pathlib import Path

import numpy as np
import processing
import pytest
from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsVectorFileWriter,
)
from support import (
    STRIPES_TRUTH,
    box,
    classes_of,
    read,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    write_raster,
)

SPARE = box(15, 2, 20, 8)


def classify(sites, image=None, **more):
    sites = scratch_layer(sites) if isinstance(sites, list) else sites
    settings = {"FIELD": "class", "TREES": 15, "REPORT": "TEMPORARY_OUTPUT", **more}
    return run("randomforest", INPUT=image or write_raster(stripes()), TRAINING=sites, **settings)


def assert_clean(result):
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)
    assert classes_of(result["OUTPUT"]) == {1: "a", 2: "b", 3: "c"}


def assert_said(result, *parts):
    for part in parts:
        assert part in result["log"]
        assert part in report_text(result["REPORT"])


def test_another_crs():
    settings = {
        "INPUT": scratch_layer(stripe_sites()),
        "TARGET_CRS": "EPSG:4326",
        "OUTPUT": "memory:",
    }
    result = classify(processing.run("native:reprojectlayer", settings)["OUTPUT"])
    assert_clean(result)
    assert "a 3 180 b 3 180 c 3 180" in report_text(result["REPORT"])


def test_selection_filter_and_unsaved_edits():
    layer = scratch_layer([*stripe_sites(), (SPARE, "unwanted")])
    QgsProject.instance().addMapLayer(layer)
    layer.selectByExpression("class != 'unwanted'")
    assert_clean(classify(QgsProcessingFeatureSourceDefinition(layer.id(), True)))
    layer.setSubsetString("class != 'unwanted'")
    assert_clean(classify(layer))
    layer.startEditing()
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt(SPARE))
    feature["class"] = "unsaved"
    layer.addFeature(feature)
    assert classes_of(classify(layer)["OUTPUT"])[4] == "unsaved"


def test_second_layer_of_a_geopackage(tmp_path):
    path = str(tmp_path / "sites.gpkg")
    for name, labels in (("first", "xyz"), ("second", "abc")):
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.layerName = name
        if name == "second":
            options.actionOnExistingFile = (
                QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
            )
        context = QgsProject.instance().transformContext()
        QgsVectorFileWriter.writeAsVectorFormatV3(
            scratch_layer(stripe_sites(labels)), path, context, options
        )
    assert_clean(classify(f"{path}|layername=second"))
    with pytest.raises(QgsProcessingException, match="is also an input"):
        classify(f"{path}|layername=second", OUTPUT=path)


@pytest.mark.parametrize(
    "labels", [("<b>a</b>", "forêt", "落叶松"), ("=1+1", 'a & "b"', "x&amp;y")]
)
def test_text_classes_stay_text(labels):
    result = classify(stripe_sites(labels), MODEL="TEMPORARY_OUTPUT")
    again = run("applymodel", INPUT=write_raster(stripes()), MODEL=result["MODEL"])
    assert tuple(classes_of(again["OUTPUT"]).values()) == labels
    assert all(label in report_text(result["REPORT"]) for label in labels)
    assert "<b>a" not in Path(result["REPORT"]).read_text(encoding="utf-8")


def test_spellings_are_joined():
    labels = ["Forêt", "forêt", "fore\u0302t ", *"mmm", *"ZZZ"]
    result = classify([(wkt, label) for (wkt, _), label in zip(stripe_sites(), labels)])
    assert classes_of(result["OUTPUT"]) == {1: "Forêt", 2: "m", 3: "Z"}
    assert_said(result, "were joined as the class 'Forêt'")


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ((0, 1, 255), "integer"),
        ((0, 311, 70000), "integer"),
        ((-1, 0, 65535), "integer"),
        ((1.0, 2.0, 311.0), "double"),
        (("2", "10", "311.0"), "string"),
    ],
)
def test_numeric_classes_keep_their_values(labels, kind):
    image = stripes()
    image[:, 0, 0] = 0
    result = classify(
        scratch_layer(stripe_sites(labels), [f"class:{kind}"]), write_raster(image, nodata=0)
    )
    values, dataset = np.array(labels, float), gdal.Open(result["OUTPUT"])
    np.testing.assert_array_equal(read(result["OUTPUT"])[1:], values[STRIPES_TRUTH[1:] - 1])
    assert read(result["OUTPUT"])[0, 0] == dataset.GetRasterBand(1).GetNoDataValue()
    assert dataset.GetRasterBand(1).GetNoDataValue() not in values


def test_names_for_codes():
    rows = [(wkt, code, f"kind {code}") for wkt, code in stripe_sites((5, 7, 9))]
    result = classify(scratch_layer(rows, ["class:integer", "title:string"]), NAME_FIELD="title")
    assert classes_of(result["OUTPUT"]) == {5: "kind 5", 7: "kind 7", 9: "kind 9"}


def test_unusable_features_are_counted_and_named():
    image = stripes()
    image[:, 55:, :5] = 0
    useless = [
        (SPARE, None),
        (SPARE, " "),
        (None, "a"),
        (box(0, 200, 5, 205), "gone"),
        (box(56, 0, 59, 4), "b"),
    ]
    result = classify(stripe_sites() + useless, write_raster(image, nodata=0))
    assert classes_of(result["OUTPUT"]) == {1: "a", 2: "b", 3: "c"}
    assert_said(
        result,
        "2 features with no class: id 10, id 11",
        "1 feature with no geometry: id 12 (a)",
        "1 feature on nodata or cut by the mask: id 14 (b)",
        "Class 'gone' has no pixel left: 1 feature off the image",
    )


def test_overlaps_between_classes_are_left_out():
    result = classify([*stripe_sites(), (box(5, 10, 7, 20), "b"), (box(25, 10, 31, 21), "a")])
    assert_clean(result)
    assert_said(result, "20 pixels where different classes overlap")
    assert "a 4 166 b 3 180" in report_text(result["REPORT"])


def test_thin_classes_are_trained_with_a_warning():
    result = classify([*stripe_sites("ab"), (box(5, 70, 9, 75), "c")])
    assert_clean(result)
    assert_said(result, "Class 'c' has only 20 pixels", "Class 'c' has only one polygon")


def test_points_lines_and_invalid_polygons():
    def at(row, column):
        return f"{500005 + 10 * column} {4999995 - 10 * row}"

    points = [(f"POINT({at(r, 30 * s + 9)})", "abc"[s]) for s in range(3) for r in range(0, 60, 3)]
    assert_clean(classify(scratch_layer(points, geometry="Point")))
    lines = [(f"LINESTRING({at(0, 30 * s + 2)},{at(50, 30 * s + 20)})", "abc"[s]) for s in range(3)]
    assert_clean(classify(scratch_layer(lines, geometry="LineString")))
    bow_tie = f"POLYGON(({at(0, 62)},{at(40, 85)},{at(0, 85)},{at(40, 62)},{at(0, 62)}))"
    assert_clean(classify([*stripe_sites("ab"), (bow_tie, "c")]))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (stripe_sites("a"), "two classes are needed.*only 'a'"),
        (
            [*stripe_sites("a"), (box(0, 200, 5, 205), "b")],
            "Class 'b' has no pixel left: 1 feature off the image",
        ),
        ([(box(0, 200, 5, 205), name) for name in "ab"], "there is none.*off the image"),
        ([(box(n, 0, n + 1, 5), f"plot {n}") for n in range(55)], "55 different values.*unique id"),
        ([(SPARE, None)], "empty in every feature"),
        ([], "has no features"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises(QgsProcessingException, match=message):
        classify(rows)


def test_a_missing_field_is_named():
    with pytest.raises(QgsProcessingException, match=r"no field 'kind'. It has: class"):
        classify(stripe_sites(), FIELD="kind")


def test_validation_classes_match_by_name_and_unknown_ones_are_errors():
    result = classify(stripe_sites("bcd"), VALIDATION=scratch_layer(stripe_sites(("B ", "c", "a"))))
    assert result["OVERALL_ACCURACY"] == pytest.approx(2 / 3)
    assert_said(result, "The map lacks a", "were also trained on")
