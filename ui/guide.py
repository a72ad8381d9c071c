"""Shows the user where to draw next, and which sites look mislabelled."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsGeometry, QgsMapLayer, QgsRectangle, QgsWkbTypes
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QListWidget, QListWidgetItem, QPushButton, QWidget

from ..algorithms.errors import CanopyError
from . import training_layer
from .class_list import swatch
from .live_work import Extent
from .session import Session
from .widgets import Note, outline_band, row, stack

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review, SuspectSite

_VIEW_PIXELS = 100


class Marker:
    """Zooms to a shape and frames it."""

    def __init__(self, canvas: QgsMapCanvas, session: Session) -> None:
        self._canvas, self._session = canvas, session
        # Black under yellow shows on any image.
        lines = (("black", 5), ("#ffee00", 2))
        self.frames = [outline_band(canvas, QColor(colour), width) for colour, width in lines]

    def show_place(self, extent: Extent) -> None:
        self.show_shape(QgsGeometry.fromRect(QgsRectangle(*extent)), self._session.image)

    def show_shape(self, shape: QgsGeometry, layer: QgsMapLayer | None) -> None:
        image, settings = self._session.image, self._canvas.mapSettings()
        box = settings.layerExtentToOutputExtent(layer, shape.boundingBox())
        whole = settings.layerExtentToOutputExtent(image, image.extent())
        pixel = whole.width() / image.width()
        radius = max(box.width(), box.height(), _VIEW_PIXELS * pixel / 2)
        x, y = box.center().x(), box.center().y()
        self._canvas.setExtent(QgsRectangle(x - radius, y - radius, x + radius, y + radius))
        self._canvas.refresh()
        for frame in self.frames:
            frame.setToGeometry(shape, layer.crs())

    def clear(self) -> None:
        for frame in self.frames:
            frame.reset(QgsWkbTypes.GeometryType.PolygonGeometry)

    def remove(self) -> None:
        for frame in self.frames:
            self._canvas.scene().removeItem(frame)
        self.frames = []


class CheckList(QWidget):
    """Lists suspect sites, the worst first, and the warnings from training."""

    edited = pyqtSignal()
    refused = pyqtSignal(str)

    def __init__(self, session: Session, marker: Marker) -> None:
        super().__init__()
        self._session, self._marker = session, marker
        self._review: Review | None = None
        self.summary, self.list = Note(), QListWidget()
        self.list.setWordWrap(True)
        self.list.setSpacing(2)
        self.list.setIconSize(QSize(14, 14))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setMinimumHeight(3 * self.fontMetrics().height())
        self.relabel_button = QPushButton("Change class")
        self.delete_button = QPushButton("Delete site")
        self.relabel_button.setToolTip("Give the site the class that it looks like")
        stack(self, self.summary, self.list, row(self.relabel_button, self.delete_button), margin=4)
        self.relabel_button.clicked.connect(lambda: self._correct(relabel=True))
        self.delete_button.clicked.connect(lambda: self._correct(relabel=False))
        self.list.currentRowChanged.connect(self._enable)
        self.list.itemClicked.connect(self._zoom_to_site)
        self.list.itemActivated.connect(self._zoom_to_site)
        self.show_review(None)

    def show_review(self, review: Review | None) -> None:
        if review is not None and review is self._review:
            return  # a pan must not lose the place in the list
        self._review = review
        self.list.clear()
        self._enable()
        if review is None:
            self.summary.say("Sites that look like another class are listed here.")
            return
        self.summary.say(
            "Click a site to see it. Correct it if it is wrong, or draw more like it if it is right."
            if review.suspects
            else "No site looks like another class."
        )
        for suspect in review.suspects:
            text = f"{suspect.drawn.name} that looks like {suspect.resembles.name}"
            QListWidgetItem(swatch(suspect.drawn.colour), text, self.list)
        for warning in review.warnings:
            QListWidgetItem(warning, self.list).setFlags(Qt.ItemFlag.ItemIsEnabled)

    def _chosen(self) -> SuspectSite | None:
        suspects, index = self._review.suspects if self._review else [], self.list.currentRow()
        return suspects[index] if 0 <= index < len(suspects) else None

    def _enable(self) -> None:
        for button in (self.relabel_button, self.delete_button):
            button.setEnabled(self._chosen() is not None)

    def _zoom_to_site(self) -> None:
        suspect, classes = self._chosen(), self._session.classes
        if suspect and classes and classes.layer.getFeature(suspect.id).hasGeometry():
            self._marker.show_shape(classes.layer.getFeature(suspect.id).geometry(), classes.layer)

    def _correct(self, relabel: bool) -> None:
        suspect, classes = self._chosen(), self._session.classes
        if suspect is None or classes is None:
            return
        layer = classes.layer
        try:
            with training_layer.undoable(layer, "Change class" if relabel else "Delete site"):
                if relabel:
                    training_layer.relabel(layer, classes.field, [suspect.id], suspect.better_label)
                else:
                    training_layer.delete(layer, [suspect.id])
        except CanopyError as error:
            self.refused.emit(str(error))
            return
        self.list.setCurrentRow(-1)
        self.edited.emit()
