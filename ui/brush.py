"""The map tool that paints strokes with the mouse."""

from __future__ import annotations

from typing import Callable

from qgis.core import QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

_BUTTONS = (Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton)


class Brush(QgsMapTool):
    """`stroked` carries a polygon in the canvas's CRS, and whether the right button drew it.

    `radius` gives the brush's size in screen pixels.
    """

    stroked = pyqtSignal(QgsGeometry, bool)

    def __init__(self, canvas: QgsMapCanvas, radius: Callable[[], float]) -> None:
        super().__init__(canvas)
        self._radius = radius
        self._points: list[QgsPointXY] = []
        self._outline = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
        self._outline.setFillColor(QColor(255, 255, 255, 90))
        self._outline.setStrokeColor(QColor("black"))

    def canvasPressEvent(self, event: QgsMapMouseEvent | None) -> None:
        if event.button() in _BUTTONS:
            self._points = [event.mapPoint()]

    def canvasMoveEvent(self, event: QgsMapMouseEvent | None) -> None:
        if self._points:
            self._points.append(event.mapPoint())
        self._outline.setToGeometry(self._shape(self._points or [event.mapPoint()]), None)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent | None) -> None:
        if self._points and event.button() in _BUTTONS:
            shape = self._shape([*self._points, event.mapPoint()])
            self._clear()
            self.stroked.emit(shape, event.button() == Qt.MouseButton.RightButton)

    def deactivate(self) -> None:
        self._clear()
        super().deactivate()

    def remove(self) -> None:
        self.canvas().scene().removeItem(self._outline)

    def _clear(self) -> None:
        self._points = []
        self._outline.reset(QgsWkbTypes.GeometryType.PolygonGeometry)

    def _shape(self, points: list[QgsPointXY]) -> QgsGeometry:
        radius = self._radius() * self.canvas().mapUnitsPerPixel()
        if all(point == points[0] for point in points):
            return QgsGeometry.fromPointXY(points[0]).buffer(radius, 6)
        return QgsGeometry.fromPolylineXY(points).buffer(radius, 6)
