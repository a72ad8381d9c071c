"""Adds the Processing provider to QGIS, and the menu to QGIS Desktop."""

from __future__ import annotations

import gc
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication

from .algorithms.threads import end_idle_threads
from .processing_provider import packages
from .processing_provider.provider import Provider
from .processing_provider.tool import stop_running_tools

if TYPE_CHECKING:
    from .ui.menu import Menu


class CanopyMapPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self.menu: Menu | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            packages.activate()
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from .ui.menu import Menu

        self.initProcessing()
        self.menu = Menu(self._iface)

    def unload(self) -> None:
        if self.menu:
            self.menu.remove()
            self.menu = None
        if self._provider:
            stop_running_tools()
            QgsApplication.processingRegistry().removeProvider("canopymap")
            self._provider = None
        end_idle_threads()
        # Cancelled work holds its rasters in cycles, and one that outlives GDAL crashes the exit.
        gc.collect()
