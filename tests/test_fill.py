"""Fill that a file does not declare is nodata, and ground of the same value is not."""

import os
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import QgsProcessingException
from scipy import ndimage
from support import (
    STRIPES_TRUTH,
    read,
    read_valid,
    report_text,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.raster import fill, raster_file
from canopymap.algorithms.raster.classmap import ClassMap
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Raster, Source

ROWS, COLUMNS = np.indices((160, 200))
NOISE = np.random.default_rng(0).integers(70, 180, (4, 160, 200))
SMOOTH = np.round(ndimage.gaussian_filter(NOISE.astype(float), (0, 1, 1)))
_ANGLE = np.arctan2(ROWS - 80, COLUMNS - 100)
COLLARS = {
    "strip": COLUMNS < 30,
    "line": COLUMNS == 199,
    "corner": ROWS + COLUMNS < 70,
    "missing tile": (ROWS >= 80) & (COLUMNS >= 100),
    "rotated": np.abs(ROWS - 80) / 80 + np.abs(COLUMNS - 100) / 100 > 1.05,
    "ragged": np.hypot(ROWS - 80, COLUMNS - 100) > 75 + 9 * np.sin(9 * _ANGLE),
}
JPEG = ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR", "TILED=YES"]
DATA = Path(os.environ.get("CANOPYMAP_DATA", ""))
needs_data = pytest.mark.skipif("CANOPYMAP_DATA" not in os.environ, reason="needs CANOPYMAP_DATA")


def painted(where, value, dtype="uint8", bands=3, **options):
    return write_raster(np.where(where, value, SMOOTH[:bands]).astype(dtype), **options)


def gaps(raster, numbers=(1,)):
    raster = raster if isinstance(raster, Raster) else Raster(raster)
    return np.isnan(raster.read(numbers, raster.grid.window)).any(axis=0)


@pytest.mark.parametrize("shape", COLLARS)
@pytest.mark.parametrize(
    ("value", "dtype", "bands"),
    [
        (0, "uint8", 3),
        (255, "uint8", 4),
        (255, "uint8", 1),
        (0, "uint16", 1),
        (0, "float32", 4),
        (65535, "uint16", 4),
        (256, "uint16", 1),
        (-1, "float32", 3),
        (-3000, "int16", 1),
        (-32768, "int16", 1),
        (-9999, "float32", 2),
        (-3.4e38, "float32", 3),
    ],
)
def test_a_collar_is_nodata(shape, value, dtype, bands):
    np.testing.assert_array_equal(
        gaps(painted(COLLARS[shape], value, dtype, bands)), COLLARS[shape]
    )


@pytest.mark.parametrize("top, left", [(60, 90), (0, 90), (0, 160), (60, 160)])
@pytest.mark.parametrize("collar", [COLLARS["strip"], ROWS < 0])
def test_a_white_roof_is_data_even_at_the_edge(top, left, collar):
    roof = np.zeros_like(collar)
    roof[top : top + 40, left : left + 40] = True
    np.testing.assert_array_equal(gaps(painted(roof | collar, 255)), collar)


@pytest.mark.parametrize("options", [{}, {"dstNodata": 0}, {"dstAlpha": True}])
@pytest.mark.parametrize("kind", ["strip", "rotated", "ragged", "roof", "cloud"])
def test_a_white_collar_is_found_after_a_reprojection(kind, options):
    white = COLLARS.get(kind, (ROWS < 40) & (COLUMNS < 40))
    cloudy = np.minimum(SMOOTH[:3] + np.maximum(70 - COLUMNS, 0) * 5, 255).astype(np.uint8)
    image = write_raster(cloudy) if kind == "cloud" else painted(white, 255)
    path = temporary("warped.tif")
    gdal.Warp(path, image, dstSRS="EPSG:32635", **options)
    found = gaps(path)[(read(path)[:3] == 255).all(axis=0)]
    assert found.mean() > 0.99 if kind in COLLARS else not found.any()


def test_a_saturated_cloud_along_the_edge_is_data():
    cloudy = np.minimum(SMOOTH[:3] + np.maximum(70 - COLUMNS, 0) * 5, 255)
    assert (cloudy[:, :, :30] == 255).all()
    assert not gaps(write_raster(cloudy.astype(np.uint8))).any()


@pytest.mark.parametrize(
    "values",
    [
        np.where(COLLARS["strip"], 0, SMOOTH[0] / 6),
        np.where(COLLARS["rotated"], 0, SMOOTH[0] / 6),
        np.where(COLLARS["strip"] | (NOISE[0] < 80), 0, SMOOTH[0] * 20).astype(np.uint16),
        (np.maximum(COLUMNS - 50, 0) * SMOOTH[0] / 40).astype(np.int16),
        np.clip((COLUMNS - 50) / 100 * SMOOTH[0] / 125, 0, 1),
        (COLUMNS > 50).astype(np.uint8) * 255,
        (COLUMNS // 10 * 10).astype(np.uint8),
        np.array([COLUMNS // 50 * 85] * 3, np.uint8),
        np.zeros((3, 20, 20), np.uint8),
    ],
    ids=["canopy", "wood", "canopy in cm", "coast", "probability", "mask", "classes", "flat", "0"],
)
def test_real_zeros_are_data(values):
    assert not gaps(write_raster(values)).any()


def test_a_class_map_keeps_its_classes_but_not_an_impossible_value():
    classes = np.where(ROWS < 9, -9999, COLUMNS // 100 * 255).astype(np.int16)
    assert ClassMap(write_raster(classes)).legend.names == ["0", "255"]


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("shape", ["strip", "rotated", "ragged"])
def test_a_jpeg_collar_leaves_no_fringe(value, declared, shape):
    collar = COLLARS[shape]
    found = gaps(painted(collar, value, nodata=value if declared else None, options=JPEG))
    assert found[collar].all()
    assert not found[~ndimage.binary_dilation(collar, np.ones((9, 9)))].any()


@settings(max_examples=15)
@given(st.integers(7, 90), st.integers(7, 90), st.booleans())
def test_tiles_and_workers_see_the_same_fill(height, width, is_lossy):
    raster = Raster(painted(COLLARS["ragged"], 255, options=JPEG if is_lossy else ()))
    whole, copy = gaps(raster), pickle.loads(pickle.dumps(raster))
    for tile in raster.grid.window.split(height, width):
        expected = whole[tile.within(raster.grid.window)]
        np.testing.assert_array_equal(np.isnan(copy.read([2], tile)[0]), expected)


@pytest.mark.parametrize("shape", COLLARS)
def test_a_large_image_is_judged_on_a_thinned_copy(monkeypatch, shape):
    monkeypatch.setattr(fill, "OVERVIEW_PIXELS", 4000)
    roof = (np.abs(ROWS - 55) < 8) & (np.abs(COLUMNS - 90) < 8)
    raster = Raster(painted(COLLARS[shape] | roof, 255))
    assert raster.fill.collars[0].zone.size < 4000
    np.testing.assert_array_equal(gaps(raster), COLLARS[shape])


def test_the_thinned_preview_has_the_same_fill():
    thinned = Scene(painted(COLLARS["rotated"], 255)).thinned(4)
    np.testing.assert_array_equal(gaps(thinned.image), COLLARS["rotated"][2::4, 2::4])


def test_the_map_the_log_and_the_report():
    image = stripes()
    image[:, :4] = 0
    given = {"INPUT": write_raster(image), "TRAINING": scratch_layer(stripe_sites())}
    result = run("minimumdistance", **given, REPORT=temporary("report.html"))
    assert not read(result["OUTPUT"])[:4].any()
    np.testing.assert_array_equal(read(result["OUTPUT"])[4:], STRIPES_TRUTH[4:])
    for text in (result["log"], report_text(result["REPORT"])):
        assert "a border with the value 0 (7% of the image)" in text
    assert read(run("minimumdistance", **given, FILL="None")["OUTPUT"]).all()
    with pytest.raises(QgsProcessingException, match="'white' is not understood"):
        run("minimumdistance", **given, FILL="white")


@pytest.mark.parametrize("bands", [1, 3])
def test_a_typed_value_is_nodata_anywhere(bands):
    spots = NOISE[0] < 75
    np.testing.assert_array_equal(gaps(Source(painted(spots, 7, bands=bands), fill="7")), spots)


def test_fill_is_not_blended_into_an_extra_layer_or_a_slope():
    coarse = {"transform": (500000, 20, 0, 5000000, 0, -20)}
    extra = painted(COLUMNS < 10, 0, "uint16", **coarse)
    dem = painted(COLUMNS < 10, -32768, "int16", 1, **coarse)
    scene = Scene(write_raster(stripes()), [extra], dem)
    block = scene.read(list(scene.bands)[3:], scene.grid.window)
    assert np.isnan(block[:, :, :20]).all()
    assert block[:4, :, 20:].min() >= SMOOTH.min()
    assert block[4, :, 20:].max() < 60


def test_a_products_nodata_is_removed_before_resampling(monkeypatch):
    describe = raster_file.describe_bands
    monkeypatch.setattr(
        raster_file,
        "describe_bands",
        lambda *a: [replace(b, product_nodata=0) for b in describe(*a)],
    )
    band = painted(NOISE[0] < 80, 0, "uint16", 1, transform=(500000, 20, 0, 5000000, 0, -20))
    stack = read_valid(run("stack", LAYERS=[band], REFERENCE=write_raster(stripes()))["OUTPUT"])
    assert np.isnan(stack).any()
    assert np.nanmin(stack) >= SMOOTH.min()


@pytest.mark.parametrize("bands", [3, 4])
@pytest.mark.parametrize("numbers", [[3], [1, 3], [1, 2, 3]])
@pytest.mark.parametrize("set_in_qgis", [False, True])
def test_a_colour_is_nodata_only_if_all_its_bands_are(bands, numbers, set_in_qgis):
    values = np.where(NOISE[:bands] < 120, 0, SMOOTH[:bands]).astype(np.uint8)
    ranges = {n + 1: [(0, 0)] for n in range(bands) if set_in_qgis}
    path = write_raster(values, nodata=None if set_in_qgis else 0)
    found = gaps(Source(path, nodata_ranges=ranges), numbers)
    np.testing.assert_array_equal(found, ~values.any(axis=0))


def test_a_file_of_subdatasets_says_how_to_pick_one():
    path = temporary("cube.nc")
    gdal.Translate(path, write_raster(stripes()), format="netCDF")
    with pytest.raises(Exception, match=r"pick a subdataset.*Add Raster Layer.*Band1"):
        Raster(path)


def test_a_damaged_geotransform_is_named():
    path = write_raster(stripes(), transform=(500000, 10, 10, 5000000, 10, 10))
    with pytest.raises(Exception, match="pixels have no area"):
        Raster(path)


@needs_data
def test_only_the_real_scene_with_a_collar_has_fill():
    progress = RunContext()
    with progress.as_current():
        for path in sorted(DATA.glob("*/*.tif")):
            Raster(path)
    assert [text[:60] for text in progress.warnings] == [
        "'image' has a border with the value 255 (31% of the image) t"
    ]


@needs_data
def test_a_real_collar_goes_with_its_fringe_and_the_roofs_stay():
    path = DATA / "urban_trees/image.tif"
    found, is_white = gaps(path), (read(path) >= 245).all(axis=0)
    assert 0.31 < found.mean() < 0.33
    assert not found[:, 800:].any()
    assert is_white[ndimage.binary_dilation(found, iterations=3) & ~found].mean() < 0.01


@needs_data
def test_a_satellite_band_keeps_its_own_nodata():
    path = DATA / "nc_landsat7/landsat7.tif"
    np.testing.assert_array_equal(gaps(path, [6]), read(path)[5] == 0)
