"""Small widgets that the panel's parts share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Callable, TypeVar

from qgis.core import QgsApplication, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapLayerComboBox, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QIcon, QKeySequence
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QShortcut,
    QSizePolicy,
    QSlider,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..algorithms.errors import CanopyError

Box = TypeVar("Box", bound=QComboBox)


class Note(QLabel):
    """A wrapped plain-text label that is hidden while it is empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setMinimumWidth(1)  # a long word must not widen the panel
        if not text:
            self.hide()

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


def hint_note() -> Note:
    """The note that says what to do next."""
    note = Note()
    note.setStyleSheet("QLabel { background: rgba(70, 160, 80, 45); padding: 5px; }")
    # A steady height, so that the buttons below do not move under the mouse.
    note.setMinimumHeight(2 * note.fontMetrics().lineSpacing() + 14)
    return note


class Connections:
    """Connections to layers' signals, which can be ended together even if a layer is gone."""

    def __init__(self) -> None:
        self._made: list[tuple[QObject, Any, Callable[..., None]]] = []

    def add(self, sender: QObject | None, name: str, slot: Callable[..., None]) -> None:
        if sender is not None:
            signal = getattr(sender, name)
            signal.connect(slot)
            self._made.append((sender, signal, slot))

    def clear(self) -> None:
        for sender, signal, slot in self._made:
            if not sip.isdeleted(sender):
                signal.disconnect(slot)
        self._made.clear()


def attempt(action: Callable[[], object], refused: Any) -> bool:
    """Returns whether the action succeeded. If not, the signal `refused` carries the reason."""
    try:
        action()
    except CanopyError as error:
        refused.emit(str(error))
        return False
    return True


def single_shot_timer(parent: QObject, action: Callable[[], None]) -> QTimer:
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer


def outline_band(canvas: QgsMapCanvas, colour: QColor, width: int = 1) -> QgsRubberBand:
    """A rubber band that draws the outlines of polygons, with no fill."""
    band = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
    band.setStrokeColor(colour)
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setWidth(width)
    return band


def tool_button(
    icon: str | QIcon, tip: str, action: Callable[[], object] | None = None, text: str = ""
) -> QToolButton:
    """Creates a tool button. `icon` may be the name of a QGIS theme icon."""
    button = QToolButton()
    button.setIcon(QgsApplication.getThemeIcon(icon) if isinstance(icon, str) else icon)
    button.setToolTip(tip)
    button.setAccessibleName(text or tip)
    button.setText(text)
    button.setAutoRaise(not text)
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    if action:
        button.clicked.connect(lambda: action())
    return button


def shortcut(key: str, action: Callable[[], object], widget: QWidget) -> QShortcut:
    """A key that acts while `widget`, or anything in it but a text box, has the focus."""
    key_binding = QShortcut(QKeySequence(key), widget)
    key_binding.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    key_binding.activated.connect(action)
    return key_binding


def slider(tip: str) -> QSlider:
    widget = QSlider(Qt.Orientation.Horizontal)
    widget.setRange(0, 100)
    widget.setToolTip(tip)
    widget.setAccessibleName(tip)
    return widget


def shrinking(box: Box) -> Box:
    """Lets a combo box shrink, so that long names do not widen the panel."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(5)
    box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return box


def layer_box(layer_filter: Any, empty_text: str = "") -> QgsMapLayerComboBox:
    """A list of the project's layers, in which none is chosen at first."""
    box = shrinking(QgsMapLayerComboBox())
    box.setFilters(layer_filter)
    box.setAllowEmptyLayer(True, empty_text)
    box.setLayer(None)
    return box


def valid_layer(layer: Any) -> Any:
    """The layer, or None if it is missing or its file could not be opened."""
    return layer if layer is not None and layer.isValid() else None


def shows_any(box: QgsMapLayerComboBox, layer_ids: list[str]) -> bool:
    return box.currentLayer() is not None and box.currentLayer().id() in layer_ids


class Form(QWidget):
    """Rows of a title and a widget. A widget may have a button beside it."""

    def __init__(self, rows: dict[str, tuple[QWidget, ...]]) -> None:
        super().__init__()
        self._rows = {title: (QLabel(title), *widgets) for title, widgets in rows.items()}
        grid, columns = QGridLayout(self), max(map(len, self._rows.values()))
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        grid.setColumnStretch(1, 1)
        for line, (title, widgets) in enumerate(self._rows.items()):
            widgets[1].setAccessibleName(title)
            for column, widget in enumerate(widgets):
                span = columns - column if widget is widgets[-1] else 1
                grid.addWidget(widget, line, column, 1, span)

    def show_rows(self, titles: Iterable[str], shown: bool) -> None:
        for title in titles:
            for widget in self._rows[title]:
                widget.setVisible(shown)


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def stack(parent: QWidget, *parts: QWidget | QLayout, margin: int = 0) -> QVBoxLayout:
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(margin, margin, margin, margin)
    for part in parts:
        if isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout
