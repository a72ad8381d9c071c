"""The bands and the stretch in which multi-band results open."""

import numpy as np
import processing
import pytest
from downloads import landsat, placed
from qgis.core import QgsProject, QgsRasterLayer
from support import IMAGE, Log, band_names, read, run, write_raster

from canopymap.processing_provider.resources import SAMPLE
from canopymap.processing_provider.styling import style_raster


def shown(layer):
    return [band_names(layer.source())[number - 1] for number in layer.renderer().usesBands()]


def styled(path):
    layer = QgsRasterLayer(path)
    style_raster(layer)
    return layer


@pytest.mark.parametrize(
    ("tool", "settings", "names"),
    [
        ("pca", {}, ["PC1", "PC2", "PC3"]),
        ("indices", {}, ["NDVI"]),
        ("glcm", {"BANDS": "4", "WINDOWS": "3"}, ["B4 NIR contrast 3x3"]),
        ("cleanspectra", {}, ["B3 red", "B2 green", "B1 blue"]),
    ],
)
def test_a_result_opens_with_suitable_bands_stretched_to_their_values(tool, settings, names):
    given = {"INPUT": IMAGE, "OUTPUT": "TEMPORARY_OUTPUT", **settings}
    processing.runAndLoadResults(f"canopymap:{tool}", given, feedback=Log())
    (layer,) = QgsProject.instance().mapLayers().values()
    assert shown(layer) == names
    renderer = layer.renderer()
    if len(names) == 1:
        low, high = renderer.classificationMin(), renderer.classificationMax()
    else:
        stretch = renderer.redContrastEnhancement()
        low, high = stretch.minimumValue(), stretch.maximumValue()
    values = read(layer.source())[renderer.usesBands()[0] - 1]
    values = values[~np.isnan(values)]
    assert 0.9 < np.mean((low <= values) & (values <= high)) < 0.99


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["green", "red", "NIR"], ["NIR", "red", "green"]),
        (["red", "NIR"], ["red"]),
        (["B1", "B2", "B3", "B4"], ["B1", "B2", "B3"]),
        (["2020-05-01 NDVI", "2020-06-01 NDVI", "2020-07-01 NDVI"], ["2020-06-01 NDVI"]),
    ],
)
def test_the_bands_follow_their_names(names, wanted):
    values = np.random.default_rng(0).random((len(names), 20, 30), np.float32)
    values[0, :10] = np.nan
    assert shown(styled(write_raster(values, names=names, nodata=np.nan))) == wanted


def test_empty_and_constant_images_open():
    for value in (np.nan, 7):
        path = write_raster(np.full((2, 5, 5), value, np.float32), names="ab", nodata=np.nan)
        assert (styled(path).renderer().type() == "singlebandpseudocolor") == (value == 7)


def test_a_forest_under_clouds_is_green_on_its_clearest_date(tmp_path):
    cloudy = landsat(tmp_path, quality=np.tile([21824, 22280], (40, 25)))
    made = landsat(tmp_path, day="20200728")
    for name, forest in (("B2", 0.02), ("B3", 0.05), ("B4", 0.03)):
        values = forest + np.random.default_rng(0).random((40, 50)) / 100
        values[:20] = 0.8  # a cloud that the mask missed
        path = next(made.folder.glob(f"*{name}.TIF"))
        write_raster(((values + 0.2) / 2.75e-5).astype(np.uint16), path, placed(30))
    dates = [run("importproduct", INPUT=each.folder)["OUTPUT"] for each in (cloudy, made)]
    layer = styled(run("stack", LAYERS=dates)["OUTPUT"])
    assert layer.renderer().usesBands() == [11, 10, 9]
    colour = layer.renderer().block(1, layer.extent(), 50, 40).image().pixelColor(25, 30)
    assert colour.green() > 100
    assert colour.green() > colour.red() + 40 > colour.blue() + 40


def test_a_scene_that_is_nearly_all_forest_is_not_black():
    image = styled(str(SAMPLE / "sentinel2_2019-07-01.tif"))
    picture = image.renderer().block(1, image.extent(), 20, 20).image()
    greens = [picture.pixelColor(x, y).green() for x, y in np.ndindex(20, 20)]
    assert np.median(greens) > 55


def test_change_maps_show_the_image_where_nothing_changed():
    before, after = (str(SAMPLE / f"sentinel2_{year}-07-01.tif") for year in (2018, 2019))
    made = run("detectchange", BEFORE=before, AFTER=after, VEGETATION="TEMPORARY_OUTPUT")
    for name in ("OUTPUT", "VEGETATION"):
        layer = styled(made[name])
        opaque = [each.color.alpha() > 0 for each in layer.renderer().classes()]
        assert opaque == [False] + [True] * (len(opaque) - 1)
