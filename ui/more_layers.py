"""The pickers for the optional layers. They stay folded away until they are wanted."""

from __future__ import annotations

from typing import Any, NamedTuple

from qgis.core import (
    QgsApplication,
    QgsMapLayerProxyModel,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsCheckableComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ..algorithms.raster.source import Source
from ..processing_provider import layers
from .state import PanelState
from .widgets import Form, layer_box, shows_any, shrinking, stack, tool_button, valid_layer

_RASTER = QgsMapLayerProxyModel.Filter.RasterLayer
_BOXES = {
    "height": ("Canopy height", _RASTER, "A raster of metres above the ground, on any grid."),
    "elevation": ("Elevation", _RASTER, "A terrain model. It adds elevation, slope and aspect."),
    "mask": ("Mask", _RASTER, "Pixels where this raster is 0 or nodata are left out."),
    "area": (
        "Study area",
        QgsMapLayerProxyModel.Filter.PolygonLayer,
        "The result is clipped to these polygons. Sites outside them still count for training.",
    ),
}


class SceneSources(NamedTuple):
    """The arguments of a `Scene`."""

    image: Source
    extra: list[Source]
    dem: Source | None
    mask: Source | None


class OptionalLayers(NamedTuple):
    """The chosen layers. To a classifier, the canopy height is the last of the extra layers."""

    extra: tuple[QgsRasterLayer, ...] = ()
    height: QgsRasterLayer | None = None
    elevation: QgsRasterLayer | None = None
    mask: QgsRasterLayer | None = None
    area: QgsVectorLayer | None = None

    @property
    def stacked(self) -> list[QgsRasterLayer]:
        return [own for own in dict.fromkeys((*self.extra, self.height)) if own is not None]

    @property
    def rasters(self) -> list[QgsRasterLayer]:
        return [own for own in (*self.stacked, self.elevation, self.mask) if own is not None]

    def for_trees(self) -> OptionalLayers:
        return self._replace(extra=(), elevation=None)

    def sources(self, image: QgsRasterLayer) -> SceneSources:
        read = layers.raster_source
        dem, mask = (None if own is None else read(own) for own in (self.elevation, self.mask))
        return SceneSources(read(image), [*map(read, self.stacked)], dem, mask)

    def parameters(self) -> dict[str, Any]:
        """The layers as parameters of the classification tools."""
        single = {"DEM": self.elevation, "MASK": self.mask, "AREA": self.area}
        given: dict[str, Any] = {name: own.id() for name, own in single.items() if own is not None}
        return {**given, "EXTRA": [own.id() for own in self.stacked]} if self.stacked else given


class MoreLayers(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._extra_ids: list[str] = []
        self._image_id, self._counting = "", False
        tip = "Other dates, canopy height, elevation, a mask and a study area"
        self.button = tool_button("", tip, text="More layers")
        self.button.setCheckable(True)
        self.button.setStyleSheet("QToolButton { border: none; }")
        self.extra = shrinking(QgsCheckableComboBox())
        self.extra.setToolTip("Tick other dates, or any rasters that help to separate the classes.")
        self.boxes: dict[str, QgsMapLayerComboBox] = {}
        rows: dict[str, tuple[QWidget, ...]] = {"Extra layers": (self.extra,)}
        for name, (title, kind, tip) in _BOXES.items():
            box = self.boxes[name] = layer_box(kind)
            box.setToolTip(tip)
            box.layerChanged.connect(self._changed)
            rows[title] = (box,)
        self._body = Form(rows)
        stack(self, self.button, self._body).setSpacing(2)
        self.button.toggled.connect(self._show)
        self.extra.checkedItemsChanged.connect(self._ticked)
        self._show()

    @property
    def chosen(self) -> OptionalLayers:
        ticked = (own for own in self._extra_ids if own != self._image_id)
        extra = map(valid_layer, map(QgsProject.instance().mapLayer, ticked))
        single = (valid_layer(box.currentLayer()) for box in self.boxes.values())
        return OptionalLayers(tuple(own for own in extra if own is not None), *single)

    @property
    def stored(self) -> dict[str, Any]:
        """The fields of a `PanelState`."""
        picked = {name: box.currentLayer() for name, box in self.boxes.items()}
        ids = {name: "" if own is None else own.id() for name, own in picked.items()}
        return {**ids, "extra": list(self._extra_ids)}

    def restore(self, state: PanelState) -> None:
        project = QgsProject.instance()
        self._extra_ids = [own for own in map(str, state.extra) if project.mapLayer(own)]
        for name, box in self.boxes.items():
            box.setLayer(project.mapLayer(getattr(state, name)))
        self.list_rasters()

    def forget(self, layer_ids: list[str]) -> None:
        self._extra_ids = [own for own in self._extra_ids if own not in layer_ids]
        for box in self.boxes.values():
            if shows_any(box, layer_ids):
                box.setLayer(None)
        self._changed()

    def use_image(self, image: QgsRasterLayer | None) -> None:
        image_id = "" if image is None else image.id()
        if image_id != self._image_id:
            self._image_id = image_id
            self.list_rasters()

    def show_for_trees(self, counting: bool) -> None:
        self._counting = counting
        self._show()

    def list_rasters(self) -> None:
        self.extra.blockSignals(True)
        self.extra.clear()
        for layer in sorted(QgsProject.instance().mapLayers().values(), key=lambda own: own.name()):
            if isinstance(layer, QgsRasterLayer) and layer.id() != self._image_id:
                self.extra.addItem(layer.name(), layer.id())
                states = Qt.CheckState
                state = states.Checked if layer.id() in self._extra_ids else states.Unchecked
                self.extra.setItemCheckState(self.extra.count() - 1, state)
        self.extra.blockSignals(False)
        self._show()

    def _ticked(self, *_: object) -> None:
        self._extra_ids = list(self.extra.checkedItemsData())
        self._changed()

    def _changed(self, *_: object) -> None:
        self._show()
        self.changed.emit()

    def _show(self, *_: object) -> None:
        chosen = self.chosen.for_trees() if self._counting else self.chosen
        used, is_open = len(chosen.rasters) + (chosen.area is not None), self.button.isChecked()
        self.button.setText(f"More layers ({used} in use)" if used else "More layers")
        arrow = "/mIconCollapse.svg" if is_open else "/mIconExpand.svg"
        self.button.setIcon(QgsApplication.getThemeIcon(arrow))
        self._body.setVisible(is_open)
        self._body.show_rows(("Extra layers", "Elevation"), not self._counting)
