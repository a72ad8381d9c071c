"""Images as users bring them, through the shared reader."""

import zipfile

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsDistanceArea,
    QgsGeometry,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
)
from support import (
    STRIPES_TRUTH,
    TRANSFORM,
    UTM,
    band_names,
    box,
    read,
    report_text,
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

HOLE = np.zeros((60, 90), bool)
HOLE[3:8, 12:40] = True
NAMES = ["green", "red", "NIR"]


def classify(image, sites=None, **more):
    sites = sites or scratch_layer(stripe_sites())
    return run("randomforest", INPUT=image, TRAINING=sites, FIELD="class", TREES=15, **more)


def texture(image, **more):
    return read(run("glcm", INPUT=image, BANDS="1", WINDOWS="5", **more)["OUTPUT"])


def holed(value, dtype):
    return np.where(HOLE, value, stripes().astype(dtype)).astype(dtype)


def with_alpha():
    bands = np.concatenate(
        [holed(9999, np.uint16), np.where(HOLE, 0, 65535).astype(np.uint16)[None]]
    )
    return write_raster(bands, options=["PHOTOMETRIC=RGB", "ALPHA=YES"])


def with_mask_band():
    path = write_raster(holed(9999, np.uint16))
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.where(HOLE, 0, 255))
    return path


def set_in_qgis():
    path = write_raster(holed(9999, np.uint16))
    dataset = gdal.Open(path, gdal.GA_Update)
    dataset.GetRasterBand(1).SetScale(2)
    del dataset
    layer = QgsRasterLayer(path, "image")
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(19998, 19998)])
    return layer


@pytest.mark.parametrize(
    "make",
    [
        lambda: write_raster(holed(-9999, np.int16), nodata=-9999),
        lambda: write_raster(holed(np.nan, np.float32)),
        lambda: write_raster(holed(-np.inf, np.float64)),
        lambda: write_raster(holed(np.finfo(np.float32).min, np.float32), nodata=-3.40282e38),
        with_alpha,
        with_mask_band,
        set_in_qgis,
    ],
)
def test_every_kind_of_nodata(make):
    np.testing.assert_array_equal(
        texture(make()), texture(write_raster(holed(0, np.uint16), nodata=0))
    )
    result = classify(make(), REPORT="TEMPORARY_OUTPUT")
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH * ~HOLE)
    assert "24 pixels on nodata" in result["log"]
    assert "Band 4" not in report_text(result["REPORT"])


def test_a_mask_acts_as_nodata_on_any_grid():
    fine = np.kron(~HOLE, np.ones((2, 2))).astype(np.uint8)
    mask = write_raster(fine, transform=(500000, 5, 0, 5000000, 0, -5))
    expected = texture(write_raster(holed(0, np.uint16), nodata=0))
    np.testing.assert_array_equal(texture(write_raster(stripes()), MASK=mask), expected)


def test_nodata_switched_off_in_qgis_is_data():
    layer = QgsRasterLayer(write_raster(holed(0, np.uint16), nodata=0), "image")
    layer.dataProvider().setUseSourceNoDataValue(1, False)
    assert not np.isnan(texture(layer)).any()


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
def test_any_number_type(convert):
    result = classify(write_raster(convert(stripes())), FEATURES=["bands", "GLCM"])
    assert np.mean(read(result["OUTPUT"]) == STRIPES_TRUTH) > 0.9
    assert result["OVERALL_ACCURACY"] == 1


def test_scale_and_offset_are_applied():
    model = classify(write_raster(stripes() * 0.001 - 5), MODEL="TEMPORARY_OUTPUT")["MODEL"]
    packed = temporary("packed.tif")
    gdal.Translate(packed, write_raster(stripes()), options="-a_scale 0.001 -a_offset -5")
    np.testing.assert_array_equal(
        read(run("applymodel", INPUT=packed, MODEL=model)["OUTPUT"]), STRIPES_TRUTH
    )


