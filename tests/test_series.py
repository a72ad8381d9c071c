"""Composites, regular series and seasons, against numpy and against curves with known answers."""

import datetime
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    STRIPES_TRUTH,
    band_names,
    read,
    read_valid,
    run,
    scratch_layer,
    stripe_sites,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.series import composite
from canopymap.algorithms.series.interpolation import interpolate

DATES = ["2021-03-05", "2021-03-15", "2021-04-04", "2021-04-14", "2021-04-24"]
RANDOM = np.random.default_rng(0)
CLEAR = RANDOM.uniform(0.05, 0.5, (5, 2, 50, 70)).astype(np.float32)
CLOUDS = RANDOM.random((5, 50, 70)) < 0.45
CLOUDY = np.where(CLOUDS[:, None], np.float32("nan"), CLEAR)
TEMPORARY = "TEMPORARY_OUTPUT"


def quietly(statistic, values):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return statistic(values, axis=0)


MEDIAN = quietly(np.nanmedian, CLOUDY)


def files(values, stems=DATES, names=("red", "nir")):
    return [write_raster(v, temporary(f"{s}.tif"), names=names) for v, s in zip(values, stems)]


def stack(values, names, file="stack.tif", **more):
    return write_raster(
        values.reshape(-1, *values.shape[-2:]), temporary(file), names=names, **more
    )


def assert_close(path, expected):
    found = read_valid(path)
    np.testing.assert_allclose(found, np.reshape(expected, found.shape), 1e-5, 1e-6)


@given(st.integers(1, 70), st.floats(0, 1), st.integers(0, 99))
def test_the_median_equals_numpy(dates, cloud, seed):
    random = np.random.default_rng(seed)
    values = random.integers(-9, 9, (dates, 2, 300)).astype(np.float32)
    values[random.random(values.shape) < cloud] = np.nan
    found = np.empty((2, 300), np.float32)
    composite._median(values, composite._sorting_network(dates), found)
    np.testing.assert_array_equal(found, quietly(np.nanmedian, values))


@given(st.lists(st.integers(0, 60), min_size=1, max_size=12), st.integers(0, 99))
def test_interpolation_equals_numpy(days, seed):
    random, days, wanted = np.random.default_rng(seed), np.sort(days), np.arange(-3, 66, 3)
    values = random.normal(size=(days.size, 270)).astype(np.float32)
    values[random.random(values.shape) < 0.5] = np.nan
    found = interpolate(values, days, wanted)
    for pixel in (0, 1, 255, 256, 269):
        own = values[:, pixel]
        clear = np.unique(days[~np.isnan(own)])
        means = [np.nanmean(own[days == day]) for day in clear]
        expected = np.interp(wanted, clear, means) if means else np.nan
        np.testing.assert_allclose(found[:, pixel], expected, atol=1e-5)


def chosen_date(merit):
    best = np.where(CLOUDS, -9, merit).argmax(axis=0)
    return np.take_along_axis(CLOUDY, best[None, None], axis=0)[0]


METHODS = {
    "median": MEDIAN,
    "mean": quietly(np.nanmean, CLOUDY),
    "minimum": quietly(np.nanmin, CLOUDY),
    "maximum": quietly(np.nanmax, CLOUDY),
    "greenest": chosen_date(CLEAR[:, 1] / CLEAR[:, 0]),
    "latest": chosen_date(np.arange(5)[:, None, None]),
}


@pytest.mark.parametrize("method", METHODS)
def test_each_method(method):
    use_small_tiles()
    result = run("composite", LAYERS=files(CLOUDY)[::-1], METHOD=method, COUNT=TEMPORARY)
    assert_close(result["OUTPUT"], METHODS[method])
    np.testing.assert_array_equal(read(result["COUNT"]), (~CLOUDS).sum(axis=0))
    assert [(b.label, b.date) for b in Raster(result["OUTPUT"]).bands] == [
        ("red", "2021-03-30"),
        ("nir", "2021-03-30"),
    ]
    assert f"{CLOUDS.all(axis=0).sum()} pixels" in result["log"]


def as_masks(clear, cloud, stems, dtype=np.uint8):
    return files(np.where(CLOUDS, cloud, clear).astype(dtype), stems, ())


