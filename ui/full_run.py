"""Runs the Processing tool for the whole image, as its own dialog would."""

from __future__ import annotations

from pathlib import Path
from typing import Any, cast

from qgis.core import (
    QgsApplication,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsProcessingAlgorithm,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..processing_provider.styling import style_raster

# A task reads its context and feedback to the end, even if the panel is gone by then.
_running: set[FullRun] = set()


class _Feedback(QgsProcessingFeedback):
    error = ""

    def reportError(self, error: str | None, fatalError: bool = False) -> None:
        self.error = self.error or error or ""


class FullRun(QObject):
    """`ended` carries the tool's results, which are empty after a failure or a cancel."""

    ended = pyqtSignal(dict)

    def __init__(self, tool_id: str, parameters: dict[str, Any]) -> None:
        super().__init__()
        self.feedback = _Feedback()
        self._context = QgsProcessingContext()
        self._context.setProject(QgsProject.instance())
        tool: Any = QgsApplication.processingRegistry().algorithmById(tool_id)
        _add_to_history(tool, parameters, self._context)
        task = QgsProcessingAlgRunnerTask(tool, parameters, self._context, self.feedback)
        task.executed.connect(self._end)
        _running.add(self)
        QgsApplication.taskManager().addTask(task)

    def _end(self, succeeded: bool, results: dict[str, Any]) -> None:
        self.ended.emit(results if succeeded else {})
        _running.discard(self)


def add_map(path: str, image: QgsRasterLayer | None, temporary: bool) -> QgsRasterLayer:
    """Adds the styled map to the project, just above the rasters beside its image."""
    project = QgsProject.instance()
    rasters = (layer for layer in project.mapLayers().values() if layer.providerType() == "gdal")
    project.removeMapLayers([old.id() for old in rasters if Path(old.source()) == Path(path)])
    layer = QgsRasterLayer(path, "Class map" if temporary else Path(path).stem)
    style_raster(layer)
    project.addMapLayer(layer, False)
    node = image and project.layerTreeRoot().findLayer(image.id())
    group = cast(QgsLayerTreeGroup, node.parent() if node else project.layerTreeRoot())
    # Other dates and earlier maps may lie above the image, and must not hide this one.
    is_raster = [
        isinstance(each, QgsLayerTreeLayer) and isinstance(each.layer(), QgsRasterLayer)
        for each in group.children()
    ]
    group.insertLayer(is_raster.index(True) if node else 0, layer)
    return layer


def _add_to_history(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> None:
    command = tool.asPythonCommand(parameters, context)
    if not hasattr(QgsGui, "historyProviderRegistry"):  # before QGIS 3.24
        from processing.core.ProcessingLog import ProcessingLog

        ProcessingLog.addToLog(command)
        return
    entry = {
        "algorithm_id": tool.id(),
        "python_command": command,
        "process_command": tool.asQgisProcessCommand(parameters, context)[0],
        "parameters": tool.asMap(parameters, context),
    }
    QgsGui.historyProviderRegistry().addEntry("processing", entry)
