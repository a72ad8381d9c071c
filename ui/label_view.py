"""Shows one pixel on the image, and nothing that could tell its class on the map."""

from __future__ import annotations

import math

from qgis.core import (
    QgsCoordinateTransform,
    QgsGeometry,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsUnitTypes,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.gui import QgsMapCanvas, QgsRubberBand, QgsVertexMarker
from qgis.PyQt.QtGui import QColor

from .training_layer import transform_between
from .widgets import outline_band

# The first view is this wide on the ground, within these limits in the map's pixels.
_VIEW_METRES, _VIEW_PIXELS = 25, (60, 200)


class BlindView:
    """Limits the canvas to the image and web maps. The layer tree is left as it is."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self._image: QgsRasterLayer | None = None
        self._earlier_view: QgsRectangle | None = None
        self.outlines: list[QgsRubberBand] = []
        self._rings: list[QgsVertexMarker] = []
        # Black under yellow shows on any image. The ring leads the eye to a small pixel.
        for colour, width in (("black", 3), ("#ffee00", 1)):
            ring = QgsVertexMarker(canvas)
            ring.setIconType(QgsVertexMarker.IconType.ICON_CIRCLE)
            ring.setIconSize(70)
            ring.setColor(QColor(colour))
            ring.setPenWidth(width)
            ring.hide()
            self.outlines.append(outline_band(canvas, QColor(colour), width))
            self._rings.append(ring)
        canvas.layersChanged.connect(self._hide_layers)

    def use_image(self, image: QgsRasterLayer | None) -> None:
        """Hides every layer but this image and web maps. With None, it shows them again."""
        if image is self._image:
            return
        self._image = image
        if image is None:
            self.clear()
            if self._earlier_view is not None:  # or the map would appear at the next point
                self._canvas.setExtent(self._earlier_view)
            self._earlier_view = None
        self._canvas.setLayers(self._wanted_layers())

    def show_pixel(self, point: QgsPointXY, sample: QgsVectorLayer, grid: QgsRasterLayer) -> None:
        """Centres the pixel of `grid` under `point`. After the first, the user's scale is kept."""
        point, extent = transform_between(sample, grid).transform(point), grid.extent()
        width, height = extent.width() / grid.width(), extent.height() / grid.height()
        left = extent.xMinimum() + width * math.floor((point.x() - extent.xMinimum()) / width)
        top = extent.yMaximum() - height * math.floor((extent.yMaximum() - point.y()) / height)
        pixel = QgsGeometry.fromRect(QgsRectangle(left, top - height, left + width, top))
        crs = self._canvas.mapSettings().destinationCrs()
        pixel.transform(QgsCoordinateTransform(grid.crs(), crs, QgsProject.instance()))
        box = pixel.boundingBox()
        if self._earlier_view is not None:
            self._canvas.setCenter(box.center())
        else:
            metre = QgsUnitTypes.DistanceUnit.DistanceMeters
            size = height * QgsUnitTypes.fromUnitToUnitFactor(grid.crs().mapUnits(), metre)
            view = QgsRectangle(box)
            view.scale(min(max(_VIEW_METRES / size, _VIEW_PIXELS[0]), _VIEW_PIXELS[1]))
            self._earlier_view = self._canvas.extent()
            self._canvas.setExtent(view)
        self._canvas.refresh()
        for outline, ring in zip(self.outlines, self._rings):
            outline.setToGeometry(pixel, crs)
            ring.setCenter(box.center())
            ring.show()

    def clear(self) -> None:
        for outline, ring in zip(self.outlines, self._rings):
            outline.reset(QgsWkbTypes.GeometryType.PolygonGeometry)
            ring.hide()

    def remove(self) -> None:
        self._canvas.layersChanged.disconnect(self._hide_layers)
        for item in (*self.outlines, *self._rings):
            self._canvas.scene().removeItem(item)
        self.outlines, self._rings = [], []

    def _wanted_layers(self) -> list[QgsMapLayer]:
        root = QgsProject.instance().layerTreeRoot()
        checked = root.checkedLayers()
        shown = [layer for layer in root.layerOrder() if layer in checked]
        if self._image is None:
            return shown
        allowed = [each for each in shown if each is self._image or each.providerType() == "wms"]
        return allowed if self._image in allowed else [self._image, *allowed]

    def _hide_layers(self) -> None:
        """QGIS sets the canvas's layers again whenever the layer tree changes."""
        if self._image is not None and self._canvas.layers() != self._wanted_layers():
            self._canvas.setLayers(self._wanted_layers())