def with_scl():
    codes = np.where(CLOUDS, 9, 4)[:, None].astype(np.float32)
    return files(np.concatenate([CLEAR, codes], axis=1), names=("red", "nir", "SCL"))


NAMES = [f"{band}_{date}" for date in DATES for band in ("red", "nir")]
AMERICAN = [f"{date[5:]}-2021" for date in DATES]
FORMS = {
    "a dated stack": lambda: {"LAYERS": [stack(CLOUDY, NAMES)]},
    "a stack from the tool": lambda: {"LAYERS": [run("stack", LAYERS=files(CLOUDY))["OUTPUT"]]},
    "a stack for each band": lambda: {
        "LAYERS": [stack(CLOUDY[:, n], NAMES[n::2], f"{n}.tif") for n in (0, 1)]
    },
    "a file for each band": lambda: {"LAYERS": files(CLOUDY.reshape(10, 50, 70), NAMES, ())},
    "bands in another order": lambda: {
        "LAYERS": files(CLOUDY[:4]) + files(CLOUDY[4:, ::-1], DATES[4:], ("NIR", "Red"))
    },
    "month first": lambda: {"LAYERS": files(CLOUDY, AMERICAN)},
    "typed for layers": lambda: {"LAYERS": files(CLOUDY, "abcde", ()), "DATES": DATES},
    "typed for a stack": lambda: {"LAYERS": [stack(CLOUDY, ())], "DATES": " ".join(DATES)},
    "typed for a stack by band": lambda: {
        "LAYERS": [stack(CLOUDY.swapaxes(0, 1), ["red"] * 5 + ["nir"] * 5)],
        "DATES": DATES,
    },
    "masks in order": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(1, 0, "abcde")},
    "masks by date": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(255, 0, DATES)[::-1]},
    "a stack of masks": lambda: {
        "LAYERS": [stack(CLEAR, NAMES)],
        "MASKS": [stack(CLOUDS.astype(np.uint8), ())],
        "MASK_VALUES": "0 is clear",
    },
    "SCL": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(4, 8, [f"SCL_{d}" for d in DATES])},
    "QA": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(21824, 22280, "abcde", np.uint16)},
    "SCL among the bands": lambda: {"LAYERS": with_scl()},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_series_gives_the_same_result(form):
    given = FORMS[form]()
    assert_close(run("composite", **given)["OUTPUT"], MEDIAN)
    output = run("timeseries", **given)["OUTPUT"]
    days, wanted = np.array([0, 10, 30, 40, 50]), np.arange(0, 51, 10)
    assert_close(output, interpolate(CLOUDY.reshape(5, -1), days, wanted))
    assert [b.date for b in Raster(output).bands][::2] == [*DATES[:2], "2021-03-25", *DATES[2:]]


