"""The two ways to add a site: QGIS's own digitising tool, and the magic wand."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.gui import QgsMapTool, QgsMapToolCapture, QgsMapToolDigitizeFeature, QgsMapToolEmitPoint
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.options import GROWN_PIXELS, TOLERANCE
from ..algorithms.raster.source import Source
from ..processing_provider import layers, resources
from . import training_layer
from .background import Calls, Lane
from .class_style import ClassEntry
from .classes import Classes
from .session import Session
from .widgets import row, slider, stack, tool_button

_SHAPES, _MODES = QgsWkbTypes.GeometryType, QgsMapToolCapture.CaptureMode
_CAPTURES = {
    _SHAPES.PolygonGeometry: ("Polygon", _MODES.CapturePolygon, "/mActionCapturePolygon.svg"),
    _SHAPES.LineGeometry: ("Line", _MODES.CaptureLine, "/mActionCaptureLine.svg"),
    _SHAPES.PointGeometry: ("Point", _MODES.CapturePoint, "/mActionCapturePoint.svg"),
}


class Digitiser(QgsMapToolDigitizeFeature):
    pressed = pyqtSignal()

    def canvasPressEvent(self, event: Any) -> None:
        self.pressed.emit()
        super().canvasPressEvent(event)


class Drawing(QWidget):
    """The drawing buttons. `chosen` returns the class for a new site."""

    refused = pyqtSignal(str)

    def __init__(
        self, iface: Any, session: Session, chosen: Callable[[], ClassEntry | None]
    ) -> None:
        super().__init__()
        self._iface, self._session, self._chosen = iface, session, chosen
        self._canvas = iface.mapCanvas()
        self._classes: Classes | None = None
        self.growing = Lane()
        self.growing.failed.connect(self.refused)
        self._wand = QgsMapToolEmitPoint(self._canvas)
        self._wand.canvasClicked.connect(self._grow)
        self._digitisers: dict[object, Digitiser] = {}
        tip = "Click each corner, and right-click to finish"
        self.draw_button = tool_button("/mActionCapturePolygon.svg", tip, self._toggle, "Polygon")
        tip = "Click a pixel to add the similar pixels around it"
        self.wand_button = tool_button(resources.icon("wand"), tip, self._toggle_wand, "Wand")
        self.tolerance = slider("Wand tolerance: move right to select more pixels")
        self.save_button = tool_button("/mActionSaveEdits.svg", "Save the sites", self.save)
        for button in (self.draw_button, self.wand_button):
            button.setCheckable(True)
        stack(self, row(self.draw_button, self.wand_button, self.tolerance, self.save_button))
        self._canvas.mapToolSet.connect(self._show_tool)

    @property
    def active(self) -> bool:
        return self.draw_button.isChecked() or self.wand_button.isChecked()

    def refresh(self) -> None:
        classes = self._session.classes
        if classes is not self._classes or self._chosen() is None:
            self._classes = classes
            self.stop()
        shape = classes.layer.geometryType() if classes else _SHAPES.PolygonGeometry
        ready = self._chosen() is not None and shape in _CAPTURES
        title, _, icon = _CAPTURES.get(shape, _CAPTURES[_SHAPES.PolygonGeometry])
        self.draw_button.setText(title)
        self.draw_button.setIcon(QgsApplication.getThemeIcon(icon))
        self.draw_button.setEnabled(ready)
        grows = ready and shape == _SHAPES.PolygonGeometry and self._session.image is not None
        self.wand_button.setEnabled(grows)
        self.tolerance.setEnabled(grows)
        self.save_button.setEnabled(bool(classes and classes.layer.isModified()))

    def start(self) -> None:
        """Activates the digitising tool, unless it or the wand is already active."""
        if not self.active and self.draw_button.isEnabled() and self._open_layer():
            shape = self._classes.layer.geometryType()
            if shape not in self._digitisers:
                tool = Digitiser(self._canvas, self._iface.cadDockWidget(), _CAPTURES[shape][1])
                tool.pressed.connect(self._open_layer)
                tool.digitizingCompleted.connect(self._digitised)
                self._digitisers[shape] = tool
            self._canvas.setMapTool(self._digitisers[shape])
        self._show_tool()

    def stop(self) -> None:
        self.growing.cancel()
        for tool in self._digitisers.values():
            tool.stopCapturing()
        if self._canvas.mapTool() in self._tools():
            self._canvas.unsetMapTool(self._canvas.mapTool())
            self._iface.actionPan().trigger()
        self._show_tool()

    def save(self, layer: QgsVectorLayer | None = None) -> None:
        self._attempt(partial(training_layer.save, self._classes.layer if layer is None else layer))

    def remove(self) -> None:
        self.stop()
        self._canvas.mapToolSet.disconnect(self._show_tool)
        self.growing.close()
        for tool in self._tools():
            tool.deleteLater()

    def _tools(self) -> list[QgsMapTool]:
        return [self._wand, *self._digitisers.values()]

    def _toggle(self) -> None:
        wanted = self.draw_button.isChecked()
        self.stop()
        if wanted:
            self.start()
            self._canvas.setFocus()

    def _toggle_wand(self) -> None:
        wanted = self.wand_button.isChecked()
        self.stop()
        if wanted and self._open_layer():
            self._canvas.setMapTool(self._wand)
            self._canvas.setFocus()

    def _show_tool(self, *_: object) -> None:
        tool = self._canvas.mapTool()
        self.wand_button.setChecked(tool is self._wand)
        self.draw_button.setChecked(tool in self._digitisers.values())

    def _open_layer(self) -> bool:
        """Makes the layer active and editable, since digitising and Undo act on the active layer."""
        if self._classes is None:
            return False
        self._iface.setActiveLayer(self._classes.layer)
        return self._attempt(partial(training_layer.start_editing, self._classes.layer))

    def _attempt(self, action: Callable[[], None]) -> bool:
        try:
            action()
        except CanopyError as error:
            self.refused.emit(str(error))
            return False
        return True

    def _digitised(self, feature: QgsFeature) -> None:
        self._add(self._chosen(), feature.geometry())

    def _add(self, entry: ClassEntry | None, shape: QgsGeometry) -> None:
        if entry and self._classes and self._open_layer():
            layer, field = self._classes.layer, self._classes.field
            self._attempt(partial(training_layer.add_site, layer, field, entry, shape))

    def _grow(self, point: QgsPointXY, button: Qt.MouseButton) -> None:
        image, entry = self._session.image, self._chosen()
        if button != Qt.MouseButton.LeftButton or image is None or self._classes is None:
            return
        seed = self._canvas.mapSettings().mapToLayerCoordinates(image, point)
        to_layer = training_layer.transform_between(image, self._classes.layer)
        # Each quarter of the slider doubles the tolerance, and the maximum radius with it.
        factor = 2 ** ((self.tolerance.value() - 50) / 25)
        limits = TOLERANCE * factor, round(GROWN_PIXELS * max(factor, 1) ** 2)
        pixel_area = image.rasterUnitsPerPixelX() * image.rasterUnitsPerPixelY()

        def work(source: Source, run_context: RunContext) -> Calls:
            wkb = cache.grower(source, run_context).polygon_at(seed.x(), seed.y(), *limits)
            if wkb is None:
                raise CanopyError("The image has no value there. Click on the image.")
            shape = QgsGeometry()
            shape.fromWkb(wkb)
            if shape.area() < 1.5 * pixel_area:
                raise CanopyError(
                    "No neighbour is similar to that pixel. Move the wand's slider right, or draw "
                    "a polygon."
                )
            shape.transform(to_layer)
            yield partial(self._add, entry, shape)

        cache = self._session.work
        self._attempt(lambda: self.growing.add(partial(work, layers.raster_source(image))))
