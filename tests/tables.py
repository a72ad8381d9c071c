"""Ways to make point layers and read vector results."""

from osgeo import gdal
from qgis.core import QgsVectorLayer
from support import TRANSFORM

from canopymap.processing_provider.layers import plain


def point(row, column, transform=TRANSFORM):
    """WKT of a pixel's centre."""
    x, y = gdal.ApplyGeoTransform(transform, float(column) + 0.5, float(row) + 0.5)
    return f"POINT({x!r} {y!r})"


def records(result):
    """A dict for each feature, with its geometry under 'shape'."""
    layer = result if isinstance(result, QgsVectorLayer) else QgsVectorLayer(result)
    names = layer.fields().names()
    return [
        {**dict(zip(names, map(plain, feature.attributes()))), "shape": feature.geometry()}
        for feature in layer.getFeatures()
    ]


def column(result, name):
    return [record[name] for record in records(result)]
