"""Tools as real background tasks, while QGIS changes around them."""

import os
import threading

import numpy as np
import pytest
from conftest import PLUGIN
from desktop import wait_until
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QCoreApplication, Qt
from support import Log, read
from tables import records
from tool_calls import Kit, arguments, call

TOOLS = {"randomforest": "tif", "glcm": "tif", "standfeatures": "gpkg", "growsamples": "gpkg"}


class HeldLog(Log):
    """Holds its tool at its first sign of progress, until it is let go or cancelled."""

    def __init__(self):
        super().__init__()
        self.reached, self.free = threading.Event(), threading.Event()


class Task:
    def __init__(self, tool, kit, folder):
        self.output, self.succeeded = str(folder / f"{tool}.{TOOLS[tool]}"), None
        self.log, self.context = HeldLog(), QgsProcessingContext()
        self.context.setProject(QgsProject.instance())
        self.log.progressChanged.connect(self._hold, Qt.ConnectionType.DirectConnection)
        algorithm = QgsApplication.processingRegistry().algorithmById(f"canopymap:{tool}")
        settings = arguments(tool, kit, OUTPUT=self.output)
        task = QgsProcessingAlgRunnerTask(algorithm, settings, self.context, self.log)
        task.executed.connect(lambda succeeded, _: setattr(self, "succeeded", succeeded))
        QgsApplication.taskManager().addTask(task)

    def _hold(self, _):
        self.log.reached.set()
        while not self.log.free.wait(0.01) and not self.log.isCanceled():
            pass


def in_project(layer):
    return QgsProject.instance().addMapLayer(layer).id()


def started(tools, folder):
    kit = Kit(lambda *a, **k: in_project(QgsRasterLayer(Kit().store(*a, **k))), in_project)
    tasks = [Task(tool, kit, folder) for tool in tools]
    wait_until(lambda: all(t.log.reached.is_set() or t.succeeded is not None for t in tasks), 60)
    assert all(task.succeeded is None for task in tasks)
    return tasks


@pytest.mark.parametrize("tools", [("randomforest", "glcm"), ("standfeatures", "growsamples")])
def test_two_at_once_outlive_their_project(tools, tmp_path):
    tasks = started(tools, tmp_path)
    QgsProject.instance().clear()
    QCoreApplication.processEvents()
    for task in tasks:
        task.log.free.set()
    wait_until(lambda: all(task.succeeded is not None for task in tasks), 60)
    for tool, task in zip(tools, tasks):
        assert task.succeeded, task.log.text
        alone = call(tool, Kit())["OUTPUT"]
        if TOOLS[tool] == "tif":
            np.testing.assert_array_equal(read(task.output), read(alone))
        else:
            assert [r["pixels"] for r in records(task.output)] == [
                r["pixels"] for r in records(alone)
            ]


def test_unloading_the_plugin_stops_its_tools(tmp_path):
    tasks = started(("randomforest", "standfeatures"), tmp_path)
    # More than the pool has threads for, so that some have not begun.
    waiting = [Task("glcm", Kit(), tmp_path) for _ in range(os.cpu_count() + 2)]
    try:
        PLUGIN.unload()
        wait_until(lambda: not QgsApplication.taskManager().countActiveTasks(), 60)
    finally:
        for task in waiting:
            task.log.free.set()
        PLUGIN.initProcessing()
    assert not any(task.succeeded for task in tasks + waiting)
    assert not os.listdir(tmp_path)
