"""Classifiers, the detector and stand features on dates with clouds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qgis.core import QgsProcessingException
from support import (
    STRIPES_TRUTH,
    box,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    temporary,
    use_small_tiles,
    write_raster,
)
from tables import column

from canopymap.algorithms import registry
from canopymap.algorithms.features.cloudy_dates import dates_of_bands
from canopymap.algorithms.features.gap_filling import GapFilling
from canopymap.algorithms.raster.scene import Scene

DATES = ["2021-04-10", "2021-06-10", "2021-08-10", "2021-10-10"]
# (dates, bands, stripes). Only June separates all three stripes, and October separates none.
LEVELS = np.array(
    [
        [[3, 3, 9], [9, 9, 4]],
        [[3, 9, 6], [4, 6, 12]],
        [[8, 3, 3], [4, 9, 9]],
        [[5, 5, 5], [7, 7, 7]],
    ]
)


def cloudy_series(seed=0, cloud=0.4):
    random = np.random.default_rng(seed)
    values = LEVELS[..., STRIPES_TRUTH - 1] * 100 + random.normal(0, 25, (4, 2, 60, 90))
    clouds = np.kron(random.random((4, 20, 30)) < cloud, np.ones((3, 3), bool))
    return np.where(clouds[:, None], np.nan, values).astype(np.float32), clouds


SERIES, CLOUDS = cloudy_series()
NEVER_CLEAR = CLOUDS.all(axis=0)
SEPARABLE = ~CLOUDS[1] | ~(CLOUDS[0] | CLOUDS[2])


def as_stack(values, dates=DATES):
    names = [f"{band} {date}" for date in dates for band in ("red", "nir")]
    return {"INPUT": write_raster(values.reshape(-1, 60, 90), names=names)}


def as_layers(values, stems=DATES, names=("red", "nir")):
    paths = [write_raster(v, temporary(f"{s}.tif"), names=names) for v, s in zip(values, stems)]
    return {"INPUT": paths[0], "EXTRA": paths[1:]}


def sites():
    return {"TRAINING": scratch_layer(stripe_sites()), "FIELD": "class"}


def assert_mapped(path, never_clear=NEVER_CLEAR, separable=SEPARABLE, accuracy=0.97):
    (found,) = read_valid(path)
    np.testing.assert_array_equal(np.isnan(found), never_clear)
    assert np.mean((found == STRIPES_TRUTH)[separable]) > accuracy


@pytest.mark.parametrize("tool", [method.id for method in registry.CLASSIFIERS.values()])
def test_every_classifier_maps_each_pixel_with_a_clear_date(tool):
    settings = {"svm": {"COST": 10, "GAMMA": 0.3}, "randomforest": {"TREES": 20}}.get(tool, {})
    result = run(tool, **as_stack(SERIES), **sites(), **settings, REPORT=temporary("r.html"))
    assert_mapped(result["OUTPUT"], accuracy=0.7 if tool == "parallelepiped" else 0.95)
    assert "mattered most: 2021-06-10, " in report_text(result["REPORT"])


FORMS = {
    "a stack": as_stack,
    "layers": as_layers,
    "layers with no dates": lambda values: as_layers(values, "abcd"),
    "layers with no names": lambda values: as_layers(values, "abcd", ()),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_default_method_and_its_model(form):
    given = FORMS[form](SERIES)
    result = run("classify", **given, **sites(), MODEL=temporary("m.canopymodel"))
    assert_mapped(result["OUTPUT"])
    use_small_tiles()
    again = run("applymodel", **given, MODEL=result["MODEL"])
    np.testing.assert_array_equal(read(again["OUTPUT"]), read(result["OUTPUT"]))


def test_a_model_of_clear_dates_takes_the_cloudy_dates_of_another_year():
    clear = as_stack(cloudy_series(1, 0)[0], [date.replace("2021", "2019") for date in DATES])
    model = run("classify", **clear, **sites(), OUTPUT=None, MODEL=temporary("m.canopymodel"))
    assert_mapped(run("applymodel", **as_stack(SERIES), MODEL=model["MODEL"])["OUTPUT"])


def test_a_model_refuses_other_dates():
    model = run("minimumdistance", **as_stack(SERIES), **sites(), MODEL=temporary("m.canopymodel"))
    later = ["2022-04-20", "2022-09-01", "2022-10-01", "2022-11-01"]
    with pytest.raises(QgsProcessingException, match=r"2022-09-01 would be .* 2021-06-10"):
        run("applymodel", **as_stack(SERIES, later), MODEL=model["MODEL"])
    with pytest.raises(QgsProcessingException, match=r"as many dates.*seasonal statistics"):
        run("applymodel", **as_stack(SERIES[:3], DATES[:3]), MODEL=model["MODEL"])


def test_a_mask_with_a_band_for_each_date():
    expected = run("classify", **as_stack(SERIES), **sites())["OUTPUT"]
    mask = write_raster((~CLOUDS[::-1]).astype(np.uint8), names=DATES[::-1])
    found = run("classify", **as_stack(np.nan_to_num(SERIES, nan=5000)), **sites(), MASK=mask)
    np.testing.assert_array_equal(read(found["OUTPUT"]), read(expected))


def test_slovenia_as_it_is_delivered(data):
    names = {"INPUT": "ndvi_series.tif", "MASK": "clouds.tif", "TRAINING": "labels.gpkg"}
    given = {key: data / "slovenia" / name for key, name in names.items()}
    result = run("classify", **given, FIELD="class")
    assert "The series has 48 dates" in result["log"]
    assert not np.isnan(read_valid(result["OUTPUT"])).any()
    single = run("classify", INPUT=data / "slovenia/image.tif", TRAINING=given["TRAINING"])
    assert result["OVERALL_ACCURACY"] > single["OVERALL_ACCURACY"]


@pytest.mark.parametrize("form", ["a stack", "layers"])
def test_a_first_date_that_is_all_cloud_is_left_out(form):
    values = SERIES.copy()
    values[0] = np.nan
    result = run("classify", **FORMS[form](values), **sites(), MODEL=temporary("m.canopymodel"))
    assert_mapped(result["OUTPUT"], CLOUDS[1:].all(axis=0), ~CLOUDS[1])
    assert "are left out: 2021-04-10" in result["log"]


def test_the_bands_of_one_date_are_a_single_image():
    result = run("minimumdistance", **as_stack(SERIES), **sites(), BANDS="3, 4")
    assert_mapped(result["OUTPUT"], CLOUDS[1], ~CLOUDS[1])


def test_indices_of_cloudy_dates_and_a_partial_extra_layer():
    heights = np.where(np.arange(60)[:, None] < 40, STRIPES_TRUTH, np.nan).astype(np.float32)
    features = {"FEATURES": ["bands", "indices"], "EXTRA": [write_raster(heights)], "TREES": 20}
    assert_mapped(run("randomforest", **as_stack(SERIES / 2000), **sites(), **features)["OUTPUT"])


@pytest.mark.parametrize("form", ["a stack", "layers"])
def test_the_detector(form):
    given = {**FORMS[form](SERIES), **sites(), "TARGET": "b", "REPORT": temporary("r.html")}
    result = run("detectspecies", **given)
    (found,) = read_valid(result["OUTPUT"])
    np.testing.assert_array_equal(np.isnan(found), NEVER_CLEAR)
    assert np.mean((found == (STRIPES_TRUTH == 2))[SEPARABLE]) > 0.9
    assert "mattered most" in report_text(result["REPORT"])


def test_stands_use_their_clear_pixels_and_estimates_only_where_they_have_none():
    values = SERIES.copy()
    values[0, :, :10, 30:60] = np.nan
    values[1, :, :10, 30:60] = cloudy_series(cloud=0)[0][1, :, :10, 30:60]
    stands = scratch_layer([(box(0, 35, 10, 55), "hidden"), (box(20, 5, 40, 25), "patchy")])
    features = ["bands", "principal components"]
    result = run("standfeatures", **as_stack(values), STANDS=stands, FEATURES=features)
    hidden, patchy = column(result["OUTPUT"], "nir_2021_04_10_mean")
    assert hidden == pytest.approx(900, rel=0.03)
    assert patchy == pytest.approx(np.nanmean(values[0, 1, 20:40, 5:25]), rel=1e-5)
    assert column(result["OUTPUT"], "pixels")[1] == np.sum(~NEVER_CLEAR[20:40, 5:25])
    assert "1 stand had no clear pixel on some dates" in result["log"]


def layer(stem, *names, count=1, dtype=np.float32):
    values = np.random.default_rng(0).uniform(1, 99, (len(names) or count, 4, 4)).astype(dtype)
    return write_raster(values, temporary(f"{stem}.tif"), names=names)


SCENES = [
    (True, lambda: [layer("ndvi_20210601"), layer("ndvi_20210701")]),
    (True, lambda: [layer("ndvi_june"), layer("ndvi_july")]),
    (True, lambda: [layer("a", "red_2020", "nir_2020", "red_2021", "nir_2021")]),
    (True, lambda: [layer("a", "x: B3", "x: B4", "y: B3", "y: B4")]),
    (True, lambda: [layer("a", "03-04-2021", "05-06-2021")]),
    (False, lambda: [layer("ortho_20210601", count=3), layer("chm_20190101")]),
    (False, lambda: [layer("pan_20210601"), layer("chm_20190101")]),
    (False, lambda: [layer("image"), layer("image")]),
    (False, lambda: [layer("a", count=3, dtype=np.uint8), layer("b", count=3)]),
    (False, lambda: [layer("a", "1990 nm", "2000 nm", "2010 nm")]),
    (False, lambda: [layer("a", "1990", "2100", "2210")]),
    (False, lambda: [layer("a", "band_1", "band_2", "PC1", "PC2")]),
    (False, lambda: [layer("a", "red 2021-06-01", "nir 2021-06-01", "height 2019-01-01")]),
]


@pytest.mark.parametrize(("is_series", "layers"), SCENES)
def test_what_counts_as_a_series(is_series, layers):
    image, *extra = layers()
    scene = Scene(image, extra)
    assert list(dates_of_bands(scene, scene.bands)) == (list(scene.bands) if is_series else [])


@given(st.integers(2, 9), st.floats(0, 0.9), st.sampled_from([1e-3, 1, 1e6]), st.integers(0, 99))
def test_filling_keeps_clear_values_and_does_not_depend_on_neighbours(count, cloud, unit, seed):
    random, names = np.random.default_rng(seed), list("abcdefghi"[:count])
    values = (unit * random.normal(size=(count, 600))).astype(np.float32)
    values[:, 1:][random.random((count, 599)) < cloud] = np.nan
    filling = GapFilling.fit(names, values, names)

    def filled(wanted, pixels):
        return filling.read(lambda own: values[[*map(names.index, own)]][:, pixels], wanted)

    found, clear = filled(names, np.arange(600)), ~np.isnan(values)
    np.testing.assert_array_equal(found[clear], values[clear])
    np.testing.assert_array_equal(np.isfinite(found).all(axis=0), clear.any(axis=0))
    some = random.permutation(600)[:37]
    np.testing.assert_array_equal(filled(names[-1:], some), found[-1:, some])
