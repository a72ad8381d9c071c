"""The table of classes, and the buttons that add and change them."""

from __future__ import annotations

import html
import math
from functools import partial
from typing import TYPE_CHECKING, Callable

from qgis.gui import QgsColorButton
from qgis.PyQt.QtCore import QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QBrush, QColor, QIcon, QPainter, QPen, QPixmap
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QLineEdit,
    QMenu,
    QToolButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ..algorithms.errors import CanopyError
from ..algorithms.samples.labels import Key
from .class_style import ClassEntry
from .classes import Classes
from .widgets import row, stack, tool_button

if TYPE_CHECKING:
    from ..algorithms.interactive.review import Review

NUMBER_KEYS = "1234567890"
_COLUMNS = {
    "Class": "Double-click a name to change it. Point at it to see its value in the map.",
    "Sites": "The number of polygons, lines or points in the class.",
    "Pixels": "The number of pixels under the sites that can be used for training.",
    "Accuracy": "The producer's accuracy is the proportion of the class's pixels that are classified "
    "correctly when their polygon is left out of training.",
    "Press": "This key on the keyboard switches to the class. It is not the class's value in the map.",
}
_FIGURES, _KEY = (2, 3), 4


class ClassList(QWidget):
    """The class table. It emits `adding` before a class is added, so that a layer can be created."""

    adding = pyqtSignal()
    added = pyqtSignal()
    edited = pyqtSignal()
    refused = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self._classes: Classes | None = None
        self.entries: list[ClassEntry] = []
        self._pixels: dict[Key, int] = {}
        self._review: Review | None = None
        self._outdated = False
        self.table = _table()
        self.name_box = QLineEdit()
        self.name_box.setPlaceholderText("New class")
        self.add_button = tool_button("/symbologyAdd.svg", "Add the class", self._add)
        self.rename_button = tool_button("/mActionEditTable.svg", "Rename", self._start_renaming)
        self.colour_button = QgsColorButton(self, "Class colour")
        self.colour_button.setToolTip("Colour")
        self.colour_button.setFixedWidth(44)
        self.merge_button = tool_button("/mActionMergeFeatures.svg", "Merge into another class")
        self.merge_button.setMenu(QMenu(self))
        self.merge_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        tip = "Delete the class and its sites (Undo brings them back)"
        self.delete_button = tool_button("/mActionDeleteSelected.svg", tip, self._delete)
        changers = (self.colour_button, self.rename_button, self.merge_button, self.delete_button)
        self._changers = changers
        stack(self, self.table, row(self.name_box, self.add_button, *changers)).setSpacing(4)
        self.name_box.returnPressed.connect(self._add)
        self.colour_button.colorChanged.connect(self._recolour)
        self.merge_button.menu().aboutToShow.connect(self._list_merges)
        self.table.currentItemChanged.connect(self._show_current)
        self.table.itemDoubleClicked.connect(self._start_renaming)
        self.table.itemChanged.connect(self._rename, Qt.ConnectionType.QueuedConnection)

    @property
    def current(self) -> ClassEntry | None:
        index = self.table.currentIndex().row()
        return self.entries[index] if 0 <= index < len(self.entries) else None

    def choose(self, index: int) -> None:
        if index < len(self.entries):
            self.table.setCurrentItem(self.table.topLevelItem(index))

    def show_classes(self, classes: Classes | None, chosen: ClassEntry | None = None) -> None:
        chosen = chosen or self.current
        self._classes, self.entries = classes, classes.entries() if classes else []
        self._fill()
        keys = [entry.key for entry in self.entries]
        self.choose(keys.index(chosen.key) if chosen and chosen.key in keys else 0)
        self._show_current()

    def show_pixels(self, pixels: dict[Key, int]) -> None:
        self._pixels = pixels
        self._fill()

    def show_review(self, review: Review | None) -> None:
        self._review = review
        self._fill()

    def show_outdated(self, outdated: bool) -> None:
        self._outdated = outdated
        self._fill()

    def _fill(self) -> None:
        """Rows change in place, so that a name being typed survives a refresh."""
        table, font = self.table, self.table.font()
        font.setItalic(self._outdated)  # the selected row cannot be grey
        faded = QBrush(QColor("#a8a8a8")) if self._outdated else None
        table.blockSignals(True)
        while table.topLevelItemCount() > len(self.entries):
            table.takeTopLevelItem(len(self.entries))
        for index, entry in enumerate(self.entries):
            item = table.topLevelItem(index) or _new_row(table)
            look = f"{entry.colour} {entry.name}"
            if item.data(0, Qt.ItemDataRole.UserRole) != look or item.text(0) != entry.name:
                item.setData(0, Qt.ItemDataRole.UserRole, look)
                item.setIcon(0, swatch(entry.colour))
                item.setText(0, entry.name)
            value = "" if entry.value is None else f"<br>Value in the map: {entry.value}"
            item.setToolTip(0, f"<p>{html.escape(entry.name)}{value}</p>")
            for column in _FIGURES:
                item.setData(column, Qt.ItemDataRole.ForegroundRole, faded)
                item.setFont(column, font)
            pixels = self._pixels.get(entry.key) if entry.sites else 0
            right = self._review.right.get(entry.key, math.nan) if self._review else math.nan
            item.setText(1, f"{entry.sites:,}")
            item.setText(2, "" if pixels is None else f"{pixels:,}")
            item.setText(3, "–" if math.isnan(right) else f"{right:.0%}")
            item.setToolTip(3, "This needs two sites on the image." if math.isnan(right) else "")
        table.blockSignals(False)

    def _show_current(self) -> None:
        for button in self._changers:
            button.setEnabled(self.current is not None)
        self.merge_button.setEnabled(len(self.entries) > 1)
        self.colour_button.blockSignals(True)
        self.colour_button.setColor(QColor(self.current.colour if self.current else "#bdbdbd"))
        self.colour_button.blockSignals(False)

    def _apply(self, change: Callable[[Classes], ClassEntry | None]) -> bool:
        if self._classes is None:
            return False
        try:
            self.show_classes(self._classes, change(self._classes))
        except CanopyError as error:
            self._fill()
            self.refused.emit(str(error))
            return False
        self.edited.emit()
        return True

    def _add(self) -> None:
        name = self.name_box.text()
        if not name.strip():
            self.name_box.setFocus()
            return
        self.adding.emit()
        if self._apply(lambda classes: classes.add(name)):
            self.name_box.clear()
            self.added.emit()

    def _start_renaming(self, *_: object) -> None:
        self.table.editItem(self.table.currentItem(), 0)

    def _rename(self) -> None:
        for index, entry in enumerate(self.entries):
            name = self.table.topLevelItem(index).text(0)
            if name != entry.name:
                self._apply(partial(Classes.rename, entry=entry, name=name))
                return

    def _recolour(self, colour: QColor) -> None:
        if self.current:
            self._apply(partial(Classes.recolour, entry=self.current, colour=colour.name()))

    def _delete(self) -> None:
        if self.current:
            self._apply(partial(Classes.delete, entry=self.current))

    def _list_merges(self) -> None:
        menu, entry = self.merge_button.menu(), self.current
        menu.clear()
        for other in self.entries:
            if entry and other.key != entry.key:
                title = f"Merge {entry.name} into {other.name}".replace("&", "&&")
                merge = partial(Classes.merge, entry=entry, into=other)
                action = menu.addAction(swatch(other.colour), title)
                action.triggered.connect(lambda _=False, merge=merge: self._apply(merge))