@pytest.mark.parametrize("size", [20, 5])
def test_masks_on_another_grid(size):
    use_small_tiles()
    coarse = CLOUDS[:, ::2, ::2]
    hidden = np.kron(coarse, np.ones((2, 2), bool))
    codes = np.kron(np.where(coarse, 9, 4), np.ones((20 // size,) * 2)).astype(np.uint8)
    masks = [stack(codes, DATES, "SCL.tif", transform=(500000, size, 0, 5000000, 0, -size))]
    expected = quietly(np.nanmedian, np.where(hidden[:, None], np.nan, CLEAR))
    assert_close(run("composite", LAYERS=files(CLEAR), MASKS=masks)["OUTPUT"], expected)


@pytest.mark.parametrize(
    ("name", "fill", "clear", "cloud"), [("SCL", 0, 4, 9), ("QA_PIXEL", 1, 21824, 22280)]
)
def test_the_clouds_of_a_date_at_the_edge_of_a_swath_are_masked(name, fill, clear, cloud):
    codes = np.full((2, 300, 300), clear, np.uint16)
    codes[1], codes[1, :, :20] = fill, cloud
    layers = files(np.array([np.full((2, 300, 300), v, "f4") for v in (0.1, 0.9)]))
    masks = files(codes, [f"{name}_{date}" for date in DATES], ())
    assert_close(run("composite", LAYERS=layers, MASKS=masks)["OUTPUT"], read(layers[0]))


def test_a_range_of_dates():
    given = {"LAYERS": files(CLOUDY), "START": "2021-03-15", "END": "2021-03"}
    assert_close(run("composite", **given)["OUTPUT"], CLOUDY[1])
    output = run("timeseries", LAYERS=files(CLOUDY), START="2021-04", END="2021-04", STEP=14)
    assert band_names(output["OUTPUT"])[::2] == [f"red 2021-04-{d}" for d in ("01", "15", "29")]


def with_offsets(*offsets):
    paths = files(np.array([CLEAR[0] * 1e4, CLEAR[0] * 1e4 + 1000]))
    for path, offset in zip(paths, offsets):
        dataset = gdal.Open(path, gdal.GA_Update)
        for number in (1, 2):
            dataset.GetRasterBand(number).SetMetadataItem(
                "CANOPYMAP_CALIBRATION", f"0.0001 {offset}"
            )
        del dataset
    return paths


def test_dates_with_different_offsets_are_read_as_reflectance():
    assert_close(run("composite", LAYERS=with_offsets(0, -0.1))["OUTPUT"], CLEAR[0])


REFUSED = {
    "'03-04-2021' could be 2021-04-03 or 2021-03-04.*DATES": lambda: {
        "LAYERS": files(CLEAR, ["03-04-2021", "05-06-2021"])
    },
    "'b' has no date.*DATES": lambda: {"LAYERS": files(CLEAR, ["2021-01-01", "b"])},
    "3 dates for 5 layers": lambda: {"LAYERS": files(CLEAR), "DATES": DATES[:3]},
    "'2021-02-30' is not a date": lambda: {"LAYERS": files(CLEAR), "DATES": "2021-02-30"},
    "At least two dates": lambda: {"LAYERS": [stack(CLEAR, (), "export_20240101.tif")]},
    "run from 2021-03-05 to 2021-04-24": lambda: {"LAYERS": files(CLEAR), "START": "2022"},
    "2 bands for 5 dates": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(1, 0, "ab")},
    "values 0, 3.*MASK_VALUES": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(0, 3, "abcde")},
    "No pixel has a clear": lambda: {"LAYERS": files(CLEAR), "MASKS": as_masks(0, 0, "abcde")},
    "not have the same bands": lambda: {
        "LAYERS": files(CLEAR[:1]) + files(CLEAR[1:2], DATES[1:], ("VV", "VH"))
    },
    "'2021-03-15' is a mosaic of products": lambda: {"LAYERS": with_offsets(0, "nan")},
    "different units": lambda: {
        "LAYERS": files(CLEAR[:1]) + files((CLEAR[1:2] * 1e4).astype(np.uint16), DATES[1:])
    },
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(message):
    with pytest.raises(QgsProcessingException, match=message):
        run("timeseries", **REFUSED[message]())


def seasonal_stack(start, days=365, southern=False, seed=0):
    """Cloudy triangles of height 0.6 whose peaks, in the three stripes, are on days 150, 190, 230."""
    random, first = np.random.default_rng(seed), datetime.date.fromisoformat(start)
    dates = [first + datetime.timedelta(day) for day in range(0, days, 4)]
    day = [
        (date - datetime.date(date.year, 7 if southern else 1, 1)).days % 365 + 1 for date in dates
    ]
    distance = np.abs(np.array(day)[:, None, None] - (110 + 40 * STRIPES_TRUTH))
    values = 0.2 + 0.6 * np.maximum(1 - distance / 80, 0) + random.normal(0, 0.002, distance.shape)
    values[random.random(values.shape) < 0.2] = np.nan
    names, crs = [f"NDVI_{date:%Y%m%d}" for date in dates], f"EPSG:32{6 + southern}31"
    return stack(values.astype(np.float32), names, f"ndvi_{start[:4]}.tif", crs=crs)


@pytest.mark.parametrize(
    ("start", "days", "southern"),
    [
        ("2021-01-02", 365, False),
        ("2021-03-01", 260, False),
        ("2020-07-01", 365, False),
        ("2019-02-11", 900, False),
        ("2021-07-03", 365, True),
        ("2021-01-01", 365, True),
    ],
)
def test_seasons_of_a_known_curve(start, days, southern):
    layer = seasonal_stack(start, days, southern)
    path = run("timeseries", LAYERS=[layer], OUTPUT=None, SEASONS=TEMPORARY)["SEASONS"]
    found, peak = dict(zip(band_names(path), read(path))), 110 + 40 * STRIPES_TRUTH
    expected = {
        "NDVI mean": (0.2 + 48 / min(days, 365), 0.01),
        "NDVI minimum": (0.2, 0.01),
        "NDVI peak": (0.8, 0.05),
        "NDVI amplitude": (0.6, 0.05),
        "NDVI green-up day": (peak - 40, 4),
        "NDVI peak day": (peak, 6),
        "NDVI senescence day": (peak + 40, 4),
        "NDVI season length": (80, 7),
    }
    assert list(found) == list(expected)
    for name, (value, tolerance) in expected.items():
        assert np.percentile(np.abs(found[name] - value), 90) < tolerance, name


def test_a_model_of_seasons_serves_another_year_and_hemisphere():
    first, second = (
        run("timeseries", LAYERS=[layer], OUTPUT=None, SEASONS=TEMPORARY)["SEASONS"]
        for layer in (seasonal_stack("2021-01-02"), seasonal_stack("2023-07-04", 350, True, 1))
    )
    sites = {"TRAINING": scratch_layer(stripe_sites()), "FIELD": "class"}
    model = run("randomforest", INPUT=first, **sites, TREES=10, MODEL=temporary("m.canopymodel"))
    mapped = run("applymodel", INPUT=second, MODEL=model["MODEL"])["OUTPUT"]
    assert np.mean(read(mapped) == STRIPES_TRUTH) > 0.99


def test_spectral_bands_leave_the_timing_to_ndvi():
    path = run("timeseries", LAYERS=files(CLOUDY), SEASONS=TEMPORARY)["SEASONS"]
    found = dict(zip(band_names(path), read(path)))
    red, nir = CLOUDY.swapaxes(0, 1)
    assert "NDVI green-up day" in found and "red green-up day" not in found
    np.testing.assert_allclose(found["red peak"], quietly(np.nanmax, red), 1e-6)
    ndvi = quietly(np.nanmin, (nir - red) / (nir + red))
    np.testing.assert_allclose(found["NDVI minimum"], ndvi, 1e-5)


def test_slovenia_with_its_masks_in_which_one_is_cloud(data):
    series, clouds = (data / "slovenia" / name for name in ("ndvi_series.tif", "clouds.tif"))
    result = run("composite", LAYERS=[str(series)], MASKS=[str(clouds)], COUNT=TEMPORARY)
    assert_close(
        result["OUTPUT"], np.nanmedian(np.where(read(clouds), np.nan, read(series)), axis=0)
    )
    np.testing.assert_array_equal(read(result["COUNT"]), (read(clouds) == 0).sum(axis=0))
    assert "so 0 is taken as clear" in result["log"]
    right_way = stack(1 - read(clouds), (), "clouds.tif", transform=None, crs=None)
    gdal.Open(right_way, gdal.GA_Update).SetGeoTransform(gdal.Open(str(clouds)).GetGeoTransform())
    gdal.Open(right_way, gdal.GA_Update).SetProjection(gdal.Open(str(clouds)).GetProjection())
    again = run("composite", LAYERS=[str(series)], MASKS=[right_way])
    assert_close(again["OUTPUT"], read_valid(result["OUTPUT"]))


def test_a_netcdf_cube(data):
    cube = str(data / "products" / "lai_time_series.nc")
    result = run("timeseries", LAYERS=[cube], START="2022", END="2022", SEASONS=TEMPORARY)
    assert band_names(result["OUTPUT"])[:2] == ["LAI 2022-01-01", "LAI 2022-01-06"]
    seasons = gdal.Open(result["SEASONS"])
    assert seasons.GetGeoTransform() == (733200, 20, 0, 4974900, 0, -20)
    stored = read(cube)[[band.date.startswith("2022") for band in Raster(cube).bands]]
    np.testing.assert_allclose(seasons.ReadAsArray()[2], stored.max(axis=0) / 1000, 1e-5)
