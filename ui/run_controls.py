"""The button that runs a tool on the whole image, with its progress, report and model."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import Qt, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QProgressBar, QPushButton, QWidget

from ..algorithms.errors import CanopyError
from ..algorithms.staging import staged
from ..processing_provider import resources
from ..processing_provider.parameters import MODEL_FILES
from .full_run import FullRun
from .widgets import row, tool_button


class RunControls(QWidget):
    """A subclass names the tool and its parameters, shows the results, and lays out `buttons`."""

    refused = pyqtSignal(str)

    def __init__(self, title: str) -> None:
        super().__init__()
        self.run: FullRun | None = None
        self.report, self.model, self._title = "", "", title
        self._outdated = False
        self._results: dict[str, Any] = {}
        self.button = QPushButton(resources.icon(), title)
        self.report_button = QPushButton("Open report")
        self.model_button = tool_button("/mActionFileSaveAs.svg", "Save the model", text="Model")
        self.progress = QProgressBar()
        self.buttons = row(self.progress, self.button, self.report_button, self.model_button)
        self.button.clicked.connect(self._start_or_cancel)
        self.report_button.clicked.connect(self.open_report)
        self.model_button.clicked.connect(self._ask_for_model_file)

    @property
    def tool(self) -> str:
        raise NotImplementedError

    @property
    def ready(self) -> bool:
        raise NotImplementedError

    def _parameters(self) -> dict[str, Any]:
        raise NotImplementedError

    def _show_results(self, results: dict[str, Any]) -> None:
        raise NotImplementedError

    def _next_run(self, results: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
        """A tool, with its parameters, that must follow the one that gave these results."""
        return None

    def outdate(self) -> None:
        """Marks the last run's report and model as belonging to earlier inputs."""
        self._outdated = True
        self.refresh()

    def refresh(self) -> None:
        self.button.setText("Cancel" if self.run else self._title)
        self.button.setEnabled(bool(self.run or self.ready))
        self.progress.setVisible(bool(self.run))
        self.report_button.setVisible(bool(self.report and not self.run))
        self.report_button.setText("Old report" if self._outdated else "Open report")
        self.model_button.setVisible(bool(self.model and not self.run))
        self.model_button.setEnabled(not self._outdated)
        changed = f"The inputs have changed since this was made. Press '{self._title}' again."
        self.report_button.setToolTip(changed if self._outdated else "")
        saves = "Save the model. With it, 'Apply model' maps other images in the same way."
        self.model_button.setToolTip(changed if self._outdated else saves)

    def open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.report))

    def _ask_for_model_file(self) -> None:
        folder = QgsProject.instance().homePath() or str(Path.home())
        dialog = QFileDialog(self, "Save the model", folder, MODEL_FILES)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(Path(self.model).suffix[1:])
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(self._save_model)
        dialog.open()

    def _save_model(self, path: str) -> None:
        try:
            with staged([path], [self.model]) as (draft,):
                shutil.copyfile(self.model, str(draft))
        except CanopyError as error:
            self.refused.emit(str(error))

    def abandon(self) -> None:
        """Cancels the run, so that the result for a closed project is not added to the next one."""
        if self.run:
            self.run.ended.disconnect(self._end)
            self.run.feedback.cancel()
        self.run, self.report, self.model = None, "", ""
        self.refresh()

    def _start_or_cancel(self) -> None:
        if self.run:
            self.run.feedback.cancel()
            return
        try:
            parameters = self._parameters()
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        self.report, self.model, self._results, self._outdated = "", "", {}, False
        self._run_tool(self.tool, parameters)

    def _run_tool(self, tool: str, parameters: dict[str, Any]) -> None:
        self.run = FullRun(tool, parameters)
        self.progress.setValue(0)
        self.run.feedback.progressChanged.connect(self._advance)
        self.run.ended.connect(self._end)
        self.refresh()

    def _advance(self, percent: float) -> None:
        self.progress.setValue(int(percent))

    def _end(self, results: dict[str, Any]) -> None:
        feedback, self.run = self.run.feedback, None
        self._results.update(results)
        if results and (following := self._next_run(results)):
            self._run_tool(*following)
        elif results:
            self.report, self.model = self._results["REPORT"], self._results.get("MODEL", "")
            self._show_results(self._results)
        elif not feedback.isCanceled():
            self.refused.emit(feedback.error)
        self.refresh()
