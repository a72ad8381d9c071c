"""The preview's switch, opacity and note."""

from __future__ import annotations

from qgis.core import QgsMapLayer, QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QWidget

from .overlay import SHOWS, Overlay, PreviewFiles
from .widgets import Note, row, slider, stack


class PreviewBar(QWidget):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self.overlay = Overlay(canvas)
        self.switch = QCheckBox("Preview")
        self.switch.setToolTip("Press V to switch the preview on and off.")
        self._finished_map, self.scored = "", False
        self.shows = QComboBox()
        self.shows.addItems(SHOWS)
        self.shows.setAccessibleName("What the preview shows")
        self.opacity = slider("The preview's opacity")
        self.opacity.setValue(100)
        self.note = Note()
        stack(self, row(self.switch, self.shows, self.opacity), self.note).setSpacing(2)
        self.switch.toggled.connect(self._forget_map)
        self.opacity.valueChanged.connect(self._fade)
        self.shows.currentTextChanged.connect(self._switch_to)

    @property
    def wanted(self) -> bool:
        return self.switch.isChecked() or bool(self._finished_map)

    def give_way_to(self, finished_map: QgsMapLayer) -> None:
        """Hides the preview until `wake` is called, since it would cover the finished map."""
        if self.wanted:
            self.switch.setChecked(False)
            self._finished_map = finished_map.id()

    def wake(self) -> None:
        """Shows the preview again, and hides the finished map, which would cover the image."""
        if self._finished_map:
            node = QgsProject.instance().layerTreeRoot().findLayer(self._finished_map)
            if node is not None:
                node.setItemVisibilityChecked(False)
            self.switch.setChecked(True)

    def _forget_map(self) -> None:
        self._finished_map = ""

    def show_preview(self, files: PreviewFiles | None) -> None:
        self.overlay.show(files)
        self._explain()

    def _fade(self, percent: int) -> None:
        self.overlay.item.setOpacity(percent / 100)

    def _switch_to(self, shows: str) -> None:
        self.overlay.switch_to(shows)
        self._explain()

    def _explain(self) -> None:
        files, notes = self.overlay.files, []
        if files and self.shows.currentText() == "confidence":
            meaning = "a high score for the species" if self.scored else "high confidence"
            notes.append(f"Yellow is {meaning}; blue and purple are low.")
        if files and files.step > 1:
            notes.append(
                f"Rough preview: 1 pixel in {files.step} each way imitates the final map, which has "
                "every pixel. Zoom in to see the final map."
            )
        self.note.say(" ".join(notes))
