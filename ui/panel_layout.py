"""Creates the parts of the dock panel, and arranges them."""

from __future__ import annotations

from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QFrame,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QTabBar,
    QTabWidget,
    QWidget,
)

from .accuracy_note import AccuracyNote
from .class_list import ClassList
from .drawing import Drawing
from .finish import Finish
from .guide import CheckList, Marker
from .inputs import Inputs
from .label_mode import LabelMode
from .more_layers import MoreLayers
from .plots import SignaturePlots
from .preview_bar import PreviewBar
from .session import Session
from .tree_mode import TreeMode
from .widgets import hint_note, row, stack, tool_button

MODES = {"classes": "Map classes", "trees": "Count trees", "sample": "Label sample"}


class PanelLayout(QgsDockWidget):
    """The panel's widgets. `Panel` connects them to each other and to the project."""

    def _lay_out(self, iface: QgisInterface, session: Session) -> None:
        self.session, canvas = session, iface.mapCanvas()
        self.inputs, self.more, self.class_list = Inputs(), MoreLayers(), ClassList()
        self.drawing = Drawing(iface, session, lambda: self.class_list.current)
        self.marker = Marker(canvas, session)
        self.checks, self.plots = CheckList(session, self.marker), SignaturePlots()
        self.preview, self.finish = PreviewBar(canvas), Finish(session)
        self.hint, self.accuracy = hint_note(), AccuracyNote()
        self.sample_button = QPushButton("Load the sample scene")
        tip = "Go to a location where the classifier is uncertain and that is unlike any site"
        self.draw_here = tool_button("/mActionZoomToSelected.svg", tip, text="Draw here")
        self._working = QProgressBar()
        self._working.setFixedHeight(4)
        self._working.setTextVisible(False)
        self.tabs, first_tab, body = QTabWidget(), QWidget(), QWidget()
        stack(first_tab, self.class_list, margin=4)
        for title, tab in {"Classes": first_tab, "Check": self.checks, "Plots": self.plots}.items():
            self.tabs.addTab(tab, title)
        # On a short screen the tabs give way, before the panel scrolls.
        self.tabs.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.tabs.setMinimumHeight(10 * self.fontMetrics().height())
        self.modes, self._class_mode, self.trees = QTabBar(), QWidget(), TreeMode(iface)
        self.labelling = LabelMode(iface)
        # Three titles must fit a narrow panel. With a large font they are shortened.
        self.modes.setStyleSheet(
            "QTabBar::tab { padding: 5px 4px; border: none; border-bottom: 3px solid palette(mid); }"
            "QTabBar::tab:selected { border-bottom-color: palette(highlight); }"
        )
        self.modes.setElideMode(Qt.TextElideMode.ElideRight)
        for title in MODES.values():
            self.modes.addTab(title)
        parts = (self.hint, self.sample_button, self.tabs, self.drawing)
        progress = (row(self.accuracy, self.draw_here), self.preview, self._working)
        column = stack(self._class_mode, *parts, *progress, self.finish)
        column.setStretchFactor(self.tabs, 1)
        column.setSpacing(4)
        modes = (self._class_mode, self.trees, self.labelling)
        stack(body, self.modes, self.inputs, self.more, *modes, margin=4).setSpacing(4)
        self.trees.hide()
        self.labelling.hide()
        scroller = QScrollArea()
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidgetResizable(True)
        scroller.setWidget(body)
        bar = scroller.verticalScrollBar().sizeHint().width()
        scroller.setMinimumWidth(body.minimumSizeHint().width() + bar)
        self.setWidget(scroller)
