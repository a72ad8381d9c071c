"""The controls for the final classification: its method, output file, button and report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessing, QgsProject, QgsRasterLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QComboBox, QGridLayout, QLabel, QProgressBar, QPushButton, QWidget

from ..algorithms.errors import CanopyError
from ..algorithms.options import PRESETS, PRESETS_HELP
from ..algorithms.registry import CLASSIFIERS
from ..processing_provider import resources
from . import training_layer
from .full_run import FullRun, add_map
from .session import Session
from .widgets import row, shrinking, stack


class Finish(QWidget):
    mapped = pyqtSignal(object)
    refused = pyqtSignal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.run: FullRun | None = None
        self.report = ""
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
        self.button = QPushButton(resources.icon(), "Classify image")
        self.report_button = QPushButton("Open report")
        self.progress = QProgressBar()
        settings = QGridLayout()
        settings.setSpacing(4)
        for line, (title, widget) in enumerate({"Method": self.preset, "Map": self.output}.items()):
            widget.setAccessibleName(title)
            settings.addWidget(QLabel(title), line, 0)
            settings.addWidget(widget, line, 1)
        stack(self, settings, row(self.progress, self.button, self.report_button)).setSpacing(4)
        self.button.clicked.connect(self._start_or_cancel)
        self.report_button.clicked.connect(self.open_report)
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

    def refresh(self) -> None:
        self.button.setText("Cancel" if self.run else "Classify image")
        self.button.setEnabled(bool(self.run or self._session.trainable))
        self.progress.setVisible(bool(self.run))
        self.report_button.setVisible(bool(self.report and not self.run))

    def open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.report))

    def abandon(self) -> None:
        """Cancels the run, so that the map of a closed project is not added to the next one."""
        if self.run:
            self.run.ended.disconnect(self._end)
            self.run.feedback.cancel()
        self.run, self.report = None, ""
        self.refresh()

    def _start_or_cancel(self) -> None:
        if self.run:
            self.run.feedback.cancel()
            return
        try:
            self.run = FullRun(self.tool, self._parameters())
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        self.progress.setValue(0)
        self.run.feedback.progressChanged.connect(self._advance)
        self.run.ended.connect(self._end)
        self.refresh()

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

    def _advance(self, percent: float) -> None:
        self.progress.setValue(int(percent))

    def _end(self, results: dict[str, Any]) -> None:
        feedback, self.run = self.run.feedback, None
        if results:
            self.report = results["REPORT"]
            image = QgsProject.instance().mapLayer(self._image_id)
            beside = image if isinstance(image, QgsRasterLayer) else None
            self.mapped.emit(add_map(results["OUTPUT"], beside, self._temporary))
        elif not feedback.isCanceled():
            self.refused.emit(feedback.error)
        self.refresh()
