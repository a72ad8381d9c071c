import numpy as np
import processing
import pytest
from qgis.core import QgsProcessingException, QgsProject
from scipy import ndimage
from skimage.filters import threshold_multiotsu
from support import IMAGE, Log, read, read_valid, run, write_raster


def test_masks_equal_their_formulas_and_chain():
    blue, green, red, nir, _ = read_valid(IMAGE)
    lit = np.arctan(blue / np.maximum(red, green)) <= 0.88
    shadow = run("shadowmask", INPUT=IMAGE, THRESHOLD=0.88)
    np.testing.assert_array_equal(read_valid(shadow["OUTPUT"])[0], lit + 0 * blue)
    both = run("vegetationmask", INPUT=IMAGE, MASK=shadow["OUTPUT"])
    expected = (lit & ((nir - red) / (nir + red) > 0.2)) + 0 * blue
    np.testing.assert_array_equal(read_valid(both["OUTPUT"])[0], expected)
    assert 0 < both["KEPT"] == pytest.approx(np.nanmean(expected))
    assert f"keeps {np.nanmean(expected):.1%}" in both["log"]


@pytest.mark.parametrize("tile", ["chico_2020_10", "chico_2020_48", "riverside_2020_46"])
def test_the_default_finds_dark_bluish_pixels(data, tile):
    image = data / f"naip_trees/{tile}.tif"
    red, green, blue, _ = read_valid(image)
    brightness = (red + green + blue) / 3
    expected = (blue > np.maximum(red, green)) & (brightness < threshold_multiotsu(brightness)[0])
    cut = read(run("shadowmask", INPUT=image)["OUTPUT"]) == 0
    assert cut.mean() > 0.01
    assert (cut & expected).sum() / (cut | expected).sum() > 0.9


def test_scene_classes_with_a_buffer():
    codes = (
        np.random.default_rng(0)
        .choice(12, (70, 80), p=[0.1, *[0.002] * 3, 0.88, *[0.002] * 7])
        .astype(np.uint8)
    )
    for snow, cut in ((False, [1, 3, 8, 9, 10]), (True, [1, 3, 8, 9, 10, 11])):
        found = read_valid(
            run("cloudmask", INPUT=write_raster(codes), BUFFER=3, SNOW=snow)["OUTPUT"]
        )[0]
        clear = ndimage.distance_transform_edt(~np.isin(codes, cut)) > 3
        np.testing.assert_array_equal(found, np.where(codes == 0, np.nan, clear))


def test_landsat_quality_words():
    # Fill, clear land, clear water, dilated cloud, cloud, cloud shadow, snow, cirrus.
    words = np.array([[1, 21824, 21952, 21826, 22280, 23888, 30048, 54596]], np.uint16)
    found = read_valid(run("cloudmask", INPUT=write_raster(words))["OUTPUT"])
    np.testing.assert_array_equal(found[0, 0], [np.nan, 1, 1, 0, 0, 0, 1, 0])
    with pytest.raises(QgsProcessingException, match="neither SCL nor QA_PIXEL"):
        run("cloudmask", INPUT=IMAGE, BAND=1)


def test_the_layer_shows_what_was_cut():
    processing.runAndLoadResults(
        "canopymap:vegetationmask", {"INPUT": IMAGE, "OUTPUT": "TEMPORARY_OUTPUT"}, feedback=Log()
    )
    (layer,) = QgsProject.instance().mapLayers().values()
    shown = [(c.value, c.label, c.color.alpha() > 0) for c in layer.renderer().classes()]
    assert shown == [(0, "Not vegetation", True), (1, "Kept", False)]
