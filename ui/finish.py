"""The controls for the final classification: its method, output file, button and report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessing, QgsProject, QgsRasterLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QLabel

from ..algorithms.options import PRESETS, PRESETS_HELP
from ..algorithms.registry import CLASSIFIERS
from . import training_layer
from .full_run import add_map
from .run_controls import RunControls
from .session import Session
from .widgets import shrinking, stack


class Finish(RunControls):
    mapped = pyqtSignal(object)

    def __init__(self, session: Session) -> None:
        super().__init__("Classify image")
        self._session = session
        self._image_id, self._temporary = "", True
        self.preset = shrinking(QComboBox())
        self.preset.addItems(PRESETS)
        self.preset.insertSeparator(len(PRESETS))
        self.preset.addItems([*CLASSIFIERS])
        self.preset.setToolTip(f"<p>{PRESETS_HELP} The others classify only the bands.</p>")
        self.output = QgsFileWidget()
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setFilter("GeoTIFF (*.tif)")
        self.output.lineEdit().setPlaceholderText("A temporary file")
        settings = QGridLayout()
        settings.setSpacing(4)
        for line, (title, widget) in enumerate({"Method": self.preset, "Map": self.output}.items()):
            widget.setAccessibleName(title)
            settings.addWidget(QLabel(title), line, 0)
            settings.addWidget(widget, line, 1)
        stack(self, settings, self.buttons).setSpacing(4)
        self.refresh()

    @property
    def tool(self) -> str:
        """The id of the Processing tool that runs the chosen method."""
        classifier = CLASSIFIERS.get(self.preset.currentText())
        return f"canopymap:{classifier.id if classifier else 'classify'}"

    @property
    def method_parameters(self) -> dict[str, str]:
        chosen = self.preset.currentText()
        return {"PRESET": chosen} if chosen in PRESETS else {}

    @property
    def ready(self) -> bool:
        return self._session.trainable

    def _parameters(self) -> dict[str, Any]:
        image, classes = self._session.image, self._session.classes
        if training_layer.made_here(classes.layer):
            training_layer.save(classes.layer)  # so that the history's entry can be repeated
        typed = self.output.filePath().strip()
        self._image_id, self._temporary = image.id(), not typed
        parameters = dict.fromkeys(("OUTPUT", "MODEL", "REPORT"), QgsProcessing.TEMPORARY_OUTPUT)
        if typed:
            path = Path(QgsProject.instance().homePath() or Path.home(), typed)
            parameters["OUTPUT"] = str(path if path.suffix else f"{path}.tif")
        inputs = {"INPUT": image.id(), "TRAINING": classes.layer.id(), "FIELD": classes.field}
        return {**inputs, **self.method_parameters, **parameters}

    def _show_results(self, results: dict[str, Any]) -> None:
        image = QgsProject.instance().mapLayer(self._image_id)
        beside = image if isinstance(image, QgsRasterLayer) else None
        self.mapped.emit(add_map(results["OUTPUT"], beside, self._temporary))
