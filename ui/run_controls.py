"""The button that runs a tool on the whole image, with its progress bar and its report."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QProgressBar, QPushButton, QWidget

from ..algorithms.errors import CanopyError
from ..processing_provider import resources
from .full_run import FullRun
from .widgets import row


class RunControls(QWidget):
    """A subclass names the tool and its parameters, shows the results, and lays out `buttons`."""

    refused = pyqtSignal(str)

    def __init__(self, title: str) -> None:
        super().__init__()
        self.run: FullRun | None = None
        self.report, self._title = "", title
        self.button = QPushButton(resources.icon(), title)
        self.report_button = QPushButton("Open report")
        self.progress = QProgressBar()
        self.buttons = row(self.progress, self.button, self.report_button)
        self.button.clicked.connect(self._start_or_cancel)
        self.report_button.clicked.connect(self.open_report)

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

    def refresh(self) -> None:
        self.button.setText("Cancel" if self.run else self._title)
        self.button.setEnabled(bool(self.run or self.ready))
        self.progress.setVisible(bool(self.run))
        self.report_button.setVisible(bool(self.report and not self.run))

    def open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.report))

    def abandon(self) -> None:
        """Cancels the run, so that the result for a closed project is not added to the next one."""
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

    def _advance(self, percent: float) -> None:
        self.progress.setValue(int(percent))

    def _end(self, results: dict[str, Any]) -> None:
        feedback, self.run = self.run.feedback, None
        if results:
            self.report = results["REPORT"]
            self._show_results(results)
        elif not feedback.isCanceled():
            self.refused.emit(feedback.error)
        self.refresh()