@pytest.mark.parametrize("kind", ["COG", "VRT", "ENVI", "JP2OpenJPEG", "zip"])
def test_formats(kind, tmp_path):
    folder = tmp_path / "Raúl 森林"
    folder.mkdir()
    plain = write_raster(stripes(), folder / "a b.tif")
    path = str(
        folder
        / ("c d." + {"COG": "tif", "VRT": "vrt", "ENVI": "dat", "zip": "zip"}.get(kind, "jp2"))
    )
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(plain, "inner.tif")
        path = QgsRasterLayer(f"/vsizip/{path}/inner.tif")
    else:
        lossless = ["REVERSIBLE=YES", "QUALITY=100"] if kind == "JP2OpenJPEG" else []
        gdal.Translate(path, plain, format=kind, creationOptions=lossless)
    np.testing.assert_array_equal(texture(path, OUTPUT=folder / "é.tif"), texture(plain))


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        ((3, 1e-4, 0, 60, 0, -1e-4), "EPSG:4326"),
        ((2e6, 30, 0, 7e5, 0, -30), "EPSG:2264"),
        ((500000, 10, 0, 5000000, 0, -25), UTM),
        ((500000, 8, 6, 5000000, 6, -8), UTM),
        ((500000, 10, 0, 5000000, 0, 10), UTM),
        ((1e6, 20, 0, 8e6, 0, -20), "EPSG:3857"),
        ((0, 10, 0, 0, 0, -10), "+proj=laea +lat_0=12 +lon_0=34 +ellps=WGS84"),
    ],
)
def test_positions_and_areas_on_any_grid(transform, crs):
    image = write_raster(stripes(), transform=transform, crs=crs)
    sites = scratch_layer(stripe_sites(transform=transform))
    sites.setCrs(QgsRasterLayer(image).crs())
    result = classify(image, sites, REPORT="TEMPORARY_OUTPUT")
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)
    assert gdal.Open(result["OUTPUT"]).GetGeoTransform() == pytest.approx(transform)
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(sites.crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    hectares = ruler.measureArea(QgsGeometry.fromWkt(box(0, 0, 60, 30, transform))) / 1e4
    reported = report_text(result["REPORT"]).split("a 1 1,800 ")[1].split()[0]
    assert float(reported) == pytest.approx(hectares, rel=0.003)


def test_a_crs_set_only_in_qgis():
    layer = QgsRasterLayer(write_raster(stripes(), crs="EPSG:32632"), "image")
    layer.setCrs(QgsCoordinateReferenceSystem(UTM))
    output = classify(layer)["OUTPUT"]
    np.testing.assert_array_equal(read(output), STRIPES_TRUTH)
    assert QgsRasterLayer(output).crs().authid() == UTM


def test_no_georeferencing():
    image = write_raster(stripes(), transform=None, crs=None)
    assert QgsRasterLayer(image).extent().yMinimum() == -60
    result = classify(
        image, scratch_layer(stripe_sites(transform=(0, 1, 0, 0, 0, -1))), REPORT="TEMPORARY_OUTPUT"
    )
    np.testing.assert_array_equal(read(result["OUTPUT"]), STRIPES_TRUTH)
    assert QgsRasterLayer(result["OUTPUT"]).extent() == QgsRasterLayer(image).extent()
    assert "areas are in pixels" in report_text(result["REPORT"])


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


def test_a_layer_elsewhere_is_refused():
    elsewhere = write_raster(stripes(), temporary("far.tif"), transform=(0, *TRANSFORM[1:]))
    with pytest.raises(QgsProcessingException, match="'far' does not overlap"):
        classify(write_raster(stripes()), EXTRA=[elsewhere])


def test_a_virtual_layer_says_to_export():
    uri = f"?crs={UTM}&extent=500000,4999400,500900,5000000&width=90&height=60&formula=%22a@1%22"
    uri += f"&a:uri={write_raster(stripes())}&a:provider=gdal"
    layer = QgsRasterLayer(uri, "sum", "virtualraster")
    with pytest.raises(QgsProcessingException, match="Export it first"):
        texture(layer)


def test_constant_and_duplicate_bands():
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
