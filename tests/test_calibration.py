"""Scales and offsets: from products, typed, and checked against the values."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsRasterLayer
from support import band_names, read, read_valid, run, temporary, write_raster

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.errors import CanopyError
from canopymap.algorithms.features.builder import RecipeBuilder
from canopymap.algorithms.features.indices import Vocabulary
from canopymap.algorithms.features.radiometry import Radiometry
from canopymap.algorithms.features.spectra import Reflectance
from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.raster.bands import Band, Scaling
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Raster

LANDSAT = "LC08_L2SP_008059_20191201_20200825_02_T1"
NOISE = np.random.default_rng(0).integers(0, 50, (2, 20, 30))
# The reflectance of a forest × 10000: red, then near infrared.
FOREST = (np.array([300, 3500])[:, None, None] + NOISE).astype(np.uint16)


def ndvi_of(red, nir):
    red, nir = np.asarray(red, float), np.asarray(nir, float)
    return (nir - red) / (nir + red)


def ndvi(image, **settings):
    return read(run("indices", INPUT=image, INDICES=["NDVI"], **settings)["OUTPUT"])


def assert_forest(image, **settings):
    np.testing.assert_allclose(ndvi(image, **settings), ndvi_of(*FOREST), atol=1e-4)


def stack(*layers):
    return run("stack", LAYERS=list(map(str, layers)))["OUTPUT"]


def vrt(layers, path=None, separate=True):
    path = str(path or temporary("bands.vrt"))
    gdal.BuildVRT(path, list(map(str, layers)), separate=separate).FlushCache()
    return path


def safe(folder, day="20221005", shift=1000, level="2A"):
    """The red and near infrared files of a small product."""
    root = folder / f"S2A_MSIL{level}_{day}.SAFE"
    images = root / "GRANULE/tile/IMG_DATA" / ("R10m" if level == "2A" else "")
    images.mkdir(parents=True)
    files = [images / f"T29UNU_{day}T115411_{code}.tif" for code in ("B04", "B08")]
    unit, key = ("BOA_", "BOA") if level == "2A" else ("", "RADIO")
    text = f"<{unit}QUANTIFICATION_VALUE>10000</{unit}QUANTIFICATION_VALUE>"
    text += "".join(f"<IMAGE_FILE>GRANULE/{file.stem}</IMAGE_FILE>" for file in files)
    for n in range(13 if shift else 0):
        text += f'<{key}_ADD_OFFSET band_id="{n}">{-shift}</{key}_ADD_OFFSET>'
    (root / f"MTD_MSIL{level}.xml").write_text(text)
    return [write_raster(values + shift, file) for values, file in zip(FOREST, files)]


def export(values, scale=None, offset=0):
    path = write_raster(values, names=["B4", "B8"])
    dataset = gdal.Open(path, gdal.GA_Update)
    for number in (1, 2) if scale else ():
        dataset.GetRasterBand(number).SetScale(scale)
        dataset.GetRasterBand(number).SetOffset(offset)
    return path


@pytest.mark.parametrize(("level", "shift"), [("2A", 1000), ("2A", 0), ("1C", 1000)])
def test_a_product_calibrates_every_result_once(tmp_path, level, shift):
    files = safe(tmp_path, shift=shift, level=level)
    stacked, virtual = stack(*files), vrt(files, tmp_path / "a & b.vrt")
    np.testing.assert_array_equal(read(stacked), FOREST + shift)
    converted = run("reflectance", INPUT=stacked)["OUTPUT"]
    np.testing.assert_allclose(read(converted), FOREST / 1e4, atol=1e-6)
    again = run("reflectance", INPUT=converted)["OUTPUT"]
    warped, nested = temporary("warped.vrt"), temporary("nested.vrt")
    gdal.Warp(warped, virtual, format="VRT").FlushCache()
    gdal.Translate(nested, virtual, format="VRT").FlushCache()
    cleaned = run("cleanspectra", INPUT=stacked)["OUTPUT"]
    for image in (stacked, virtual, stack(virtual), converted, again, warped, nested, cleaned):
        assert_forest(image)
    for image in (stacked, converted):
        assert_forest(image, SCALE=0.0001)
        assert_forest(image, SCALE=0.0001, OFFSET=-shift / 1e4)
    assert run("vegetationmask", INPUT=stacked, THRESHOLD=0.8)["KEPT"] == 1
    formula = run("indices", INPUT=virtual, FORMULAS="B8 - B4")["OUTPUT"]
    np.testing.assert_allclose(read(formula), (FOREST[1] - FOREST[0]) / 1e4, atol=1e-6)


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_a_product_in_an_archive(tmp_path, kind):
    files = safe(tmp_path / "in")
    archive = shutil.make_archive(str(tmp_path / "product"), kind, tmp_path / "in")
    inside = [f"/vsi{kind}/{archive}/{Path(f).relative_to(tmp_path / 'in')}" for f in files]
    shutil.rmtree(tmp_path / "in")
    assert_forest(run("stack", LAYERS=[QgsRasterLayer(path, path) for path in inside])["OUTPUT"])
    assert_forest(vrt(inside))


def test_other_files_in_a_product_are_not_calibrated(tmp_path):
    red = Path(safe(tmp_path)[0])
    names = [red.name.replace("B04", other) for other in ("SCL", "AOT", "WVP", "TCI", "B04_ndvi")]
    for name in (*names, red.name.replace("20221005", "20200101"), "dem.tif"):
        (band,) = Raster(write_raster(FOREST[0], red.parent / name)).bands
        assert (band.calibration, band.product_nodata) == (None, None), name
    stretched, unscaled = temporary("bytes.vrt"), temporary("unscaled.tif")
    gdal.Translate(stretched, str(red), scaleParams=[[0, 3000, 0, 255]]).FlushCache()
    assert Raster(stretched).bands[0].calibration is None
    # GDAL copies the metadata of a stack, although it changes the values.
    stacked = stack(*safe(tmp_path / "other"))
    gdal.Translate(unscaled, stacked, scaleParams=[[1000, 11000, 0, 1]]).FlushCache()
    assert_forest(unscaled)


def test_the_scene_classification_has_no_data_where_it_is_zero():
    codes = np.array([[0, 4], [0, 9]], np.uint8)
    path = write_raster(codes, temporary("T29UNU_20221005T115411_SCL_20m.tif"))
    np.testing.assert_array_equal(np.isnan(read_valid(stack(path))).squeeze(), codes == 0)


def test_a_mosaic_of_products_that_disagree_is_refused(tmp_path):
    pairs = zip(safe(tmp_path), safe(tmp_path, "20210101", 0))
    with pytest.raises(QgsProcessingException, match="mosaic of products"):
        ndvi(vrt([vrt(pair, separate=False) for pair in pairs]))


def test_each_date_has_its_own_calibration_and_indices(tmp_path):
    new, old = safe(tmp_path), safe(tmp_path, "20210101", 0)
    for image in (stack(*new, *old), vrt([new[0], old[0], new[1], old[1]])):
        output = run("indices", INPUT=image, INDICES=["NDVI"])["OUTPUT"]
        assert band_names(output) == ["2022-10-05: NDVI", "2021-01-01: NDVI"]
        np.testing.assert_allclose(read(output), [ndvi_of(*FOREST)] * 2, atol=1e-5)


def test_a_fitted_step_takes_the_calibration_of_another_product():
    step = Reflectance(("red",), "red as reflectance", 0.0001, -0.1)
    block = np.full((1, 1, 1), 1300, np.float32)
    older = step.adapted({"red": Band(1, calibration=Scaling(0.0001, 0))})
    assert older.compute(block) == pytest.approx(0.13)
    assert step.adapted({"red": Band(1)}).compute(block) == pytest.approx(0.03)


def test_real_landsat(data):
    prefix = data / "products" / LANDSAT / LANDSAT
    files = [f"{prefix}_SR_B{n}.TIF" for n in (4, 5)]
    red, nir = (read_valid(file)[0] * 2.75e-5 - 0.2 for file in files)
    found, lit = ndvi(stack(*files, f"{prefix}_QA_PIXEL.TIF")), (red > 0) & (nir > 0)
    np.testing.assert_allclose(found[lit], ndvi_of(red, nir)[lit], atol=1e-4)
    assert np.nanmax(np.abs(found)) <= 1
    for other in ("ST_B10", "QA_PIXEL", "SR_QA_AEROSOL"):
        assert Raster(f"{prefix}_{other}.TIF").bands[0].calibration is None
    renamed = write_raster(np.stack(list(map(read, files))), names=["SR_B4", "SR_B5"])
    with pytest.raises(QgsProcessingException, match=r"to -0\.2, with the scale 2\.75e-05"):
        ndvi(renamed, SENSOR="Landsat 8-9")


def test_real_sentinel_2(data):
    for pattern, offset in (("S2A*", -0.1), ("S2B*", 0)):
        (root,) = (data / "products").glob(pattern)
        (file,) = root.glob("**/*_B04_60m.jp2")
        (band,) = Raster(file).bands
        assert (band.calibration, band.product_nodata) == ((0.0001, offset), 0)
        subdataset = gdal.Open(str(root / "MTD_MSIL2A.xml")).GetSubDatasets()[0][0]
        for band in Raster(subdataset).bands:
            assert band.calibration == ((0.0001, offset) if band.label[0] == "B" else None)


def test_an_offset_that_was_removed_is_not_removed_again():
    image = export(FOREST)
    for tool in ("indices", "vegetationmask"):
        with pytest.raises(QgsProcessingException, match=r"removed already.*OFFSET\) to 0"):
            run(tool, INPUT=image, SENSOR="Sentinel-2", SCALE=0.0001, OFFSET=-0.1)
    with pytest.raises(QgsProcessingException, match="removed already"):
        run("reflectance", INPUT=image, GAINS="0.0001", OFFSETS="-0.1")
    wrongly_tagged = export(FOREST, 0.0001, -0.1)
    with pytest.raises(QgsProcessingException, match="removed already"):
        ndvi(wrongly_tagged, SENSOR="Sentinel-2")
    for each in (image, wrongly_tagged):
        assert_forest(each, SENSOR="Sentinel-2", OFFSET=0)


def test_an_offset_that_was_left_in_is_asked_for(data):
    image = data / "amazon_sentinel2/image.tif"
    for tool in ("indices", "vegetationmask", "shadowmask", "reflectance"):
        with pytest.raises(QgsProcessingException, match=r"OFFSETS?\) to -0\.1\..*set it to 0"):
            run(tool, INPUT=image)
    red, nir = read(image)[[3, 7]]
    np.testing.assert_allclose(ndvi(image, OFFSET=0), ndvi_of(red, nir), atol=1e-5)
    kept = run("reflectance", INPUT=image, OFFSETS="0")["OUTPUT"]
    np.testing.assert_allclose(ndvi(kept), ndvi_of(red, nir), atol=1e-5)
    removed = run("reflectance", INPUT=image, OFFSETS="-0.1")["OUTPUT"]
    for found in (ndvi(image, OFFSET=-0.1), ndvi(image, SCALE=0.0001, OFFSET=-0.1), ndvi(removed)):
        np.testing.assert_allclose(found, ndvi_of(red - 0.1, nir - 0.1), atol=1e-4)


@pytest.mark.parametrize(("size", "gain", "shift"), [(10, 1, 1000), (30, 3.636, 7273)])
def test_an_offset_in_merged_bands_without_names_is_asked_for(size, gain, shift):
    grid, values = (500000, size, 0, 5000000, 0, -size), np.array(FOREST, np.float32)
    merged = write_raster(values * gain + shift, transform=grid)
    with pytest.raises(QgsProcessingException, match="seem to include the offset"):
        ndvi(merged, RED=1, NIR=2)
    assert_forest(write_raster(values, transform=grid), RED=1, NIR=2)


def test_bright_ground_is_not_taken_for_an_offset():
    desert = (np.array([2500, 3200])[:, None, None] + NOISE).astype(np.uint16)
    found = ndvi(export(desert), SENSOR="Sentinel-2")
    np.testing.assert_allclose(found, ndvi_of(*desert), atol=1e-5)


def test_no_other_real_scene_is_refused(data):
    computed = 0
    for path in sorted([*data.glob("*/*.tif"), *data.glob("mato_grosso/dates/*.tif")]):
        if "amazon" in str(path):
            continue
        words = Vocabulary(RecipeBuilder(Scene(path), RunContext()), Radiometry())
        assert list(words.dates) == [""], path
        try:
            computed += bool(words.possible_indices())
        except CanopyError as error:
            assert "Which band is" in str(error), path
    assert computed > 30


@pytest.mark.parametrize("shift", [0, 1000])
def test_a_typed_scale_on_a_file_that_carries_one_is_applied_once(shift):
    image, offset = export(FOREST + shift, 0.0001, -shift / 1e4), -shift / 1e4
    for each in (image, stack(image)):
        for typed in ({}, {"SCALE": 1e-4}, {"SCALE": 1e-4, "OFFSET": offset}, {"OFFSET": 0}):
            assert_forest(each, SENSOR="Sentinel-2", **typed)
        converted = run("reflectance", INPUT=each, GAINS="0.0001", OFFSETS=str(offset))["OUTPUT"]
        np.testing.assert_allclose(read(converted), FOREST / 1e4, atol=1e-6)


def test_a_normalised_difference_stays_in_range_over_dark_water():
    water = np.random.default_rng(0).integers(900, 1100, (2, 40, 40)).astype(np.uint16)
    settings = {"SENSOR": "Sentinel-2", "SCALE": 0.0001, "OFFSET": -0.1}
    own = run("indices", INPUT=export(water), FORMULAS="(B8 - B4) / (B8 + B4)", **settings)
    lit = (water > 1000).all(axis=0)
    for found in (ndvi(export(water), **settings), read(own["OUTPUT"])):
        assert np.abs(found[(water != 1000).any(axis=0)]).max() <= 1
        np.testing.assert_allclose(found[lit], ndvi_of(*(water[:, lit] - 1000)), atol=1e-5)


def test_a_saved_model_keeps_the_calibration_of_each_date(tmp_path):
    image = stack(*safe(tmp_path), *safe(tmp_path, "20210101", 0))
    made = run("kmeans", INPUT=image, FEATURES=["indices"], MODEL=temporary("a.canopymodel"))
    outputs = load_model(made["MODEL"]).recipe.outputs
    assert {"2022-10-05: SAVI", "2021-01-01: SAVI"} <= set(outputs)
    applied = run("applymodel", INPUT=image, MODEL=made["MODEL"])["OUTPUT"]
    np.testing.assert_array_equal(read(applied), read(made["OUTPUT"]))
