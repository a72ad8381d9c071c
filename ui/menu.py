"""Raster ▸ CanopyMap, and the toolbar button. The panel is built when it is first opened."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable

from qgis.core import Qgis
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction, QMenu, QPushButton

from ..algorithms.optional_packages import absent
from ..processing_provider import packages, resources

if TYPE_CHECKING:
    from .panel import Panel
    from .setup_dialog import SetupDialog


class Menu:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._offer: Any = None
        self._panel_waits = False
        self.setup_dialog: SetupDialog | None = None
        self.entries = QMenu("CanopyMap", iface.mainWindow())
        self.entries.setIcon(resources.icon())
        self.panel: Panel | None = None
        # The menu entry only opens the panel. The toolbar button closes it too.
        self._add("Draw and classify", self.show_panel).setIcon(resources.icon())
        self.panel_action = QAction(resources.icon(), "Draw and classify", self.entries)
        self.panel_action.setToolTip("CanopyMap: draw and classify")
        self.panel_action.setCheckable(True)
        self.panel_action.triggered.connect(self.show_panel)
        iface.addToolBarIcon(self.panel_action)
        self._add("Classify image…", self._open_classify)
        self._add("Load the sample scene", lambda: self._load_sample("landsat"))
        self._add("Load the aerial sample", lambda: self._load_sample("aerial"))
        self._add("Load the Sentinel-2 sample", lambda: self._load_sample("sentinel2"))
        self._add("Set up packages…", self._open_setup)
        iface.rasterMenu().addMenu(self.entries)
        if packages.missing():
            self._offer_install()

    def remove(self) -> None:
        self._withdraw_offer()
        if self.panel:
            self.panel.remove()
            self.panel = None
        self._iface.removeToolBarIcon(self.panel_action)
        if self.setup_dialog:
            self.setup_dialog.stop()
            self.setup_dialog.deleteLater()
        self._iface.rasterMenu().removeAction(self.entries.menuAction())
        self.entries.deleteLater()

    def show_panel(self, wanted: bool = True) -> None:
        if self.panel is None and wanted:
            self._build_panel()
        if self.panel:
            self.panel.setUserVisible(wanted)
        self.panel_action.setChecked(wanted and self.panel is not None)

    def _build_panel(self) -> None:
        packages.activate()
        if packages.missing():
            self._open_setup()
            self._panel_waits = True
            return
        from .panel import Panel

        self.panel = Panel(self._iface)
        # As a tab, or the Processing toolbox would leave it half the height.
        self._iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        self.panel.openedStateChanged.connect(self.panel_action.setChecked)

    def _add(self, title: str, action: Callable[[], object]) -> QAction:
        entry = QAction(title, self.entries)
        self.entries.addAction(entry)
        entry.triggered.connect(lambda: action())
        return entry

    def _open_classify(self) -> None:
        """Opens 'Classify image' with the panel's inputs. QGIS itself offers only the active layer."""
        import processing

        from .likely import likely_field, likely_image, likely_sites

        inputs = self.panel.inputs if self.panel else None
        image = inputs.image if inputs else likely_image()
        sites = inputs.layer if inputs else likely_sites()
        given: dict[str, Any] = {"INPUT": image.id()} if image else {}
        if sites is not None:
            given.update(TRAINING=sites.id(), FIELD=inputs.field if inputs else likely_field(sites))
        if self.panel:
            given.update(self.panel.session.more.parameters())
            if not self.panel.session.detecting:
                given.update(self.panel.finish.method_parameters)
        processing.execAlgorithmDialog("canopymap:classify", given)

    def _load_sample(self, name: str) -> None:
        from .sample import load_sample

        image, sites = load_sample(self._iface, name)
        if self.panel:
            self.panel.start_on(image, sites)

    def _open_setup(self) -> SetupDialog:
        from .setup_dialog import SetupDialog

        self._withdraw_offer()
        if self.setup_dialog is None:
            self.setup_dialog = SetupDialog(self._iface.mainWindow())
            self.setup_dialog.finished.connect(self._setup_closed)
        self.setup_dialog.show()
        self.setup_dialog.raise_()
        return self.setup_dialog

    def _setup_closed(self) -> None:
        waited, self._panel_waits = self._panel_waits, False
        if waited and not packages.missing():
            self.show_panel()

    def _offer_install(self) -> None:
        """Only numba is offered. A tool that needs another package says so when it is run."""
        text, action = "Download the Python package numba into your QGIS profile?", "Install"
        if not absent("numba"):
            text, action = "The Python package numba in this QGIS cannot be used.", "Details"
        bar = self._iface.messageBar()
        self._offer = bar.createMessage("CanopyMap", text)
        button = QPushButton(action)
        button.clicked.connect(lambda: self._open_setup().install())
        self._offer.layout().addWidget(button)
        bar.pushWidget(self._offer, Qgis.MessageLevel.Warning, 0)

    def _withdraw_offer(self) -> None:
        if self._offer is not None and not sip.isdeleted(self._offer):
            self._iface.messageBar().popWidget(self._offer)
        self._offer = None
