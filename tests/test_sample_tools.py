"""The signatures, growsamples and splitsamples tools."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qgis.core import QgsGeometry, QgsProcessingException
from support import (
    box,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)
from tables import column, point, records

from canopymap.algorithms.assessment.suspects import _left_out_likelihoods
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.samples.grow import RegionGrower


def examine(image, rows, **more):
    outputs = dict.fromkeys(("SEPARABILITY", "SUSPECTS"), "TEMPORARY_OUTPUT")
    sites = scratch_layer(rows) if isinstance(rows, list) else rows
    return run(
        "signatures",
        INPUT=write_raster(image),
        TRAINING=sites,
        FIELD="class",
        REPORT=temporary("a.html"),
        **outputs,
        **more,
    )


def two_rows(first, second):
    image = np.array([first, second], np.float32).reshape(2, -1, np.shape(first)[-1]).swapaxes(0, 1)
    return examine(image, [(box(n, 0, n + 1, image.shape[2]), "ab"[n]) for n in range(2)])


def measures(result):
    (pair,) = records(result["SEPARABILITY"])
    return pair["transformed_divergence"], pair["jeffries_matusita"]


def test_separability_in_one_band_by_hand():
    # Means 2 and 6, variances 1 and 4: D = (1-4)(1/4-1)/2 + 16(1+1/4)/2, B = 16/2.5/8 + ln(2.5/2)/2.
    result = two_rows([1, 2, 3], [4, 6, 8])
    expected = 2 * (1 - math.exp(-11.125 / 8)), 2 * (1 - math.exp(-0.8 - math.log(1.25) / 2))
    assert measures(result) == pytest.approx(expected)
    figures = [
        [r[name] for name in ("pixels", "mean", "std", "min", "max")]
        for r in records(result["OUTPUT"])
    ]
    assert figures == [[3, 2, 1, 1, 3], [3, 6, 2, 4, 8]]
    text = report_text(result["REPORT"])
    assert "will be confused: ‘a’ with ‘b’ (1.20)" in text
    assert "Too few pixels: ‘a’ (3), ‘b’ (3)" in text


@pytest.mark.parametrize("spoilt", [False, True], ids=["plain", "constant and duplicate bands"])
def test_separability_in_two_bands_by_hand(spoilt):
    # Covariances I and [[2, 1], [1, 1]], and a step of (1, 2): D = 1 + 5, B = 5/8/1.25 + ln(1.25)/2.
    x, y = np.array([1, 1, -1, -1, 0]), np.array([1, -1, 1, -1, 0])
    bands = [[x, y], [x + y + 1, y + 2]]
    result = two_rows(*([*own, own[0] * 2, x * 0 + 7] if spoilt else own for own in bands))
    expected = 2 * (1 - math.exp(-6 / 8)), 2 * (1 - math.exp(-0.5 - math.log(1.25) / 2))
    assert measures(result) == pytest.approx(expected)


@pytest.mark.parametrize("bands", [1, 3, 40])
def test_one_pixel_classes_and_flat_images_give_a_report(bands):
    for image in (np.random.default_rng(0).random((bands, 4, 4)), np.ones((bands, 4, 4))):
        result = examine(image, [(box(0, 0, 1, 1), "a"), (box(1, 0, 2, 3), "b")])
        assert all(0 <= measure <= 2 for measure in measures(result))


def test_a_mislabelled_polygon_is_named_and_clean_ones_are_not():
    rows = stripe_sites(["forêt", "<b>a</b>", "落叶松"])
    assert "No site looks mislabelled" in examine(stripes(), rows)["log"]
    result = examine(stripes(), [*rows, (box(52, 65, 58, 75), "forêt")], FEATURES=["bands", "GLCM"])
    first = records(result["SUSPECTS"])[0]
    assert (first["site_id"], first["labelled"], first["more_like"]) == (10, "forêt", "落叶松")
    assert "Feature id 10 looks mislabelled" in report_text(result["REPORT"])
    assert "<b>a</b>" in report_text(result["REPORT"])


def test_mix_ups_on_held_out_sites_and_lost_classes_are_told():
    image = stripes()
    rows = [
        (box(top, left, top + 6, left + 9), "ab"[(left > 30) != (top == 45)])
        for top in (5, 25, 45)
        for left in (5, 35)
    ]
    rows.append((box(99, 0, 100, 1), "far"))
    log = examine(image, rows)["log"]
    assert "% of ‘a’ as ‘b’" in log
    assert "No usable pixel: ‘far’" in log
    assert "small random forest" not in examine(image, stripe_sites())["log"]


def test_a_mislabelled_point_is_named():
    rows = [(point(row, 30 * n + 9), "abc"[n]) for n in range(3) for row in range(0, 60, 2)]
    result = examine(stripes(), scratch_layer([*rows, (point(3, 40), "a")], geometry="Point"))
    assert column(result["SUSPECTS"], "site_id") == [91]


def test_leaving_a_site_out_equals_fitting_without_it():
    from scipy.stats import multivariate_t

    random = np.random.default_rng(0)
    traits, classes, sizes = (
        random.normal(size=(3, 12)),
        np.arange(12) % 3,
        random.integers(1, 99, 12),
    )
    found, weights, expected = (
        _left_out_likelihoods(traits, classes, sizes),
        sizes / (sizes + 10),
        [],
    )
    for site in range(12):
        rest = weights * (np.arange(12) != site)
        means = np.array([np.average(traits, 1, rest * (classes == c)) for c in range(3)])
        residuals = traits - means[classes].T
        between = (residuals * rest) @ residuals.T / (
            rest.sum() - 3 * weights.mean()
        ) + 0.02 * np.eye(3)
        for c in range(3):
            shape = between * (1 + 1 / rest[classes == c].sum()) + 3 / sizes[site] * np.eye(3)
            expected.append(multivariate_t(means[c], shape, df=4).logpdf(traits[:, site]))
    assert np.ptp(found.ravel() - expected) < 1e-9


def grow(rows, image=None, fields=("class:string",), geometry="Point", crs="EPSG:32631", **more):
    sites = scratch_layer(rows, fields, geometry, crs)
    return run(
        "growsamples", INPUT=image or write_raster(stripes()), TRAINING=sites, FIELD="class", **more
    )


def test_a_point_fills_its_own_stripe_and_no_more():
    image = stripes().astype(np.float32)
    image[0, 40] = np.nan
    rows = [(point(5, 31), "b", 7), (point(40, 5), "a", 8), (point(-9, 5), "a", 9)]
    result = grow(rows, write_raster(image), ["class:string", "plot:integer"], MAX_PIXELS=5000)
    (sample,) = records(result["OUTPUT"])
    assert sample["shape"].isGeosEqual(QgsGeometry.fromWkt(box(0, 30, 40, 60)))
    assert (sample["class"], sample["plot"], sample["pixels"]) == ("b", 7, 1200)
    assert "off the image: id 3" in result["log"]
    assert "on nodata or masked: id 2" in result["log"]


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32631", (500000, 10, 0, 5000000, 0, -10)),
        ("EPSG:4326", (3, 0.0001792, 0, 60, 0, -0.00008976)),
        ("EPSG:2264", (2e6, 32.808, 0, 7e5, 0, -32.808)),
    ],
)
def test_a_plots_radius_is_in_metres(crs, transform):
    image = write_raster(stripes(), transform=transform, crs=crs)
    result = grow([(point(30, 45, transform), "b")], image, crs=crs, RADIUS=32.5, TOLERANCE=0)
    assert column(result["OUTPUT"], "pixels") == [37]


def test_classes_never_overlap_and_neighbours_share_a_group():
    rows = [(point(10, 10), "a"), (point(10, 16), "a"), (point(45, 10), "a"), (point(45, 16), "b")]
    found = records(grow(rows)["OUTPUT"])
    assert [each["group"] for each in found] == [1, 1, 2, 3]
    assert [each["pixels"] for each in found[:2]] == [100, 100]
    assert found[2]["shape"].intersection(found[3]["shape"]).area() == 0
    assert all(
        each["shape"].contains(QgsGeometry.fromWkt(row[0])) for each, row in zip(found, rows)
    )


def test_plots_and_multipoints_grow():
    assert column(grow([(box(20, 10, 26, 20), "a")], geometry="Polygon")["OUTPUT"], "pixels") == [
        240
    ]
    several = f"MULTIPOINT({point(5, 5)[5:]},{point(50, 80)[5:]})"
    assert column(grow([(several, "a")], geometry="MultiPoint")["OUTPUT"], "group") == [1, 1]


@settings(max_examples=15)
@given(st.integers(0, 29), st.integers(0, 29), st.floats(0, 2), st.integers(1, 300))
def test_a_grown_patch_is_connected_and_ignores_the_bands_scaling(row, across, tolerance, most):
    from scipy.ndimage import label

    image = np.random.default_rng(most).integers(0, 255, (2, 30, 30)).astype(np.float32)
    scaled = np.array([image[0] / 1024, image[1] * 64, image[0] * 0])
    grown, again = (
        RegionGrower(Scene(write_raster(v))).grow([row], [across], tolerance, most)
        for v in (image, scaled)
    )
    inside = np.zeros((30, 30), bool)
    inside[grown] = True
    assert inside[row, across]
    assert inside.sum() <= most
    assert label(inside)[1] == 1
    assert np.array_equal(grown, again)


def split(rows, fields=("class:string",), geometry="Polygon", **more):
    result = run(
        "splitsamples", TRAINING=scratch_layer(rows, fields, geometry), FIELD="class", **more
    )
    return result["OUTPUT"], result["VALIDATION"], result["log"]


@settings(max_examples=15)
@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=5), st.floats(0.05, 0.95), st.integers(0, 99)
)
def test_every_class_is_on_both_sides_where_it_can_be(counts, share, seed):
    rows = [
        (box(9 * c, 9 * n, 9 * c + 2, 9 * n + 2), f"c{c}", 99 * c + n)
        for c, count in enumerate(counts)
        for n in range(count)
    ]
    training, validation, log = split(rows, ["class:string", "n:integer"], SHARE=share, SEED=seed)
    assert sorted(column(training, "n") + column(validation, "n")) == [row[2] for row in rows]
    held = Counter(column(validation, "class"))
    for c, count in enumerate(counts):
        assert held[f"c{c}"] == min(max(math.floor(share * count + 0.5), 1), count - 1)
    assert ("Too few separate sites" in log) == (1 in counts)


@pytest.mark.parametrize("seed", range(4))
def test_groups_overlaps_and_repeated_points_stay_together(seed):
    fields = ["class:string", "group:integer", "pair:integer"]
    grouped = [
        (box(3 * n, 9 * k, 3 * n + 2, 9 * k + 2), "ab"[k], n, n) for n in range(8) for k in range(2)
    ]
    overlapping = [
        (box(3 * n, k, 3 * n + 2, k + 2), "a", None, n) for n in range(8) for k in range(2)
    ]
    points = [(point(n // 10, n % 10), "a", None, n) for n in range(70) for _ in range(3)]
    for rows, geometry in ((grouped, "Polygon"), (overlapping, "Polygon"), (points, "Point")):
        training, validation, _ = split(rows, fields, geometry, SEED=seed, GROUP="group")
        assert not set(column(training, "pair")) & set(column(validation, "pair"))
        assert validation.featureCount() / len(rows) == pytest.approx(0.3, abs=0.08)


def test_a_percentage_is_not_taken_for_a_share():
    with pytest.raises(QgsProcessingException, match="give a fraction"):
        split(stripe_sites(), SHARE=30)


@pytest.mark.parametrize("field", ["class", "group"])
def test_a_users_own_field_called_group_groups_nothing_and_is_kept(field):
    rows = [(wkt, label, label) for wkt, label in stripe_sites()]
    sites = {"TRAINING": scratch_layer(rows, ("class:string", "group:string")), "FIELD": field}
    split = run("splitsamples", **sites, VALIDATION="TEMPORARY_OUTPUT")
    assert sorted(column(split["VALIDATION"], "class")) == ["a", "b", "c"]
    grown = run("growsamples", INPUT=write_raster(stripes()), **sites, TOLERANCE=0)["OUTPUT"]
    assert column(grown, "old_group" if field == "class" else "group") == [*"aaabbbccc"]
    assert len(set(column(grown, "group" if field == "class" else "group (2)"))) == 9
