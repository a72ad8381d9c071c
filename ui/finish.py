"""The controls for the final classification: its method, output file, button and report."""

from __future__ import annotations

from pathlib import Path
from typing import Any, cast

from qgis.core import QgsProcessing, QgsProject, QgsRasterLayer
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox

from ..algorithms.options import PRESETS, PRESETS_HELP
from ..algorithms.registry import CLASSIFIERS
from ..algorithms.staging import refuse_inputs
from ..processing_provider.layers import layer_files
from . import corrections, training_layer
from .full_run import add_map
from .live_work import DETECT
from .run_controls import RunControls
from .session import Session
from .target_bar import TargetBar
from .widgets import Form, shrinking, stack


class Finish(RunControls):
    mapped = pyqtSignal(object)

    def __init__(self, session: Session) -> None:
        super().__init__("Classify image")
        self._session = session
        self._image_id, self._temporary, self.corrected = "", True, False
        self._correcting: dict[str, Any] | None = None
        self.preset = shrinking(QComboBox())
        self.preset.addItems(PRESETS)
        self.preset.insertSeparator(len(PRESETS))
        self.preset.addItem(DETECT)
        self.preset.insertSeparator(len(PRESETS) + 2)
        self.preset.addItems([*CLASSIFIERS])
        self.preset.setToolTip(
            f"<p>{PRESETS_HELP} To detect one species, you need sites of only that class. "
            "The classifiers below it use only the bands.</p>"
        )
        self.target = TargetBar()
        self.output = QgsFileWidget()
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setFilter("GeoTIFF (*.tif)")
        self.output.lineEdit().setPlaceholderText("A temporary file")
        settings = Form({"Method": (self.preset,), "Map": (self.output,)})
        stack(self, self.target, settings, self.buttons).setSpacing(4)
        self.refresh()

    @property
    def tool(self) -> str:
        """The id of the Processing tool that runs the chosen method."""
        if self._session.detecting:
            return "canopymap:detectspecies"
        classifier = CLASSIFIERS.get(self.preset.currentText())
        return f"canopymap:{classifier.id if classifier else 'classify'}"

    @property
    def method_parameters(self) -> dict[str, Any]:
        chosen, session = self.preset.currentText(), self._session
        if session.detecting:
            return {"TARGET": session.target, "THRESHOLD": session.threshold}
        return {"PRESET": chosen} if chosen in PRESETS else {}

    @property
    def ready(self) -> bool:
        return self._session.trainable

    def _parameters(self) -> dict[str, Any]:
        image, classes = cast(QgsRasterLayer, self._session.image), self._session.classes
        more, painted = self._session.more, self._session.corrections
        for layer in (classes.layer, painted):
            if layer is not None and training_layer.made_here(layer):
                training_layer.save(layer)  # so that the history's entry can be repeated
        typed = self.output.filePath().strip()
        self._image_id, self._temporary = image.id(), not typed
        parameters: dict[str, Any] = dict.fromkeys(
            ("OUTPUT", "MODEL", "REPORT"), QgsProcessing.TEMPORARY_OUTPUT
        )
        if typed:
            path = Path(QgsProject.instance().homePath() or Path.home(), typed)
            parameters["OUTPUT"] = str(path if path.suffix else f"{path}.tif")
        strokes = corrections.snapshot(painted, image.crs())()
        area = training_layer.area_snapshot(more.area, image.crs())()
        self.corrected = bool(strokes and corrections.lie_in(strokes, image, area))
        self._correcting = None
        if self.corrected:
            # 'Correct map' writes the file, and does not know the classifier's inputs.
            used = (image, classes.layer, *more.rasters, more.area)
            files = [path for layer in used for path in layer_files(layer)]
            refuse_inputs([Path(parameters["OUTPUT"])], files)
            self._correcting = {"CORRECTIONS": painted.id(), "OUTPUT": parameters["OUTPUT"]}
            parameters["OUTPUT"] = QgsProcessing.TEMPORARY_OUTPUT
        inputs = {"INPUT": image.id(), "TRAINING": classes.layer.id(), "FIELD": classes.field}
        return {**inputs, **more.parameters(), **self.method_parameters, **parameters}

    def _next_run(self, results: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        given, self._correcting = self._correcting, None
        if given is None:
            return None
        return "canopymap:correctmap", {
            "INPUT": results["OUTPUT"],
            "FIELD": corrections.FIELD,
            **given,
        }

    def refresh(self) -> None:
        super().refresh()
        self.target.setVisible(self._session.detecting)

    def _show_results(self, results: dict[str, Any]) -> None:
        image = QgsProject.instance().mapLayer(self._image_id)
        beside = image if isinstance(image, QgsRasterLayer) else None
        self.mapped.emit(add_map(results["OUTPUT"], beside, self._temporary))
