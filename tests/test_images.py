"""What the shared reader does with images, beyond the table in test_every_tool.py."""

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
)
from support import (
    STRIPES_TRUTH,
    band_names,
    read,
    run,
    scratch_layer,
    stripe_sites,
    stripes,
    temporary,
    use_small_tiles,
    write_raster,
)

from canopymap.algorithms.raster.scene import Scene
from canopymap.algorithms.raster.source import Raster

NAMES = ["green", "red", "NIR"]


def classify(image, sites=None, **more):
    sites = sites or scratch_layer(stripe_sites())
    return run("randomforest", INPUT=image, TRAINING=sites, FIELD="class", TREES=15, **more)


def texture(image, **more):
    return read(run("glcm", INPUT=image, BANDS="1", WINDOWS="5", **more)["OUTPUT"])


def test_near_infrared_tagged_as_alpha_is_a_band():
    bands = np.concatenate([stripes(), stripes(1)[:1]]) // 8
    assert (
        len(
            Raster(
                write_raster(bands.astype(np.uint8), options=["PHOTOMETRIC=RGB", "ALPHA=YES"])
            ).bands
        )
        == 4
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda v: (v // 8).astype(np.uint8),
        lambda v: v.astype(np.int16) - 2000,
        lambda v: v / 1e4,
        lambda v: 10 * np.log10(v / 1e4),
    ],
)
def test_textures_of_any_number_type(convert):
    result = classify(write_raster(convert(stripes())), FEATURES=["bands", "GLCM"])
    assert np.mean(read(result["OUTPUT"]) == STRIPES_TRUTH) > 0.9
    assert result["OVERALL_ACCURACY"] == 1


def test_extra_layers_are_aligned():
    image = write_raster(stripes())
    fine = np.random.default_rng(0).random((240, 360))
    rows, columns = np.indices((40, 50)) * 2 - 3.0
    ramp = write_raster(rows + 100 * columns, transform=(499960, 20, 0, 5000040, 0, -20))
    in_degrees = temporary("degrees.tif")
    gdal.Warp(
        in_degrees,
        ramp,
        dstSRS="EPSG:4326",
        resampleAlg="bilinear",
        dstNodata=-9999,
        width=100,
        height=60,
    )
    scene = Scene(
        image, [write_raster(fine, transform=(500000, 2.5, 0, 5000000, 0, -2.5)), ramp, in_degrees]
    )
    averaged, blended, reprojected = whole = scene.read(list(scene.bands)[3:], scene.grid.window)
    np.testing.assert_allclose(averaged, fine.reshape(60, 4, 90, 4).mean(axis=(1, 3)), rtol=1e-5)
    centres = np.indices((60, 90)) + 0.5
    np.testing.assert_allclose(blended, centres[0] + 100 * centres[1], rtol=1e-5)
    np.testing.assert_allclose(reprojected, blended, atol=3)
    use_small_tiles()
    for tile in scene.grid.window.split(17, 23):
        part = scene.read(list(scene.bands)[3:], tile)
        np.testing.assert_array_equal(part, whole[(..., *tile.within(scene.grid.window))])


def test_components_and_textures_of_constant_and_duplicate_bands():
    image = write_raster(np.concatenate([np.full((1, 60, 90), 7, np.uint16), stripes(), stripes()]))
    result = classify(image, FEATURES=["bands", "principal components", "GLCM"], TEXTURE_BANDS="1")
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)


def test_tiny_and_empty_images():
    assert not np.isnan(texture(write_raster(stripes()[:, :2, :2]))).any()
    assert np.isnan(texture(write_raster(stripes()[:, :1, :1]))).all()
    with pytest.raises(QgsProcessingException, match="all are nodata"):
        texture(write_raster(np.zeros((5, 5), np.uint8), nodata=0))


def test_an_isolated_pixel_is_classified_without_its_texture():
    image = stripes()
    image[:, 12:23, :11] = 0
    image[:, 17, 5] = stripes()[:, 17, 5]
    assert (
        read(classify(write_raster(image, nodata=0), FEATURES=["bands", "GLCM"])["OUTPUT"])[17, 5]
        > 0
    )


class TestMatchingBands:
    @pytest.fixture(scope="class")
    def model(self):
        return classify(write_raster(stripes(), names=NAMES), MODEL="TEMPORARY_OUTPUT")["MODEL"]

    @pytest.mark.parametrize(
        ("order", "names", "more"),
        [
            ([2, 0, 1], ["nir", "green", "red"], {}),
            ([1, 0, 1, 2], ["blue", *NAMES], {}),
            ([0, 1, 2], (), {}),
            ([0, 1, 2], ["x", "y", "z"], {"BY_POSITION": True}),
        ],
    )
    def test_found(self, model, order, names, more):
        result = run(
            "applymodel", INPUT=write_raster(stripes()[order], names=names), MODEL=model, **more
        )
        np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)
        assert band_names(result["OUTPUT"]) == ["class"]

    @pytest.mark.parametrize(
        ("count", "names", "found"),
        [
            (2, NAMES, "green, red"),
            (2, (), "Band 1, Band 2"),
            (3, ["blue", "green", "red"], "blue, green, red"),
        ],
    )
    def test_refused(self, model, count, names, found):
        with pytest.raises(QgsProcessingException, match=f"green, red, NIR. Found: {found}"):
            run("applymodel", INPUT=write_raster(stripes()[:count], names=names), MODEL=model)
