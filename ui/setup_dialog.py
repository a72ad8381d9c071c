"""Shows which packages are missing, and installs them."""

from __future__ import annotations

from qgis.core import QgsApplication, QgsTask
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QApplication,
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.context import Listener, RunContext
from ..algorithms.errors import Cancelled, CanopyError
from ..algorithms.networks import RESNET_18, RESNET_18_URL
from ..algorithms.optional_packages import PACKAGES, absent, defect
from ..processing_provider import installer, packages
from ..processing_provider.diagnostics import diagnostics
from ..processing_provider.proxy import proxy_variables


class _InstallTask(QgsTask):
    said = pyqtSignal(str)

    def __init__(self, names: list[str], sources: installer.Sources) -> None:
        super().__init__("Installing CanopyMap's packages")
        self._names, self._sources = names, sources

    def run(self) -> bool:
        try:
            installer.install(self._names, RunContext(_TaskListener(self)), self._sources)
        except CanopyError as error:
            self.said.emit(f"\n{error}")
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
        self.optional = {name: QCheckBox() for name in (*packages.STANDARD, *packages.OPTIONAL)}
        for box in self.optional.values():
            box.clicked.connect(lambda _: self._refresh())
        self.wheels = QgsFileWidget()
        self.wheels.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.wheels.lineEdit().setPlaceholderText("Only for installing with no network")
        self.command_button = QPushButton("Copy download command")
        self.command_button.setToolTip("The command fills a folder of wheels on another computer.")
        self.command_button.clicked.connect(self._copy_command)
        self.log = QPlainTextEdit()
        self.log.setReadOnly(True)
        self._busy = QProgressBar()
        self._busy.setRange(0, 0)
        buttons, roles = QDialogButtonBox(), QDialogButtonBox.ButtonRole
        self._close_button = buttons.addButton(QDialogButtonBox.StandardButton.Close)
        self.install_button = buttons.addButton("Install", roles.ActionRole)
        self.install_button.clicked.connect(self.install)
        self.diagnostics_button = buttons.addButton("Copy diagnostics", roles.HelpRole)
        self.diagnostics_button.clicked.connect(self._copy_diagnostics)
        buttons.rejected.connect(self.reject)
        layout, offline = QVBoxLayout(self), QHBoxLayout()
        for widget in (self.status, *self.optional.values()):
            layout.addWidget(widget)
        offline.addWidget(QLabel("Folder of wheels"))
        offline.addWidget(self.wheels, 1)
        offline.addWidget(self.command_button)
        layout.addLayout(offline)
        for widget in (self._busy, self.log, buttons):
            layout.addWidget(widget)
        self.install_button.setDefault(True)
        self.resize(700, 520)
        self._refresh()

    def install(self) -> None:
        if self.task or not self._wanted():
            return
        self.log.clear()
        sources = installer.Sources(self.wheels.filePath(), proxy=proxy_variables())
        self.task = _InstallTask(self._wanted(), sources)
        self.task.said.connect(self._say)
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

    def showEvent(self, event: QShowEvent | None) -> None:
        self._refresh()  # a tool may have installed a package, or found one broken
        super().showEvent(event)

    def _say(self, text: str) -> None:
        self.log.appendPlainText(text)
        self.log.verticalScrollBar().setValue(self.log.verticalScrollBar().maximum())

    def _finished(self) -> None:
        self.task = None
        self._refresh()

    def _wanted(self) -> list[str]:
        ticked = (name for name, box in self.optional.items() if box.isChecked())
        return list(filter(packages.is_installable, (*packages.REQUIRED, *ticked)))

    def _copy_command(self) -> None:
        command = installer.download_command(self._wanted())
        QApplication.clipboard().setText(command)
        self._say(
            "This command was copied. Run it on a computer that has Python and a network, bring "
            f"the folder 'wheels' here, choose it above, and press Install.\n\n{command}\n"
        )
        if RESNET_18.name in self._wanted():
            self._say(f"Save this file in that folder too: {RESNET_18_URL}\n")

    def _copy_diagnostics(self) -> None:
        QApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
        try:
            QApplication.clipboard().setText(diagnostics(self.log.toPlainText()))
        finally:
            QApplication.restoreOverrideCursor()
        self._say("The diagnostics were copied. Paste them into your bug report.")
        self._refresh()

    def _refresh(self) -> None:
        if absent("numba"):
            state = "CanopyMap needs the Python package numba, a download of about 60 MB."
        elif defect("numba"):
            state = "CanopyMap cannot run in this QGIS."
        else:
            state = "CanopyMap is ready to classify images. There is no need to restart QGIS."
        others = (
            "Only some methods need the packages below. Tick those that you want, and press Install. "
            "They go from PyPI into your QGIS profile, and QGIS's own packages are left as they are."
        )
        defects = dict.fromkeys(filter(None, map(defect, PACKAGES)))
        self.status.setText("\n\n".join([state, *defects, others]))
        for name, box in self.optional.items():
            can_install = packages.is_installable(name)
            state = f"{name} cannot be used" if defect(name) else f"{name} is installed"
            box.setText(f"{name}: {PACKAGES[name].purpose}" if can_install else state)
            box.setEnabled(can_install and not self.task)
            if not can_install:
                box.setChecked(not defect(name))
        self.command_button.setEnabled(bool(self._wanted()))
        self.install_button.setEnabled(self.command_button.isEnabled() and not self.task)
        self.diagnostics_button.setEnabled(not self.task)
        self._close_button.setText("Cancel" if self.task else "Close")
        self._busy.setVisible(bool(self.task))
