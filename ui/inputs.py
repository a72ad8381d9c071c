"""The pickers for the image, the training layer and its class field."""

from __future__ import annotations

from qgis.core import (
    QgsFieldProxyModel,
    QgsMapLayerProxyModel,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.gui import QgsFieldComboBox, QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QWidget

from .band_menu import BandMenu
from .likely import likely_field, likely_image, likely_sites
from .state import PanelState
from .widgets import shrinking, tool_button


class Inputs(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.image_box, self.layer_box = QgsMapLayerComboBox(), QgsMapLayerComboBox()
        self.image_box.setFilters(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.layer_box.setFilters(QgsMapLayerProxyModel.Filter.HasGeometry)
        self.field_box = QgsFieldComboBox()
        self.field_box.setAllowEmptyFieldName(True)
        kinds = QgsFieldProxyModel.Filter
        self.field_box.setFilters(QgsFieldProxyModel.Filters(kinds.String) | kinds.Numeric)
        tip = "Make an empty GeoPackage layer to draw in"
        self.new_button = tool_button("/mActionNewGeoPackageLayer.svg", tip, text="New")
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        boxes = {"Image": self.image_box, "Training": self.layer_box, "Class field": self.field_box}
        for line, (title, box) in enumerate(boxes.items()):
            box.setAccessibleName(title)
            grid.addWidget(QLabel(title), line, 0)
            grid.addWidget(shrinking(box), line, 1, 1, 2 if box is self.field_box else 1)
        grid.addWidget(self.new_button, 1, 2)
        self.bands = BandMenu(lambda: self.image)
        grid.addWidget(self.bands, 0, 2)
        grid.setColumnStretch(1, 1)
        self._grid = grid
        for box in (self.image_box, self.layer_box):
            box.setAllowEmptyLayer(True)
            box.setLayer(None)
        self.image_box.layerChanged.connect(self.changed)
        self.layer_box.layerChanged.connect(self._layer_changed)
        self.field_box.currentIndexChanged.connect(self.changed)

    @property
    def image(self) -> QgsRasterLayer | None:
        layer = self.image_box.currentLayer()
        return layer if isinstance(layer, QgsRasterLayer) and layer.isValid() else None

    @property
    def layer(self) -> QgsVectorLayer | None:
        layer = self.layer_box.currentLayer()
        return layer if isinstance(layer, QgsVectorLayer) and layer.isValid() else None

    @property
    def field(self) -> str:
        name, layer = self.field_box.currentField(), self.layer
        return name if layer is not None and name in layer.fields().names() else ""

    def show_training(self, shown: bool) -> None:
        """Counting trees needs only the image."""
        for index in range(2, self._grid.count() - 1):
            self._grid.itemAt(index).widget().setVisible(shown)

    def restore(self, state: PanelState) -> None:
        self.image_box.setLayer(QgsProject.instance().mapLayer(state.image))
        self.layer_box.setLayer(QgsProject.instance().mapLayer(state.training))
        self.field_box.setField(state.field)

    def forget(self, layer_ids: list[str]) -> None:
        """Clears boxes whose layer is being removed, or new polygons would go into the next layer."""
        for box in (self.image_box, self.layer_box):
            if box.currentLayer() is not None and box.currentLayer().id() in layer_ids:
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
