"""Codes, angles and palette indices are never taken for amounts."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException
from support import (
    STRIPES_TRUTH,
    band_names,
    box,
    read,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    write_raster,
)
from tables import records

from canopymap.algorithms.model.file import load_model
from canopymap.algorithms.raster.classmap import ClassMap
from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Raster
from canopymap.algorithms.stands.models import predictors_for

COARSE = (500000, 100, 0, 5000000, 0, -100)
CODES = np.random.default_rng(0).choice(np.array([4, 9, 90], np.uint8), (6, 9))
ON_IMAGE = CODES.repeat(10, axis=0).repeat(10, axis=1)


def coded(sign, codes=CODES):
    """A raster with one of the signs of a categorical band."""
    name = {"file name": "T32_SCL_20m.tif"}.get(sign, "layer.tif")
    labels = [sign] if sign in ("QA_PIXEL", "Land cover") else ()
    path = write_raster(codes, temporary(name), COARSE, names=labels)
    dataset = gdal.Open(path, gdal.GA_Update)
    band = dataset.GetRasterBand(1)
    if sign == "attribute table":
        table = gdal.RasterAttributeTable()
        table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
        table.CreateColumn("Class", gdal.GFT_String, gdal.GFU_Name)
        for row, code in enumerate(np.unique(codes).tolist()):
            table.SetValueAsInt(row, 0, code)
            table.SetValueAsString(row, 1, f"soil {code}")
        band.SetDefaultRAT(table)
    elif sign == "category names":
        band.SetCategoryNames([f"soil {code}" for code in range(91)])
    elif sign == "palette":
        palette = gdal.ColorTable()
        for code, colour in enumerate(np.random.default_rng(0).integers(0, 256, (256, 3)).tolist()):
            palette.SetColorEntry(code, tuple(colour))
        band.SetColorTable(palette)
    return path


@pytest.mark.parametrize("name", ["landuse2020", "U2018_CLC2018_V2020", "LC_Type1", "aspect30m"])
def test_a_number_in_the_name_does_not_hide_codes_or_angles(name):
    raster = Raster(write_raster(CODES, temporary(f"{name}.tif")))
    assert raster.angles if "aspect" in name else raster.bands[0].categories


@pytest.mark.parametrize(
    "sign", ["attribute table", "category names", "palette", "file name", "QA_PIXEL", "Land cover"]
)
def test_codes_are_not_interpolated_and_stay_codes_in_a_stack(sign):
    layers = [write_raster(stripes()), coded(sign)]
    stack = run("stack", LAYERS=layers, RESAMPLING="cubic")["OUTPUT"]
    np.testing.assert_array_equal(read(stack)[3], ON_IMAGE)
    assert [band.categories for band in Raster(stack).bands] == [(), (), (), (4, 9, 90)]
    shifted = write_raster(stripes(), transform=(500003, 7, 0, 4999997, 0, -7))
    again = read(run("stack", LAYERS=[stack], REFERENCE=shifted)["OUTPUT"])
    assert set(again[3].ravel()) == {4, 9, 90}
    assert (again[0] % 1).any()


def test_the_resampling_choice():
    layers = [write_raster(stripes()), write_raster(CODES, transform=COARSE)]
    assert np.unique(read(run("stack", LAYERS=layers)["OUTPUT"])[3]).size > 3
    nearest = run("stack", LAYERS=layers, RESAMPLING="nearest neighbour")["OUTPUT"]
    np.testing.assert_array_equal(read(nearest)[3], ON_IMAGE)


@pytest.mark.parametrize("file, names", [("a.tif", ["aspect"]), ("srtm_aspect.tif", ())])
def test_aspect_is_not_interpolated_across_north(file, names):
    aspect = write_raster(np.where(CODES > 5, 359.0, 1), temporary(file), COARSE, names=names)
    stack = run("stack", LAYERS=[write_raster(stripes()), aspect])["OUTPUT"]
    assert set(read(stack)[3].ravel()) == {1, 359}
    assert Raster(stack).angles == {4}


def test_stands_get_the_majority_and_proportions_also_from_a_recipe():
    stands = scratch_layer([(box(0, 0, 30, 35), "a"), (box(25, 40, 60, 90), "b")])
    given = {"INPUT": write_raster(stripes()), "STANDS": stands, "EXTRA": [coded("palette")]}
    first = run("standfeatures", **given, MODEL="TEMPORARY_OUTPUT")
    for result in (first, run("standfeatures", **given, RECIPE=first["MODEL"])):
        for row, codes in zip(records(result["OUTPUT"]), (ON_IMAGE[:30, :35], ON_IMAGE[25:, 40:])):
            assert "layer_mean" not in row
            assert row["layer_majority"] == np.bincount(codes.ravel()).argmax()
            assert row["layer_9_proportion"] == pytest.approx(np.mean(codes == 9))
    assert "layer_majority" not in predictors_for(load_model(first["MODEL"]), "volume")


@pytest.mark.parametrize("tool", ["classify", "maximumlikelihood", "minimumdistance", "kmeans"])
def test_the_size_of_a_code_does_not_change_a_map_or_its_model(tool):
    image = write_raster(stripes())
    sites = {"CLUSTERS": 5} if tool == "kmeans" else {"TRAINING": scratch_layer(stripe_sites())}
    maps = []
    for codes in (CODES, np.where(CODES == 9, 89, CODES).astype(np.uint8)):
        given = {"INPUT": image, "EXTRA": [coded("attribute table", codes)]}
        result = run(tool, **given, **sites, MODEL="TEMPORARY_OUTPUT")
        maps.append(read(result["OUTPUT"]))
    steps = load_model(result["MODEL"]).recipe.steps
    assert [step.kind for step in steps if "layer" in step.inputs] == ["one-hot"]
    np.testing.assert_array_equal(*maps)
    applied = run("applymodel", **given, MODEL=result["MODEL"])["OUTPUT"]
    np.testing.assert_array_equal(read(applied), maps[1])


def test_components_and_textures_leave_codes_out():
    image = write_raster(stripes())
    stack = run("stack", LAYERS=[image, coded("QA_PIXEL")])["OUTPUT"]
    np.testing.assert_allclose(*(read(run("pca", INPUT=p)["OUTPUT"]) for p in (image, stack)))
    assert "QA" not in str(band_names(run("windowstatistics", INPUT=stack)["OUTPUT"]))
    with pytest.raises(QgsProcessingException, match="QA_PIXEL are categorical"):
        run("windowstatistics", INPUT=stack, BANDS="QA_PIXEL")


def paletted(count):
    rgb = gdal.Open(write_raster((stripes() // 7).astype(np.uint8)))
    bands, palette = [rgb.GetRasterBand(n) for n in (1, 2, 3)], gdal.ColorTable()
    gdal.ComputeMedianCutPCT(*bands, count, palette)
    path = write_raster(np.zeros((60, 90), np.uint8))
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetColorTable(palette)
    gdal.DitherRGB2PCT(*bands, dataset.GetRasterBand(1), palette)
    dataset.GetRasterBand(1).SetNoDataValue(3)
    return path


@pytest.mark.parametrize("count", [16, 256])
def test_a_pictures_palette_is_read_as_its_colours(count):
    path = paletted(count)
    colours = gdal.Translate("", path, format="MEM", rgbExpand="rgb").ReadAsArray()
    expected, scene = np.where(read(path) == 3, np.nan, colours), Scene(path)
    np.testing.assert_array_equal(scene.read(list(scene.bands), scene.grid.window), expected)
    small = scene.thinned(2)
    found = small.read(list(small.bands), small.grid.window)
    np.testing.assert_array_equal(found, expected[:, 1::2, 1::2])
    result = run("minimumdistance", INPUT=path, TRAINING=scratch_layer(stripe_sites()))
    np.testing.assert_array_equal(
        read(result["OUTPUT"]), np.where(read(path) == 3, 0, STRIPES_TRUTH)
    )


def test_a_class_map_with_a_palette_stays_a_class_map():
    noisy = np.random.default_rng(0).integers(0, 20, (60, 90)).astype(np.uint8)
    path = coded("palette", noisy)
    assert [band.categories for band in Raster(path).bands] == [tuple(range(20))]
    assert len(ClassMap(path).legend) == 20
    scene = Scene(write_raster(stripes()), mask=path)
    np.testing.assert_array_equal(scene.masked(scene.grid.window)[::10, ::10], noisy[:6, :9] == 0)
