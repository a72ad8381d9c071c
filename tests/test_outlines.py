"""The tracer of labelled pixels, against scikit-image's patches and GDAL's rasteriser."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal, ogr
from skimage.measure import label

from canopymap.algorithms.objects.outlines import outlines

TRANSFORMS = [(500000.1, 0.3, 0, 4100000.7, 0, -0.3), (10, 0.8, 0.6, 20, 0.6, -0.8)]


def burnt(polygons, shape, transform):
    """The number, from 1, of the polygon at each pixel."""
    raster = gdal.GetDriverByName("MEM").Create("", shape[1], shape[0], 1, gdal.GDT_Int32)
    raster.SetGeoTransform(transform)
    source = ogr.GetDriverByName("Memory").CreateDataSource("")
    layer = source.CreateLayer("polygons")
    layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
    for number, polygon in enumerate(polygons, 1):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(polygon)
        feature["number"] = number
        layer.CreateFeature(feature)
    gdal.RasterizeLayer(raster, [1], layer, options=["ATTRIBUTE=number"])
    return raster.ReadAsArray()


@settings(max_examples=150)
@given(st.integers(0, 9999), st.integers(1, 14), st.floats(0, 1), st.sampled_from(TRANSFORMS))
def test_each_patch_becomes_one_valid_polygon(seed, height, filled, transform):
    generator = np.random.default_rng(seed)
    labels = generator.integers(0, 3, (height, 12))
    labels[generator.random(labels.shape) < filled] = 5
    found = outlines(labels, transform)
    polygons = [ogr.CreateGeometryFromWkb(wkb) for wkb in found.polygons]
    assert len(polygons) == label(labels, connectivity=1).max()
    assert all(polygon.IsValid() for polygon in polygons)
    assert [polygon.WkbSize() for polygon in polygons] == [len(wkb) for wkb in found.polygons]
    numbers = burnt(polygons, labels.shape, transform)
    assert np.array_equal(np.append(0, found.labels)[numbers], labels)
    assert np.array_equal(np.bincount(numbers.ravel())[1:], found.pixels)
    assert np.all(np.diff(found.labels) >= 0)


def test_a_block_gets_the_coordinates_of_the_whole_image():
    labels = np.zeros((40, 50), int)
    labels[31:36, 42:47] = 1
    whole = outlines(labels, TRANSFORMS[0])
    assert outlines(labels[30:, 41:], TRANSFORMS[0], (30, 41)).polygons == whole.polygons
    assert ogr.CreateGeometryFromWkb(whole.polygons[0]).Boundary().GetPointCount() == 5
    assert outlines(labels[:9], TRANSFORMS[0]).polygons == []
