"""The drawing tools: QGIS's own digitising tool, the magic wand and the correction brush."""

from __future__ import annotations

from functools import partial
from typing import Callable

from qgis.core import (
    QgsApplication,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.gui import (
    QgisInterface,
    QgsMapMouseEvent,
    QgsMapTool,
    QgsMapToolCapture,
    QgsMapToolDigitizeFeature,
    QgsMapToolEmitPoint,
)
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QLabel, QWidget

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.raster.source import Source
from ..processing_provider import layers, resources
from . import corrections, training_layer
from .background import Calls, Lane
from .brush import Brush
from .class_style import ClassEntry
from .classes import Classes
from .session import Session
from .widgets import attempt, row, slider, stack, tool_button

_SHAPES, _MODES = QgsWkbTypes.GeometryType, QgsMapToolCapture.CaptureMode
_CAPTURES = {
    _SHAPES.PolygonGeometry: ("Polygon", _MODES.CapturePolygon, "/mActionCapturePolygon.svg"),
    _SHAPES.LineGeometry: ("Line", _MODES.CaptureLine, "/mActionCaptureLine.svg"),
    _SHAPES.PointGeometry: ("Point", _MODES.CapturePoint, "/mActionCapturePoint.svg"),
}


class Digitiser(QgsMapToolDigitizeFeature):
    pressed = pyqtSignal()

    def canvasPressEvent(self, event: QgsMapMouseEvent | None) -> None:
        self.pressed.emit()
        super().canvasPressEvent(event)


class Drawing(QWidget):
    """The drawing buttons. `chosen` returns the class for a new site."""

    refused = pyqtSignal(str)
    tool_changed = pyqtSignal()

    def __init__(
        self, iface: QgisInterface, session: Session, chosen: Callable[[], ClassEntry | None]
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
        self.save_button = tool_button(
            "/mActionSaveEdits.svg", "Save the sites and corrections", self.save
        )
        tip = (
            "<p>Paint the chosen class over the map. The right button erases. Corrections are not "
            "used for training or for accuracy.</p>"
        )
        self.brush_button = tool_button(resources.icon("brush"), tip, self._toggle_brush, "Correct")
        self.brush_size = slider("Brush size")
        self._brush = Brush(self._canvas, lambda: 2 * 2 ** (self.brush_size.value() / 20))
        self._brush.stroked.connect(self._correct)
        buttons = (self.draw_button, self.wand_button, self.brush_button)
        for button in buttons:
            button.setCheckable(True)
        self._slider_title = QLabel()
        sliders = row(self._slider_title, self.tolerance, self.brush_size)
        tools = row(*buttons, self.save_button)
        tools.insertStretch(len(buttons))
        stack(self, sliders, tools).setSpacing(2)
        self._show_tool()
        self._canvas.mapToolSet.connect(self._show_tool)

    @property
    def active(self) -> bool:
        return any(tool is self._canvas.mapTool() for tool in self._tools())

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
        # There is nothing to correct until there is a map.
        self.brush_button.setVisible(self._session.trainable)
        if self.brush_button.isChecked() and not self._session.trainable:
            self.stop()
        self.save_button.setEnabled(any(layer.isModified() for layer in self._layers()))

    def start(self) -> None:
        """Activates the digitising tool, unless a drawing tool is already active."""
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
        if self.active:
            self._canvas.unsetMapTool(self._canvas.mapTool())
            self._iface.actionPan().trigger()
        self._show_tool()

    def save(self, layer: QgsVectorLayer | None = None) -> None:
        for own in self._layers() if layer is None else [layer]:
            attempt(partial(training_layer.save, own), self.refused)

    def remove(self) -> None:
        self.stop()
        self._canvas.mapToolSet.disconnect(self._show_tool)
        self.growing.close()
        self._brush.remove()
        for tool in self._tools():
            tool.deleteLater()

    def _tools(self) -> list[QgsMapTool]:
        return [self._wand, self._brush, *self._digitisers.values()]

    def _layers(self) -> list[QgsVectorLayer]:
        edited = (self._classes.layer if self._classes else None, self._session.corrections)
        return [layer for layer in edited if layer is not None]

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

    def _toggle_brush(self) -> None:
        wanted = self.brush_button.isChecked()
        self.stop()
        if wanted:
            self._canvas.setMapTool(self._brush)
            self._canvas.setFocus()

    def _show_tool(self, *_: object) -> None:
        tool = self._canvas.mapTool()
        self.wand_button.setChecked(tool is self._wand)
        self.draw_button.setChecked(tool in self._digitisers.values())
        self.brush_button.setChecked(tool is self._brush)
        self._slider_title.setText("Tolerance" if tool is self._wand else "Brush size")
        self._slider_title.setVisible(tool in (self._wand, self._brush))
        self.tolerance.setVisible(tool is self._wand)
        self.brush_size.setVisible(tool is self._brush)
        self.tool_changed.emit()

    def _open_layer(self) -> bool:
        """Makes the layer active and editable, since digitising and Undo act on the active layer."""
        if self._classes is None:
            return False
        self._iface.setActiveLayer(self._classes.layer)
        return attempt(partial(training_layer.start_editing, self._classes.layer), self.refused)

    def _digitised(self, feature: QgsFeature) -> None:
        self._add(self._chosen(), feature.geometry())

    def _add(self, entry: ClassEntry | None, shape: QgsGeometry) -> None:
        if entry and self._classes and self._open_layer():
            layer, field = self._classes.layer, self._classes.field
            attempt(partial(training_layer.add_site, layer, field, entry, shape), self.refused)

    def _correct(self, shape: QgsGeometry, erases: bool) -> None:
        session, entry = self._session, self._chosen()
        image, layer = session.image, session.corrections
        if entry is None or image is None or (erases and layer is None):
            return
        try:
            layer = corrections.create_layer(image) if layer is None else layer
            corrections.follow_style(layer, self._classes.entries())
            session.use_corrections(layer)
            self._iface.setActiveLayer(layer)  # the layer that Undo acts on
            crs = self._canvas.mapSettings().destinationCrs()
            shape.transform(QgsCoordinateTransform(crs, layer.crs(), QgsProject.instance()))
            if erases:
                corrections.erase(layer, shape)
            else:
                corrections.paint(layer, entry, shape)
        except CanopyError as error:
            self.refused.emit(str(error))

    def _grow(self, point: QgsPointXY, button: Qt.MouseButton) -> None:
        image, entry = self._session.image, self._chosen()
        if button != Qt.MouseButton.LeftButton or image is None or self._classes is None:
            return
        seed = self._canvas.mapSettings().mapToLayerCoordinates(image, point)
        to_layer = training_layer.transform_between(image, self._classes.layer)
        # Each quarter of the slider doubles the tolerance, and the maximum radius with it.
        strength = 2 ** ((self.tolerance.value() - 50) / 25)

        def work(source: Source, run_context: RunContext) -> Calls:
            wkb = cache.wand(source, run_context).polygon_at(seed.x(), seed.y(), strength)
            shape = layers.geometry_from_wkb(wkb)
            shape.transform(to_layer)
            yield partial(self._add, entry, shape)

        cache = self._session.work
        attempt(lambda: self.growing.add(partial(work, layers.raster_source(image))), self.refused)
