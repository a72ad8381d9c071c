"""A button and a key for each class, and for Back, Skip and Unsure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton, QSizePolicy, QWidget

from ..algorithms.options import UNSURE
from ..algorithms.samples.labels import label_key
from .widgets import row, stack

_KEYS = "1234567890ABCDEFGHIJKLMNOPQRSTVWXYZ"  # U is Unsure
_COMMAND = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier


class LabelKeys(QWidget):
    """While it is enabled, it takes its keys from every widget that it is an event filter of."""

    labelled = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.back, self.skip = _button("Back\n[Backspace]"), _button("Skip\n[Space]")
        self.unsure = _button("Unsure\n[U]")
        self.back.setToolTip("Go to the point before, to change its label")
        self.skip.setToolTip("Leave this point for the end")
        self.unsure.setToolTip("Leave this point out of the assessment")
        self.unsure.setCheckable(True)
        self.unsure.clicked.connect(lambda: self.labelled.emit(UNSURE))
        self.buttons: dict[str, QPushButton] = {}
        self._by_key: dict[str, QPushButton] = {}
        self._layout = stack(self, row(self.back, self.skip, self.unsure))
        self._layout.setSpacing(2)

    def show_classes(self, names: Sequence[str]) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons, self._by_key = {}, {"U": self.unsure}
        # A class that is called 3 has the key 3, and no other.
        free = (key for key in _KEYS if key not in names)
        for name in names:
            key = name if len(name) == 1 and name in _KEYS else next(free, "")
            title = name.replace("&", "&&")
            button = self.buttons[name] = _button(f"[{key}]   {title}" if key else title)
            button.setStyleSheet("QPushButton { text-align: left; padding: 4px 8px; }")
            button.setCheckable(True)
            button.clicked.connect(lambda _=False, name=name: self.labelled.emit(name))
            self._layout.addWidget(button)
            if key:
                self._by_key[key] = button

    def show_label(self, label: str) -> None:
        for name, button in {**self.buttons, UNSURE: self.unsure}.items():
            button.setChecked(label_key(name) == label_key(label))

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        kinds = QEvent.Type
        if event.type() not in (kinds.ShortcutOverride, kinds.KeyPress) or not self.isEnabled():
            return False
        special = {Qt.Key.Key_Backspace: self.back, Qt.Key.Key_Space: self.skip}
        button = special.get(event.key()) or self._by_key.get(event.text().upper())
        if button is None or event.modifiers() & _COMMAND:
            return False
        event.accept()  # ahead of QGIS's own shortcuts, such as S for snapping
        # A key that is held down must not label points that nobody has seen.
        if event.type() == kinds.KeyPress and not event.isAutoRepeat():
            button.click()
        return True


def _button(text: str) -> QPushButton:
    button = QPushButton(text)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    # A long name must not widen the panel.
    button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return button
