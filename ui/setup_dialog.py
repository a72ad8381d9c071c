"""Shows which packages are missing, and installs them."""

from __future__ import annotations

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QLabel,
    QPlainTextEdit,
    QProgressBar,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.context import Listener, RunContext
from ..algorithms.errors import Cancelled, CanopyError, comma_list
from ..algorithms.networks import RESNET_18
from ..processing_provider import installer, packages


class _InstallTask(QgsTask):
    said = pyqtSignal(str)

    def __init__(self, wanted: dict[str, str]) -> None:
        super().__init__("Installing CanopyMap's packages")
        self._wanted = wanted

    def run(self) -> bool:
        try:
            installer.install(self._wanted, RunContext(_TaskListener(self)))
        except CanopyError as error:
            self.said.emit(str(error))
        except Cancelled:
            self.said.emit("Cancelled.")
        return True


class _TaskListener(Listener):
    def __init__(self, task: _InstallTask) -> None:
        self._task = task

    def logged(self, text: str, warning: bool) -> None:
        self._task.said.emit(text)

    def cancelled(self) -> bool:
        return self._task.isCanceled()


class SetupDialog(QDialog):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setWindowTitle("Set up CanopyMap")
        self.task: _InstallTask | None = None
        self.status = QLabel()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.optional = {name: QCheckBox() for name in packages.OPTIONAL}
        for box in self.optional.values():
            box.toggled.connect(lambda _: self._refresh())
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)
        self._busy = QProgressBar()
        self._busy.setRange(0, 0)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self._close_button = buttons.button(QDialogButtonBox.StandardButton.Close)
        self.install_button = buttons.addButton("Install", QDialogButtonBox.ButtonRole.ActionRole)
        self.install_button.clicked.connect(self.install)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in (self.status, *self.optional.values(), self._busy, self.log, buttons):
            layout.addWidget(widget)
        self.resize(560, 340)
        self._refresh()

    def install(self) -> None:
        if self.task:
            return
        self.log.clear()
        self.task = _InstallTask(self._wanted())
        self.task.said.connect(self.log.appendPlainText)
        self.task.taskCompleted.connect(self._finished)
        self.task.taskTerminated.connect(self._finished)
        self._refresh()
        QgsApplication.taskManager().addTask(self.task)

    def stop(self) -> None:
        if self.task:
            self.task.cancel()

    def reject(self) -> None:
        self.stop()
        super().reject()

    def _finished(self) -> None:
        self.task = None
        self._refresh()

    def _wanted(self) -> dict[str, str]:
        ticked = (name for name, box in self.optional.items() if box.isChecked())
        return packages.with_optional(ticked)

    def _refresh(self) -> None:
        names = [packages.package_name(need) for need in packages.missing().values()]
        self.status.setText(
            f"CanopyMap needs {comma_list(names)}.\n\nInstall downloads them from PyPI, about 100 MB, "
            "into your QGIS profile. QGIS's own packages are left as they are."
            if names
            else "CanopyMap has all that it needs. Its tools are ready; there is no need to restart."
        )
        for name, box in self.optional.items():
            absent = not packages.is_complete(packages.OPTIONAL[name])
            use = (
                "for running on a cluster"
                if name == "Dask"
                else "an optional learner for regression"
            )
            offer = f"Also download {name} from PyPI: {use}"
            if name == RESNET_18.name:
                offer = (
                    f"Also download {name}, a pretrained network for drone images:\n"
                    "ONNX Runtime from PyPI, and 47 MB of weights from huggingface.co"
                )
            box.setText(offer if absent else f"{name} is installed")
            box.setEnabled(absent and not self.task)
        self.install_button.setEnabled(not (packages.is_complete(self._wanted()) or self.task))
        self._close_button.setText("Cancel" if self.task else "Close")
        self._busy.setVisible(bool(self.task))
