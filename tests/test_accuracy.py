"""The accuracy, classareas and stratifiedsample tools."""

import json
from collections import Counter

import numpy as np
import processing
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsDistanceArea,
    QgsGeometry,
    QgsProcessingException,
)
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from support import (
    STRIPES_TRUTH,
    box,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)
from tables import column, point, records

from canopymap.algorithms.assessment.stratified import adjust
from canopymap.algorithms.options import ALLOCATIONS
from canopymap.algorithms.samples.draw import allocate
from canopymap.algorithms.samples.sites import site_fields

TRUTH = STRIPES_TRUTH.astype(np.uint8)


def named_map(values, names, **options):
    path = write_raster(values, **options)
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetCategoryNames(names)
    return path


def noisy(seed=0, share=0.2):
    random = np.random.default_rng(seed)
    return np.where(
        random.random(TRUTH.shape) < share, random.integers(1, 4, TRUTH.shape), TRUTH
    ).astype(np.uint8)


def pixels_of(result, size=10):
    places = [record["shape"].asPoint() for record in records(result)]
    return tuple(
        np.array([[(5000000 - p.y()) // size, (p.x() - 500000) // size] for p in places], int).T
    )


def label(layer, values):
    index = layer.fields().lookupField("reference")
    changes = {f.id(): {index: v and str(v)} for f, v in zip(layer.getFeatures(), values)}
    assert layer.dataProvider().changeAttributeValues(changes)


def test_olofssons_worked_example(data):
    paper = json.loads((data / "expected/olofsson2014.json").read_text())
    names, sizes = paper["classes"], np.array(paper["mapped_pixels"])
    transform = (500000, 30, 0, 5000000, 0, -30)
    values = np.repeat(np.arange(1, 5, dtype=np.uint8), sizes).reshape(-1, 2500)
    rows = [
        (point((sizes[:mapped].sum() // 2500) + real, place, transform), names[real])
        for (mapped, real), count in np.ndenumerate(paper["counts_rows_map_cols_reference"])
        for place in range(count)
    ]
    result = run(
        "accuracy",
        INPUT=named_map(values, ["", *names], transform=transform),
        VALIDATION=scratch_layer(rows, geometry="Point"),
        FIELD="class",
        STRATIFIED=True,
        REPORT=temporary("a.html"),
    )
    table = result["OUTPUT"]
    assert [[row[name] for name in names] for row in records(table)] == paper[
        "counts_rows_map_cols_reference"
    ]
    assert column(table, "adjusted_ha") == pytest.approx(paper["area_ha"], abs=0.5)
    assert column(table, "adjusted_ci95_ha") == pytest.approx(paper["area_ci95_ha"], abs=0.6)
    assert column(table, "users_accuracy") == pytest.approx(paper["users"], abs=0.005)
    assert column(table, "producers_accuracy") == pytest.approx(paper["producers"], abs=0.005)
    assert result["OVERALL_ACCURACY"] == pytest.approx(paper["overall"], abs=0.005)
    assert "Deforestation 18,000 21,158 ± 6,158" in report_text(result["REPORT"])
    assert "94.7 % overall accuracy ± 1.8" in report_text(result["REPORT"])


def test_intervals_cover_the_truth_when_the_strata_are_not_the_classes():
    random = np.random.default_rng(0)
    stratum = np.repeat([0, 1, 2], [14000, 5000, 1000])
    truth = (random.random(stratum.size) < np.array([0.2, 0.5, 0.9])[stratum]).astype(int)
    mapped = np.where(random.random(stratum.size) < 0.25, 1 - truth, truth)
    mapped[random.random(stratum.size) < 0.3 * (stratum == 0)] = -1
    on = mapped >= 0
    real = [
        truth[on].mean(),
        np.mean((mapped == truth)[on]),
        truth[mapped == 1].mean(),
        mapped[on & (truth == 1)].mean(),
    ]
    members, covered = [np.flatnonzero(stratum == h) for h in range(3)], []
    for _ in range(600):
        drawn = np.concatenate([random.choice(each, 150) for each in members])
        found = adjust(
            "ab", mapped[drawn], truth[drawn], stratum[drawn], np.bincount(stratum) * 1.0
        )
        figures = found.areas[1], found.overall, found.users[1], found.producers[1]
        covered.append([abs(value - r) <= reach for (value, reach), r in zip(figures, real)])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("kind", ["raster", "finer raster", "polygons"])
def test_the_matrix_is_scikit_learns(kind):
    use_small_tiles()
    mapped = noisy()
    mapped[:4] = 0
    reference = {
        "raster": {"REFERENCE": write_raster(TRUTH)},
        "finer raster": {
            "REFERENCE": write_raster(
                TRUTH.repeat(3, 0).repeat(3, 1), transform=(500000, 10 / 3, 0, 5000000, 0, -10 / 3)
            )
        },
        "polygons": {
            "VALIDATION": scratch_layer(
                [(box(0, 30 * n, 60, 30 * n + 30), n + 1) for n in range(3)], ["class:integer"]
            ),
            "FIELD": "class",
        },
    }[kind]
    result = run(
        "accuracy",
        INPUT=write_raster(mapped, nodata=0),
        OUTPUT=temporary("a.csv"),
        REPORT=temporary("a.html"),
        **reference,
    )
    pair = mapped[4:].ravel(), TRUTH[4:].ravel()
    assert [
        [row[f"ref_{n}"] for n in "123"] for row in records(result["OUTPUT"])
    ] == confusion_matrix(*pair).tolist()
    assert result["KAPPA"] == pytest.approx(cohen_kappa_score(*pair))
    assert "360 pixels on" in report_text(result["REPORT"])


def test_names_match_in_any_order_with_missing_and_unclassified_classes():
    mapped = np.array([3, 1, 0], np.uint8)[TRUTH - 1]
    mapped[:20, :30] = 2
    path = named_map(mapped, ["Unclassified", "<b>a</b>", "Forêt", "forêt"])
    sites = scratch_layer(stripe_sites(["FORÊT ", "<b>a</b>", "落叶松"]))
    result = run(
        "accuracy", INPUT=path, VALIDATION=sites, FIELD="class", REPORT=temporary("a.html")
    )
    assert result["OVERALL_ACCURACY"] == pytest.approx(2 / 3)
    assert records(result["OUTPUT"])[-1]["map_class"] == "Unclassified"
    assert column(result["OUTPUT"], "落叶松")[-1] == 180
    assert "<b>a</b>" in report_text(result["REPORT"])
    assert "The map lacks 落叶松" in result["log"]


def test_polygons_get_no_area_intervals():
    sites = scratch_layer(stripe_sites("123"))
    result = run(
        "accuracy", INPUT=write_raster(noisy()), VALIDATION=sites, FIELD="class", STRATIFIED=True
    )
    assert "adjusted_ha" not in records(result["OUTPUT"])[0]
    assert "not a stratified random sample" in result["log"]


def test_a_reference_is_needed():
    with pytest.raises(QgsProcessingException, match="either reference sites or"):
        run("accuracy", INPUT=write_raster(TRUTH))


def test_our_sample_is_weighted_even_after_a_merge_and_with_points_unlabelled():
    drawn_on = (
        np.where(np.arange(90) < 80, 1, np.where(np.arange(90) < 85, 2, 3))
        .astype(np.uint8)[None]
        .repeat(60, 0)
    )
    points = run("stratifiedsample", INPUT=write_raster(drawn_on), COUNT=90, ALLOCATION="equal")[
        "OUTPUT"
    ]
    truth = np.array([0, 1, 2, 1])[drawn_on][pixels_of(points)].tolist()
    label(points, [None] * 10 + truth[10:])
    merged = write_raster(np.minimum(drawn_on, 2))
    result = run("accuracy", INPUT=merged, VALIDATION=points, FIELD="reference")
    assert result["OVERALL_ACCURACY"] == pytest.approx(85 / 90)
    assert column(result["OUTPUT"], "adjusted_ha") == pytest.approx([51, 3])
    on_class = run("accuracy", INPUT=merged, VALIDATION=points, FIELD="class")
    assert on_class["OVERALL_ACCURACY"] == result["OVERALL_ACCURACY"]


def test_sample_points_carry_their_pixels_class_and_weight():
    values = (
        np.random.default_rng(0)
        .choice([0, 5, 311, 70000], (300, 1100), p=[0.1, 0.8, 0.099, 0.001])
        .astype(np.int32)
    )
    path = write_raster(values, nodata=0)
    points = run("stratifiedsample", INPUT=path)["OUTPUT"]
    rows, columns = pixels_of(points)
    assert column(points, "class") == values[rows, columns].tolist()
    assert Counter(column(points, "class")) == {5: 400, 311: 50, 70000: 50}
    assert len(set(column(points, "group"))) == 500
    assert sum(column(points, "weight")) == pytest.approx(np.count_nonzero(values))
    assert (rows.mean(), columns.mean()) == pytest.approx((150, 550), rel=0.1)
    use_small_tiles()
    assert column(run("stratifiedsample", INPUT=path)["OUTPUT"], "group") == column(points, "group")
    assert column(run("stratifiedsample", INPUT=path, SEED=1)["OUTPUT"], "group") != column(
        points, "group"
    )


def test_points_in_one_coarse_cell_share_a_group():
    coarse = write_raster(TRUTH[::15, ::15], transform=(500000, 150, 0, 5000000, 0, -150))
    points = run("stratifiedsample", INPUT=coarse, IMAGE=write_raster(noisy()), SHARE=0.1)["OUTPUT"]
    rows, columns = pixels_of(points)
    assert rows.size == 540
    assert column(points, "class") == TRUTH[rows, columns].tolist()
    assert column(points, "group") == (rows // 15 * 6 + columns // 15 + 1).tolist()


@given(
    st.lists(st.integers(0, 10**9) | st.integers(0, 60), min_size=1, max_size=12).filter(any),
    st.integers(12, 3000),
    st.sampled_from(ALLOCATIONS),
)
def test_allocations_add_up_and_miss_no_class(sizes, count, allocation):
    sizes = np.array(sizes)
    quotas = allocate(sizes, count, allocation)
    assert quotas.sum() == min(count, sizes.sum())
    assert (quotas <= sizes).all()
    assert ((quotas > 0) == (sizes > 0)).all()
    if allocation == "equal" and (quotas < sizes).any():
        assert quotas.max() - quotas[quotas < sizes].min() <= 1


def test_areas_by_class_and_by_overlapping_zones():
    mapped = noisy()
    path = write_raster(mapped)
    assert column(run("classareas", INPUT=path)["OUTPUT"], "hectares") == pytest.approx(
        np.bincount(mapped.ravel())[1:] / 100
    )
    zones = [
        (box(0, 0, 20, 50), "01"),
        (box(10, 0, 30, 50), "01"),
        (box(5, 20, 60, 200), "1"),
        (box(500, 0, 510, 9), "far"),
    ]
    moved = processing.run(
        "native:reprojectlayer",
        {"INPUT": scratch_layer(zones), "TARGET_CRS": "EPSG:4326", "OUTPUT": "memory:"},
    )
    result = run("classareas", INPUT=path, ZONES=moved["OUTPUT"], FIELD="class")
    parts = {"01": mapped[:30, :50], "1": mapped[5:, 20:]}
    expected = [
        (zone, v, int((part == v).sum())) for zone, part in parts.items() for v in (1, 2, 3)
    ]
    assert [(r["zone"], r["value"], r["pixels"]) for r in records(result["OUTPUT"])] == expected
    assert sum(column(result["OUTPUT"], "percent")) == pytest.approx(200)
    assert "1 zone with no geometry, off the map or on nodata: far" in result["log"]


def test_areas_in_degrees_and_without_a_crs():
    transform = (10, 0.001, 0, 60, 0, -0.001)
    path = write_raster(TRUTH, transform=transform, crs="EPSG:4326")
    measure = QgsDistanceArea()
    measure.setSourceCrs(QgsCoordinateReferenceSystem("EPSG:4326"), QgsCoordinateTransformContext())
    measure.setEllipsoid("WGS84")
    stripe = box(0, 0, 60, 30, transform)
    hectares = measure.measureArea(QgsGeometry.fromWkt(stripe)) / 1e4
    for zones in ({}, {"ZONES": scratch_layer([(stripe, "a")], crs="EPSG:4326")}):
        assert column(run("classareas", INPUT=path, **zones)["OUTPUT"], "hectares")[
            0
        ] == pytest.approx(hectares, rel=1e-4)
    (first, *_) = records(
        run("classareas", INPUT=write_raster(TRUTH, transform=None, crs=None))["OUTPUT"]
    )
    assert (first["pixels"], first["hectares"]) == (1800, None)


def test_a_classifier_weights_a_stratified_validation_layer():
    """The first stripe is mapped wrongly. It is a third of the area, but has a tenth of the points."""
    strata = ((1, "b", 3, 1 / 3), (2, "b", 12, 1 / 3), (3, "c", 15, 1 / 3))
    rows = [
        (f"POINT({500000 + 300 * stratum - 145} {4999995 - 20 * n})", label, stratum, share)
        for stratum, label, count, share in strata
        for n in range(count)
    ]
    fields = "class:string", "stratum:int", "area_share:double"
    points = scratch_layer(rows, fields, "Point")
    sites = {"VALIDATION": points, "FIELD": "class"}
    image, training = write_raster(stripes()), scratch_layer(stripe_sites())
    mapped = run("minimumdistance", INPUT=image, TRAINING=training, **sites)
    assessed = run("accuracy", INPUT=mapped["OUTPUT"], **sites)
    assert mapped["OVERALL_ACCURACY"] == pytest.approx(2 / 3)
    assert mapped["KAPPA"] == pytest.approx(assessed["KAPPA"])
    added = [*rows, ("POINT(500005 4999505)", "a", None, None)]
    sites["VALIDATION"] = scratch_layer(added, fields, "Point")
    plain = run("minimumdistance", INPUT=image, TRAINING=training, **sites)
    assert plain["OVERALL_ACCURACY"] == pytest.approx(28 / 31)
    assert "not weighted by the areas" in plain["log"]


@pytest.mark.parametrize("field", ["class", "stratum"])
def test_sampled_points_keep_their_group_whichever_field_is_the_class(field):
    found = ["class", "name", "stratum", "weight", "area_share", "group"]
    assert site_fields([field, "", ""], found, "points")[2:4] == ["group", "stratum"]
