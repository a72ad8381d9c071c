import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsDistanceArea, QgsPointXY, QgsProject
from support import IMAGE, UTM, band_names, read, read_valid, run, stripes, temporary, write_raster

from canopymap.algorithms.raster.source import Raster


def test_terrain_equals_gdaldem(data):
    dem = str(data / "rstoolbox_landsat/dem.tif")
    elevation, slope, aspect = read(run("terrain", INPUT=dem)["OUTPUT"])
    np.testing.assert_array_equal(elevation, read_valid(dem)[0])
    for found, name in ((slope, "slope"), (aspect, "aspect")):
        expected = gdal.DEMProcessing("", dem, name, format="MEM").ReadAsArray()[1:-1, 1:-1]
        np.testing.assert_allclose(
            found[1:-1, 1:-1], np.where(expected == -9999, -1, expected), atol=2e-3
        )


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        ((3, 2e-4, 0, 60, 0, -2e-4), "EPSG:4326"),
        ((1e6, 20, 0, 8e6, 0, -20), "EPSG:3857"),
        ((2e6, 30, 0, 7e5, 0, -30), "EPSG:2264"),
        ((500000, 8, 6, 5000000, 6, -8), UTM),
        ((500000, 10, 0, 5000000, 0, 25), UTM),
    ],
)
def test_a_tilted_plane_on_any_grid(transform, crs):
    """It falls 0.3 m a metre to the east and 0.4 to the north; edges and holes change nothing."""
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(QgsCoordinateReferenceSystem(crs), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    x0, y0, step = transform[0], transform[3], abs(transform[1])
    east, north = (
        ruler.measureLine(QgsPointXY(x0, y0), QgsPointXY(*to)) / step
        for to in [(x0 + step, y0), (x0, y0 + step)]
    )
    rows, columns = np.indices((20, 30))
    x, y = (
        columns * transform[1] + rows * transform[2],
        columns * transform[4] + rows * transform[5],
    )
    heights = 900 - 0.3 * x * east - 0.4 * y * north
    heights[5:8, 5:9] = np.nan
    _, slope, aspect = read(
        run("terrain", INPUT=write_raster(heights, transform=transform, crs=crs))["OUTPUT"]
    )
    np.testing.assert_allclose(slope, np.degrees(np.arctan(0.5)) + 0 * heights, atol=0.05)
    np.testing.assert_allclose(aspect, np.degrees(np.arctan2(0.3, 0.4)) + 0 * heights, atol=0.05)


def test_terrain_on_an_images_grid():
    heights = np.tile(np.arange(50.0) * 30, (40, 1))
    dem = write_raster(heights, transform=(499700, 30, 0, 5000300, 0, -30))
    output = run("terrain", INPUT=dem, REFERENCE=write_raster(stripes()), Z_FACTOR=0.3048)["OUTPUT"]
    assert band_names(output) == ["elevation", "slope", "aspect"]
    np.testing.assert_allclose(
        read(output)[1:, 30, 30], [np.degrees(np.arctan(0.3048)), 270], atol=1e-3
    )
    assert read(output).shape == (3, 60, 90)


def test_band_files_at_mixed_resolutions():
    coarse = write_raster(
        np.full((30, 45), 7, np.uint8), temporary("B11.tif"), (500000, 20, 0, 5000000, 0, -20)
    )
    fine = write_raster(stripes()[0], temporary("B04.tif"))
    output = run("stack", LAYERS=[coarse, fine])["OUTPUT"]
    assert band_names(output) == ["B11", "B04"]
    np.testing.assert_array_equal(read(output), [np.full((60, 90), 7), stripes()[0]])
    averaged = read(run("stack", LAYERS=[coarse, fine], REFERENCE=coarse)["OUTPUT"])[1]
    np.testing.assert_allclose(averaged, stripes()[0].reshape(30, 2, 45, 2).mean(axis=(1, 3)))


def test_dates_keep_their_names_and_wavelengths():
    later = temporary("june.tif")
    gdal.Translate(later, IMAGE, bandList=[4, 3])
    output = run("stack", LAYERS=[IMAGE, later])["OUTPUT"]
    assert band_names(output)[1:] == [
        "B2 green",
        "landsat7: B3 red",
        "landsat7: B4 NIR",
        "B5 SWIR1",
        "june: B4 NIR",
        "june: B3 red",
    ]
    assert [band.wavelength for band in Raster(output).bands] == [
        485,
        560,
        660,
        835,
        1650,
        835,
        660,
    ]
