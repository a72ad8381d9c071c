"""The pickers for the image, the training layer and its class field."""

from __future__ import annotations

from qgis.core import (
    QgsFieldProxyModel,
    QgsMapLayerProxyModel,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsFieldComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from .band_menu import BandMenu
from .likely import likely_field, likely_image, likely_sites
from .state import PanelState
from .widgets import Form, layer_box, shows_any, shrinking, stack, tool_button, valid_layer


class Inputs(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.image_box = layer_box(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.layer_box = layer_box(QgsMapLayerProxyModel.Filter.HasGeometry)
        self.field_box = shrinking(QgsFieldComboBox())
        self.field_box.setAllowEmptyFieldName(True)
        kinds = QgsFieldProxyModel.Filter
        self.field_box.setFilters(QgsFieldProxyModel.Filters(kinds.String) | kinds.Numeric)
        tip = "Make an empty GeoPackage layer to draw in"
        self.new_button = tool_button("/mActionNewGeoPackageLayer.svg", tip, text="New")
        self.bands = BandMenu(lambda: self.image)
        self._form = Form(
            {
                "Image": (self.image_box, self.bands),
                "Training": (self.layer_box, self.new_button),
                "Class field": (self.field_box,),
            }
        )
        stack(self, self._form)
        self.image_box.layerChanged.connect(self.changed)
        self.layer_box.layerChanged.connect(self._layer_changed)
        self.field_box.currentIndexChanged.connect(self.changed)

    @property
    def image(self) -> QgsRasterLayer | None:
        return valid_layer(self.image_box.currentLayer())

    @property
    def layer(self) -> QgsVectorLayer | None:
        return valid_layer(self.layer_box.currentLayer())

    @property
    def field(self) -> str:
        name, layer = self.field_box.currentField(), self.layer
        return name if layer is not None and name in layer.fields().names() else ""

    def show_training(self, shown: bool) -> None:
        """Counting trees needs only the image."""
        self._form.show_rows(("Training", "Class field"), shown)

    def restore(self, state: PanelState) -> None:
        self.image_box.setLayer(QgsProject.instance().mapLayer(state.image))
        self.layer_box.setLayer(QgsProject.instance().mapLayer(state.training))
        self.field_box.setField(state.field)

    def forget(self, layer_ids: list[str]) -> None:
        """Clears boxes whose layer is being removed, or new polygons would go into the next layer."""
        for box in (self.image_box, self.layer_box):
            if shows_any(box, layer_ids):
                box.setLayer(None)

    def guess(self) -> None:
        if self.image_box.currentLayer() is None:
            self.image_box.setLayer(likely_image())
        if self.layer_box.currentLayer() is None:
            self.layer_box.setLayer(likely_sites())

    def _layer_changed(self) -> None:
        layer = self.layer
        self.field_box.blockSignals(True)
        self.field_box.setLayer(layer)
        self.field_box.setField(likely_field(layer) if layer is not None else "")
        self.field_box.blockSignals(False)
        self.changed.emit()
