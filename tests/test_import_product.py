"""Sentinel-2 and Landsat downloads, against the arithmetic of their metadata."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import processing
import pytest
from downloads import CLEAR_QA, add_level_1c_mask, landsat, packed, placed, sentinel, write_jp2
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProject,
)
from scipy import ndimage
from support import (
    Log,
    band_names,
    box,
    read,
    run,
    scratch_layer,
    use_small_tiles,
    use_tiles_of,
    write_raster,
)
from workflows.chain import Ask, Chain

from canopymap.algorithms.products.resampling import Layer, with_pixel_size
from canopymap.algorithms.raster.grid import Grid
from canopymap.algorithms.raster.source import Raster

LAND = ["B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12"]
# Every scene class, each in five columns of 20 m.
CLASSES = np.tile(np.repeat(np.arange(12), 5), (60, 1))


def imported(product, **settings):
    return run("importproduct", INPUT=product, **settings)


def bands_of(result):
    values = read(result["OUTPUT"])
    return dict(zip(band_names(result["OUTPUT"]), values.reshape(-1, *values.shape[-2:])))


def enlarged(values, side):
    return np.kron(values, np.ones((side // len(values),) * 2, values.dtype))


def assert_bands(result, wanted, removed=False):
    found = bands_of(result)
    assert list(found) == list(wanted)
    for name, values in found.items():
        truth = np.where(removed, np.nan, enlarged(wanted[name], len(values)))
        np.testing.assert_allclose(values, truth, rtol=0, atol=2e-7, err_msg=name)


def only(made, *names):
    return {name: made.bands[name] for name in names}


def refused(product, message, **settings):
    with pytest.raises(QgsProcessingException, match=message) as caught:
        imported(product, **settings)
    assert "Traceback" not in str(caught.value)


@pytest.fixture(scope="module")
def level_2a(tmp_path_factory):
    return sentinel(tmp_path_factory.mktemp("Raúl [森林]"), scl=CLASSES)


@pytest.fixture(scope="module")
def clear(tmp_path_factory):
    return sentinel(tmp_path_factory.mktemp("clear"), codes=["2", "3", "4", "5", "8", "12"])


def test_the_real_landsat_product(data, tmp_path):
    (folder,) = data.glob("products/LC08*")
    metadata = json.loads(next(folder.glob("*MTL.json")).read_text())["LANDSAT_METADATA_FILE"]
    gains, wanted = metadata["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"], {}
    for n in range(1, 8):
        stored = read(next(folder.glob(f"*SR_B{n}.TIF")))
        gain, offset = (float(gains[f"REFLECTANCE_{key}_BAND_{n}"]) for key in ("MULT", "ADD"))
        wanted[f"B{n}"] = np.where(stored > 0, stored * gain + offset, np.nan)
    removed = read(next(folder.glob("*QA_PIXEL.TIF"))) & 0b11111 > 0
    for product in (folder, packed(folder, "tar", tmp_path), *folder.glob("*_MTL.*")):
        result = imported(product)
        assert_bands(result, wanted, removed)
        assert {band.date for band in Raster(result["OUTPUT"]).bands} == {"2019-12-01"}
    assert_bands(imported(folder, CLOUDS=False), wanted)


@pytest.mark.parametrize(
    ("satellite", "offset", "names", "date"),
    [
        ("S2A", -1000, ["B2", "B3", "B4", "B8A", "B11", "B12"], "2022-10-05"),
        ("S2B", 0, LAND, "2021-01-22"),
    ],
)
def test_the_real_sentinel_products(satellite, offset, names, date, data, tmp_path):
    (folder,) = data.glob(f"products/{satellite}*")
    assert (">-1000</BOA_ADD_OFFSET>" in (folder / "MTD_MSIL2A.xml").read_text()) == bool(offset)
    # Decoding all of the large product would take seconds.
    top, left, side = (700, 200, 300) if offset else (0, 0, 100)

    def part(pattern):
        dataset = gdal.Open(str(min(folder.glob(f"GRANULE/*/IMG_DATA/*/*_{pattern}.jp2"))))
        return dataset.ReadAsArray(left, top, side, side).astype(float)

    stored = {name: part(f"B{name[1:].zfill(2)}_*") for name in names}
    wanted = {name: np.where(v > 0, (v + offset) / 1e4, np.nan) for name, v in stored.items()}
    removed = np.isin(part("SCL_60m" if offset else "SCL_20m"), (0, 1, 3, 8, 9, 10))
    assert 0 < removed.mean() < 0.9
    extent = {"EXTENT": "511980,529980,5840040,5858040"} if offset else {}
    for product in (folder, packed(folder, "zip", tmp_path)):
        result = imported(product, **extent)
        assert_bands(result, wanted, removed)
        assert {band.date for band in Raster(result["OUTPUT"]).bands} == {date}
        assert ("B05_20m.jp2" in result["log"]) == ("B04_10m.jp2" in result["log"]) == bool(offset)


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("satellite", [4, 5, 7, 8, 9])
def test_every_landsat(satellite, level, tmp_path):
    quality = np.full((40, 50), CLEAR_QA)
    quality[10:18] |= 1 << np.arange(8)[:, None]
    made, removed = landsat(tmp_path, satellite, level, quality), np.zeros((40, 50), bool)
    removed[10:15] = True
    wanted = {name: values for name, values in made.bands.items() if name not in ("B8", "B9")}
    archive, metadata = packed(made.folder, "tar"), next(made.folder.glob("*MTL.txt"))
    # As an editor on Windows saves it.
    metadata.write_bytes(metadata.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    for product in (made.folder, archive):
        result = imported(product)
        assert_bands(result, wanted, removed)
    assert result["CLOUD_COVER"] == pytest.approx(4 / 39)
    red, nir = (wanted[name] for name in (("B4", "B5") if satellite > 7 else ("B3", "B4")))
    found = read(run("indices", INPUT=result["OUTPUT"], INDICES=["DVI"])["OUTPUT"])
    np.testing.assert_allclose(found, np.where(removed, np.nan, nir - red), atol=1e-6)


def test_the_panchromatic_band_keeps_its_own_grid(tmp_path):
    made = landsat(tmp_path, 8, 1)
    result = imported(made.folder, BANDS="B8, B4")
    assert gdal.Open(result["OUTPUT"]).GetGeoTransform() == placed(15, 7.5)
    found = bands_of(result)
    np.testing.assert_allclose(found["B8"], made.bands["B8"], atol=1e-7)
    np.testing.assert_allclose(found["B4"][::2, ::2], made.bands["B4"], atol=1e-7)


def test_every_form_of_a_download_gives_the_same_and_is_left_as_it_was(level_2a, tmp_path):
    folder = level_2a.folder
    archives = [packed(folder, kind, tmp_path) for kind in ("zip", "tar", "gztar")]
    # Browsers and users rename archives.
    renamed = [shutil.copy(a, tmp_path / n) for a, n in zip(archives, ("A.ZIP", "b.tgz", "c.tar"))]
    (tmp_path / "alone").mkdir()
    packed(folder, "zip", tmp_path / "alone")
    inner = [folder / "MTD_MSIL2A.xml", next(folder.rglob("*B02_10m.jp2")), f"{folder}/"]
    before = {*tmp_path.rglob("*"), *folder.rglob("*")}
    removed = enlarged(np.isin(CLASSES, (0, 1, 3, 8, 9, 10)), 120)
    for product in (*archives, *renamed, *inner, folder.parent, tmp_path / "alone"):
        assert_bands(imported(product, BANDS="B4 B8A"), only(level_2a, "B4", "B8A"), removed)
    assert {*tmp_path.rglob("*"), *folder.rglob("*")} == before
    use_small_tiles()
    result = imported(archives[2])
    assert_bands(result, only(level_2a, *LAND), removed)
    red = Raster(result["OUTPUT"]).bands[2]
    assert (red.label, red.wavelength, red.date, red.colour) == ("B4", 665, "2023-06-14", "red")


def test_snow_and_a_buffer_are_removed_on_request(tmp_path):
    scl = np.full((60, 60), 4)
    scl[14:17, 30:33], scl[40, 0], scl[50:] = 9, 11, 0
    made = sentinel(tmp_path, codes=["5"], scl=scl)
    use_tiles_of(8)
    near = ndimage.distance_transform_edt(scl < 9) <= 3
    assert_bands(imported(made.folder, SNOW=True, BUFFER=3), made.bands, near | (scl == 0))


@pytest.mark.parametrize(("metres", "factor"), [(20, 2), (60, 6), (30, 3)])
def test_a_coarser_pixel_is_the_mean_unless_part_of_it_is_cloud(metres, factor, level_2a):
    def reduced(values):
        return values.reshape(120 // factor, factor, -1, factor).mean(axis=(1, 3))

    result = imported(level_2a.folder, BANDS="8", RESOLUTION=metres)
    removed = reduced(enlarged(np.isin(CLASSES, (0, 1, 3, 8, 9, 10)), 120)) > 0
    assert_bands(result, {"B8": reduced(level_2a.bands["B8"])}, removed)
    assert gdal.Open(result["OUTPUT"]).GetGeoTransform() == placed(metres)


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 9))
def test_resampling_is_exact_in_any_tiles(seed, size, tile):
    values = np.random.default_rng(seed).random((11, 13), np.float32)
    values[values < 0.02] = np.nan
    source = Grid(11, 13, placed(6))
    layer = Layer(source, lambda window: values[window.within(source.window)].copy())
    grid = with_pixel_size(source, size)
    fine = np.kron(values, np.ones((6, 6)))[: grid.height * size, : grid.width * size]
    cells = fine.reshape(grid.height, size, grid.width, size)
    wanted = cells.mean(axis=(1, 3)) if size > 6 else cells[:, size // 2, :, size // 2]
    whole = layer.on(grid, grid.window)
    np.testing.assert_allclose(whole, wanted, 1e-5)
    for window in grid.window.split(tile, 30):
        np.testing.assert_array_equal(layer.on(grid, window), whole[window.within(grid.window)])


def _feature(kind, *rings):
    lists = (" ".join(re.findall(r"[\d.]+", box(*ring, placed(60)))) for ring in rings)
    parts = "".join(
        f'<gml:{side}><gml:LinearRing><gml:posList srsDimension="2">{points}</gml:posList>'
        f"</gml:LinearRing></gml:{side}>"
        for side, points in zip(("exterior", "interior"), lists)
    )
    return (
        f'<eop:MaskFeature gml:id="{kind}.0"><eop:maskType codeSpace="urn:a">{kind}</eop:maskType>'
        f'<eop:extentOf><gml:Polygon gml:id="p">{parts}</gml:Polygon></eop:extentOf></eop:MaskFeature>'
    )


@pytest.mark.parametrize("offset", [-1000, 0], ids=["a raster mask", "a mask of polygons"])
def test_level_1c_loses_its_clouds_and_the_dark_ground_behind_them(offset, tmp_path):
    flags, dark = np.zeros((3, 20, 20), np.uint8), np.zeros((20, 20), bool)
    flags[0, 4:6, 10:12], flags[1, 12:17, 10:15], flags[2, 19] = 1, 1, 1
    flags[1, 13:15, 11:13] = 0
    dark[[4, 12]] = True
    made = sentinel(tmp_path, "1C", offset, ["4", "8A", "10"], dark=enlarged(dark, 60))
    assert "this product has no cloud mask" in imported(made.folder)["log"]
    mask = add_level_1c_mask(made.folder, "MSK_CLASSI_B00.jp2" if offset else "MSK_CLOUDS_B00.gml")
    refused(made.folder, f"'{mask.name}' is missing")
    if offset:
        write_jp2(flags, mask, 60)
    else:
        mask.write_text('<?xml version="1.0"?>\n<eop:Mask gml:id="clear"></eop:Mask>')
        assert imported(made.folder)["CLOUD_COVER"] == 0
        cirrus = _feature("CIRRUS", (12, 10, 17, 15), (13, 11, 15, 13))
        mask.write_text(f"<eop:Mask>{_feature('OPAQUE', (4, 10, 6, 12))}{cirrus}</eop:Mask>")
    removed = flags[:2].any(axis=0)
    removed[4, 5:10] = True  # the sun is in the east
    for product in (made.folder, packed(made.folder, "zip")):
        assert_bands(imported(product), only(made, "B4", "B8A"), enlarged(removed, 120))
    assert_bands(imported(made.folder, BANDS="all", CLOUDS=False), made.bands)


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("b04;B8a", "B4 B8A"),
        ("B7 - B9, 2", "B7 B8 B8A B9 B2"),
        ("nir, Red, 4", "B8 B4"),
        (["B11", "B2"], "B11 B2"),
    ],
)
def test_bands_are_chosen_by_the_sensors_names(typed, names, level_2a):
    result = imported(level_2a.folder, BANDS=typed, CLOUDS=False)
    assert_bands(result, only(level_2a, *names.split()))


def test_a_study_area_in_another_crs_reads_only_its_part(tmp_path):
    made = landsat(tmp_path)
    path = next(made.folder.glob("*B4.TIF"))
    write_raster(read(path), path, placed(30), options=["BLOCKYSIZE=4"])
    path.write_bytes(path.read_bytes()[:-300])
    refused(made.folder, f"Could not read the raster '{path.name}'")
    area = scratch_layer([(box(*b, placed(30)), "") for b in ((2, 5, 6, 9), (6, 5, 12, 20))])
    given = {"INPUT": area, "TARGET_CRS": "EPSG:4326", "OUTPUT": "memory:"}
    result = imported(made.folder, AREA=processing.run("native:reprojectlayer", given)["OUTPUT"])
    outside = np.zeros((10, 15), bool)
    outside[:4, 4:] = True
    assert_bands(result, {name: v[2:12, 5:20] for name, v in made.bands.items()}, outside)
    assert gdal.Open(result["OUTPUT"]).GetGeoTransform() == (500150, 30, 0, 4999940, 0, -30)
    refused(made.folder, "does not overlap", EXTENT="10,11,10,11 [EPSG:4326]")
    refused(made.folder, "only fill here", EXTENT="500000,500030,4999970,5000000")


def test_missing_files_are_named(tmp_path):
    made = landsat(tmp_path)
    stem = made.folder.name
    (made.folder / f"{stem}_SR_B5.TIF").unlink()
    result = imported(made.folder)
    assert f"no B5, because these files are missing: {stem}_SR_B5.TIF" in result["log"]
    assert_bands(result, only(made, "B1", "B2", "B3", "B4", "B6", "B7"))
    refused(made.folder, f"missing: {stem}_SR_B5.TIF.*B4, B6", BANDS="4, 5")
    (made.folder / f"{stem}_QA_PIXEL.TIF").unlink()
    refused(made.folder, f"'{stem}_QA_PIXEL.TIF' is missing.*CLOUDS")
    assert_bands(imported(made.folder, CLOUDS=False, BANDS="4"), only(made, "B4"))
    (made.folder / f"{stem}_MTL.txt").unlink()
    refused(made.folder, "metadata file is missing.*_MTL.txt")


def test_bad_input_is_explained(clear, tmp_path):
    refused(tmp_path / "nothing.zip", "does not exist")
    refused(write_raster(CLASSES.astype(np.uint8)), "not a Sentinel-2 or Landsat product")
    refused(clear.folder, "no reflectance band 'B10'", BANDS="B2, B10")
    refused(clear.folder, "pixel size in metres is 0.0001", RESOLUTION=0.0001)
    for kind in ("zip", "tar", "gztar"):
        archive = Path(packed(clear.folder, kind, tmp_path))
        archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 2])
        refused(archive, "damaged or incomplete")
    copy = shutil.copytree(clear.folder, tmp_path / "copy")
    metadata = copy / "MTD_MSIL2A.xml"
    metadata.write_text(metadata.read_text().partition("<BOA_ADD_OFFSET")[0])
    refused(copy, "'MTD_MSIL2A.xml', which may be damaged")
    first, second = (landsat(tmp_path / "two", day=day) for day in ("20200712", "20200728"))
    refused(tmp_path / "two", "holds 2 products")
    band = next(first.folder.glob("*B4.TIF"))
    refused(first.folder, "is also an input", BANDS="2", OUTPUT=band)
    write_raster(first.bands["B4"], band, placed(30))
    refused(first.folder, "is not as it was delivered")
    metadata = next(second.folder.glob("*MTL.txt"))
    metadata.write_text(metadata.read_text().replace("OLI_TIRS", "MSS"))
    refused(second.folder, "does not describe the reflectance bands")


def test_a_cut_band_file_is_named(data, tmp_path):
    (folder,) = data.glob("products/S2A*")
    band = next(folder.rglob("*B04_60m.jp2"))
    shutil.copy(folder / "MTD_MSIL2A.xml", tmp_path)
    (tmp_path / band.name).write_bytes(band.read_bytes()[:200_000])
    refused(tmp_path, f"Could not read the raster '{band.name}'", CLOUDS=False)


def test_another_tool_points_to_this_one(clear, tmp_path):
    other = landsat(tmp_path).folder
    products = [
        clear.folder,
        clear.folder / "MTD_MSIL2A.xml",
        packed(clear.folder, "zip", tmp_path),
    ]
    for product in (*products, other, packed(other, "tar"), *other.glob("*MTL.txt")):
        for tool, inputs in (("pca", {"INPUT": product}), ("stack", {"LAYERS": [str(product)]})):
            with pytest.raises(QgsProcessingException, match="canopymap:importproduct"):
                run(tool, **inputs)


def test_no_tool_scales_the_result_again(clear):
    image = imported(clear.folder)["OUTPUT"]
    nir, swir2, edge, red = (enlarged(clear.bands[name], 120) for name in ("B8", "B12", "B5", "B4"))
    wanted = [(nir - swir2) / (nir + swir2), (nir - edge) / (nir + edge), nir - red]
    copies = run("reflectance", INPUT=image)["OUTPUT"], run("stack", LAYERS=[image])["OUTPUT"]
    typed = {"SENSOR": "Sentinel-2", "SCALE": 0.0001, "OFFSET": -0.1}
    for source, settings in ((image, {}), (image, typed), *((copy, {}) for copy in copies)):
        found = run("indices", INPUT=source, INDICES=["NBR", "NDRE", "DVI"], **settings)["OUTPUT"]
        np.testing.assert_allclose(read(found), wanted, atol=1e-6)
    assert not {"NBR", "NDRE"} & set(band_names(run("indices", INPUT=image)["OUTPUT"]))


def test_it_chains_in_a_saved_model_and_loads_in_natural_colour(tmp_path):
    made = landsat(tmp_path)
    path = next(made.folder.glob("*B5.TIF"))
    write_raster(read(path) // 20 + np.uint16([9000] * 25 + [25000] * 25), path, placed(30))
    rows = [
        (box(t, x, t + 5, x + 9, placed(30)), str(x // 25 + 1)) for t in (5, 30) for x in (5, 35)
    ]
    chain = Chain("Product", "A test.")
    image = chain.step("a", "importproduct", "Import", {"OUTPUT": "Image"}, INPUT=Ask("INPUT"))
    sites = {"TRAINING": Ask("TRAINING"), "FIELD": "class"}
    chain.step("b", "classify", "Classify", {"OUTPUT": "Map"}, INPUT=image, **sites)
    model, saved = QgsProcessingModelAlgorithm(), str(tmp_path / "a.model3")
    assert chain.finished().toFile(saved) and model.fromFile(saved)
    given = {each.name(): "TEMPORARY_OUTPUT" for each in model.destinationParameterDefinitions()}
    given.update(INPUT=str(made.folder), TRAINING=scratch_layer(rows))
    processing.runAndLoadResults(model, given, feedback=Log())
    given = {"INPUT": packed(made.folder, "gztar"), "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("canopymap:importproduct", given, feedback=Log())
    layers = {layer.name(): layer for layer in QgsProject.instance().mapLayers().values()}
    assert np.mean(read(layers["Map"].source()) == np.repeat([1, 2], 25)) > 0.95
    for name in ("Image", "Landsat 8 Level 2 2020-07-12"):
        assert layers[name].renderer().usesBands() == [4, 3, 2]
