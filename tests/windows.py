"""Imitates Windows, which neither replaces nor deletes a file that is open."""

import os
import time
from pathlib import Path

import pytest
from qgis.core import QgsApplication, QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsProject
from support import Log
from tool_calls import algorithm


def open_files():
    return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


@pytest.fixture
def windows(monkeypatch):
    """The list of the paths that were refused."""
    if not os.path.isdir("/proc/self/fd"):
        pytest.skip("The imitation reads /proc")
    refused = []

    def guarded(original):
        def call(*paths, **options):
            folder = f"/proc/self/fd/{options['dir_fd']}" if options.get("dir_fd") else ""
            for path in {os.path.realpath(os.path.join(folder, p)) for p in paths} & open_files():
                refused.append(path)
                raise PermissionError(13, "The file is being used by another process", path)
            return original(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    return refused


def in_background(*calls):
    """Runs (tool, parameters) pairs at once, as the toolbox does. Returns their results."""
    ended, kept = {}, []
    for number, (tool, parameters) in enumerate(calls):
        context, log = QgsProcessingContext(), Log()
        context.setProject(QgsProject.instance())
        task = QgsProcessingAlgRunnerTask(algorithm(tool), parameters, context, log)
        task.executed.connect(lambda ok, results, n=number: ended.update({n: (ok, results)}))
        kept.append((context, log, task))
        QgsApplication.taskManager().addTask(task)
    deadline = time.monotonic() + 120
    while len(ended) < len(calls) and time.monotonic() < deadline:
        QgsApplication.processEvents()
        time.sleep(0.002)
    for number, (_, log, _) in enumerate(kept):
        assert ended[number][0], log.text
    return [ended[number][1] for number in range(len(calls))]
