"""The class to detect and its threshold, for the method that detects one species."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QWidget

from ..algorithms.samples.labels import label_text
from .class_style import ClassEntry
from .widgets import row, shrinking, slider, stack


class TargetBar(QWidget):
    """`wanted` is the label that the user chose. The first class stands in while it is missing."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.wanted = ""
        self.box = shrinking(QComboBox())
        self.box.setAccessibleName("The class to detect")
        self.slider = slider("Threshold: move left to mark more, and right to mark less")
        self.slider.setRange(1, 99)
        self.slider.setPageStep(5)
        self._value = QLabel()
        stack(self, row(QLabel("Detect"), self.box, self._value, self.slider))
        self.slider.valueChanged.connect(self._moved)
        self.box.currentIndexChanged.connect(self._chosen)
        self.slider.setValue(50)

    @property
    def target(self) -> str:
        return self.box.currentData() or ""

    @property
    def threshold(self) -> float:
        return self.slider.value() / 100

    def show_classes(self, classes: Sequence[ClassEntry]) -> None:
        listed = [(entry.name, label_text(entry.label)) for entry in classes]
        box, before = self.box, self.target
        box.blockSignals(True)
        if listed != [(box.itemText(n), box.itemData(n)) for n in range(box.count())]:
            box.clear()
            for name, label in listed:
                box.addItem(name, label)
        box.setCurrentIndex(max(box.findData(self.wanted), 0))
        box.blockSignals(False)
        if self.target != before:
            self.changed.emit()

    def _chosen(self) -> None:
        self.wanted = self.target
        self.changed.emit()

    def _moved(self) -> None:
        self._value.setText(f"Threshold {self.threshold:.2f}")
        self.changed.emit()
