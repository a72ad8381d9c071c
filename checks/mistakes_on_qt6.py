"""Code that works on Qt 5 and fails on Qt 6. It is never run.

mypy reports an `ignore` that is not needed, so the linters fail if they stop finding one of these.
"""

from qgis.gui import QgsDockWidget, QgsMapMouseEvent
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QDialog, QPushButton, QUndoCommand  # type: ignore[attr-defined]

MOVED_CLASS = QUndoCommand
UNSCOPED_ENUM = Qt.AlignLeft  # type: ignore[attr-defined]
REMOVED_ENUM_MEMBER = Qt.MouseButton.MidButton  # type: ignore[attr-defined]


def removed_methods(dock: QgsDockWidget, event: QgsMapMouseEvent) -> None:
    QDialog().exec_()  # type: ignore[attr-defined]
    dock.fontMetrics().width("text")  # type: ignore[attr-defined]
    event.globalPos()  # type: ignore[attr-defined]


def number_for_enum(button: QPushButton) -> None:
    button.setFocusPolicy(0)  # type: ignore[arg-type]
