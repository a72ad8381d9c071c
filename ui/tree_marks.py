"""The layer of example trees: its style, and the map tools that add to it."""

from __future__ import annotations

from typing import Callable

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsCentroidFillSymbolLayer,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis.gui import QgisInterface, QgsMapTool, QgsMapToolCapture, QgsMapToolEmitPoint
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QToolButton, QWidget

from ..algorithms.errors import CanopyError
from ..algorithms.options import NOT_A_TREE, PLOT, TREE
from . import training_layer
from .class_style import ClassEntry
from .drawing import Digitiser
from .likely import FIELD, TREE_EXAMPLES
from .tree_preview import TreePreview
from .widgets import attempt, row, stack, tool_button

_COLOURS = {TREE: "0,230,255", NOT_A_TREE: "255,40,40", PLOT: "255,255,255"}
_CLICK_RADIUS = 8  # in pixels of the screen


def create_examples(image: QgsRasterLayer) -> QgsVectorLayer:
    layer, categories = training_layer.create_layer(image, "example_trees"), []
    layer.setCustomProperty(TREE_EXAMPLES, True)
    for label, colour in _COLOURS.items():
        symbol = QgsFillSymbol.createSimple(
            {"style": "no", "outline_color": colour, "outline_width": "0.5"}
        )
        if label != PLOT:  # a click is a polygon that is too small to see
            dot = QgsCentroidFillSymbolLayer()
            dot.setSubSymbol(QgsMarkerSymbol.createSimple({"color": colour, "size": "2"}))
            symbol.appendSymbolLayer(dot)
        categories.append(QgsRendererCategory(label, symbol, label))
    layer.setRenderer(QgsCategorizedSymbolRenderer(FIELD, categories))
    return layer


class TreeMarks(QWidget):
    """The four drawing buttons. `layers` returns the image and the examples, which it may create."""

    refused = pyqtSignal(str)

    def __init__(
        self,
        iface: QgisInterface,
        preview: TreePreview,
        layers: Callable[[], tuple[QgsRasterLayer, QgsVectorLayer]],
    ) -> None:
        super().__init__()
        self._iface, self._canvas = iface, iface.mapCanvas()
        self._preview, self._layers = preview, layers
        self._tools: dict[QToolButton, QgsMapTool] = {}
        self.click = self._button(
            "Click",
            "/mActionCapturePoint.svg",
            "Click the middle of a crown",
            self._clicker(self._add_point),
        )
        tip = "Click around a crown, and right-click to finish"
        self.outline = self._button(
            "Outline", "/mActionCapturePolygon.svg", tip, self._digitiser(TREE)
        )
        tip = "Click a false tree, or one of your own marks to remove it"
        self.wrong = self._button(
            "Wrong", "/mActionDeleteSelected.svg", tip, self._clicker(self._reject)
        )
        tip = "Draw around an area in which you have marked every tree"
        self.plot = self._button("Plot", "/mActionSelectPolygon.svg", tip, self._digitiser(PLOT))
        stack(self, row(*self._tools))
        self._canvas.mapToolSet.connect(self._show_tool)

    def stop(self) -> None:
        tool = self._canvas.mapTool()
        if tool in self._tools.values():
            if isinstance(tool, Digitiser):
                tool.stopCapturing()
            self._canvas.unsetMapTool(tool)
            self._iface.actionPan().trigger()
        self._show_tool()

    def remove(self) -> None:
        self.stop()
        self._canvas.mapToolSet.disconnect(self._show_tool)
        for tool in self._tools.values():
            tool.deleteLater()

    def _button(self, title: str, icon: str, tip: str, tool: QgsMapTool) -> QToolButton:
        button = tool_button(icon, tip, lambda: self._toggle(button), title)
        button.setCheckable(True)
        self._tools[button] = tool
        return button

    def _clicker(self, action: Callable[[QgsPointXY], None]) -> QgsMapTool:
        def clicked(point: QgsPointXY, button: Qt.MouseButton) -> None:
            if button == Qt.MouseButton.LeftButton:
                attempt(lambda: action(point), self.refused)

        tool = QgsMapToolEmitPoint(self._canvas)
        tool.canvasClicked.connect(clicked)
        return tool

    def _digitiser(self, label: str) -> QgsMapTool:
        def drawn(feature: QgsFeature) -> None:
            attempt(lambda: self._add(label, feature.geometry()), self.refused)

        tool = Digitiser(
            self._canvas, self._iface.cadDockWidget(), QgsMapToolCapture.CaptureMode.CapturePolygon
        )
        tool.pressed.connect(lambda: attempt(self._open, self.refused))
        tool.digitizingCompleted.connect(drawn)
        return tool

    def _toggle(self, button: QToolButton) -> None:
        wanted = button.isChecked()
        self.stop()
        if wanted and attempt(self._open, self.refused):
            self._canvas.setMapTool(self._tools[button])
            self._canvas.setFocus()

    def _show_tool(self, *_: object) -> None:
        for button, tool in self._tools.items():
            button.setChecked(self._canvas.mapTool() is tool)

    def _open(self) -> tuple[QgsRasterLayer, QgsVectorLayer]:
        """Makes the examples active and editable, since digitising and Undo act on the active layer."""
        image, layer = self._layers()
        self._iface.setActiveLayer(layer)
        if node := QgsProject.instance().layerTreeRoot().findLayer(layer):
            node.setItemVisibilityCheckedParentRecursive(True)  # no edit may go unseen
        training_layer.start_editing(layer)
        return image, layer

    def _add(self, label: str, shape: QgsGeometry) -> None:
        layer = self._open()[1]
        index = layer.fields().lookupField(FIELD)
        field = FIELD if index >= 0 and not layer.fields().at(index).isNumeric() else ""
        if not field and label != TREE:
            raise CanopyError(
                f"'{layer.name()}' needs a text field '{FIELD}' to mark anything but trees."
            )
        training_layer.add_site(layer, field, ClassEntry(label, label, ""), shape)

    def _add_point(self, point: QgsPointXY, label: str = TREE) -> None:
        """A polygon that is smaller than a pixel counts as a point, so one layer holds both."""
        image = self._open()[0]
        place = self._canvas.mapSettings().mapToLayerCoordinates(image, point)
        if not image.extent().contains(place):
            raise CanopyError("That place is not on the image.")
        size = min(image.rasterUnitsPerPixelX(), image.rasterUnitsPerPixelY()) / 10
        self._add_from_image(
            label, QgsGeometry.fromRect(QgsRectangle.fromCenterAndSize(place, size, size))
        )

    def _add_from_image(self, label: str, shape: QgsGeometry) -> None:
        shape.transform(training_layer.transform_between(*self._open()))
        self._add(label, shape)

    def _reject(self, point: QgsPointXY) -> None:
        (image, layer), settings = self._open(), self._canvas.mapSettings()
        side = 2 * _CLICK_RADIUS * settings.mapUnitsPerPixel()
        near = settings.mapToLayerCoordinates(
            layer, QgsRectangle.fromCenterAndSize(point, side, side)
        )
        marks = [
            own.id()
            for own in layer.getFeatures(near)
            if near.contains(own.geometry().centroid().asPoint())
        ]
        crown = self._preview.crown_at(settings.mapToLayerCoordinates(image, point))
        if marks:
            with training_layer.undoable(layer, "Remove a mark"):
                training_layer.delete(layer, marks[:1])
        elif crown:
            self._add_from_image(NOT_A_TREE, crown)
        else:
            self._add_point(point, NOT_A_TREE)
