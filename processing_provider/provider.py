"""Lists the tools."""

from __future__ import annotations

import importlib
import pkgutil

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from . import resources, settings, tools
from .declared_tools import declared_tools
from .tool import Tool
from .workflows import add_workflows


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "canopymap"

    def name(self) -> str:
        return "CanopyMap"

    def icon(self) -> QIcon:
        return resources.icon()

    def svgIconPath(self) -> str:
        return resources.icon_path()

    def defaultRasterFileExtension(self) -> str:
        return "tif"

    def defaultRasterFileFormat(self) -> str:
        """QGIS 4 asks for this instead of the extension."""
        return "GTiff"

    def load(self) -> bool:
        settings.register()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        settings.unregister()

    def loadAlgorithms(self) -> None:
        for module_info in pkgutil.iter_modules(tools.__path__):
            module = importlib.import_module(f"{tools.__name__}.{module_info.name}")
            for value in vars(module).values():
                declared_here = getattr(value, "__module__", None) == module.__name__
                if declared_here and isinstance(value, type) and issubclass(value, Tool):
                    self.addAlgorithm(value())
        for tool in declared_tools():
            self.addAlgorithm(tool)
        add_workflows(self)