def swatch(colour: str) -> QIcon:
    return _square(QColor(colour), "")


def _square(fill: QColor, text: str) -> QIcon:
    """Drawn large, so that it is sharp on a high-density screen."""
    picture = QPixmap(64, 64)
    picture.fill(Qt.GlobalColor.transparent)
    painter = QPainter(picture)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor("gray"), 4 if text else 1))
    painter.setBrush(fill)
    painter.drawRoundedRect(QRectF(2, 2, 60, 60), 10, 10)
    font = painter.font()
    font.setPixelSize(46)
    painter.setFont(font)
    painter.setPen(QColor("black"))
    painter.drawText(picture.rect(), Qt.AlignmentFlag.AlignCenter, text)
    painter.end()
    icon = QIcon(picture)
    icon.addPixmap(picture, QIcon.Mode.Selected)
    return icon


def _table() -> QTreeWidget:
    table = QTreeWidget()
    table.setHeaderLabels(list(_COLUMNS))
    table.setRootIsDecorated(False)
    table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
    table.setMinimumHeight(4 * table.fontMetrics().height())
    table.header().setStretchLastSection(False)
    for column, tip in enumerate(_COLUMNS.values()):
        modes = QHeaderView.ResizeMode
        mode = modes.ResizeToContents if column else modes.Stretch
        table.header().setSectionResizeMode(column, mode)
        table.headerItem().setToolTip(column, f"<p>{tip}</p>")
    table.header().moveSection(_KEY, 1)
    return table


def _new_row(table: QTreeWidget) -> QTreeWidgetItem:
    key = NUMBER_KEYS[table.topLevelItemCount() :][:1]
    item = QTreeWidgetItem(table)
    if key:
        item.setIcon(_KEY, _square(QColor("#f4f4f4"), key))
    item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
    for column in range(1, len(_COLUMNS)):
        item.setTextAlignment(column, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return item
