"""Runs work in the background, and delivers its results on the main thread."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Callable

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..algorithms.context import Listener, RunContext
from ..algorithms.errors import Cancelled, forget_frames, without_secrets
from ..processing_provider.settings import saved_resources
from ..processing_provider.tool import explained_error

# Work yields calls for the main thread to make, each as soon as its result is ready.
Calls = Iterator[Callable[[], object]]
Work = Callable[[RunContext], Calls]


class _Run(Listener):
    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        self.stopped = False

    def logged(self, text: str, warning: bool) -> None:
        if not warning:
            self._lane.post(self, partial(self._lane.logged.emit, text))

    def cancelled(self) -> bool:
        return self.stopped


class Lane(QObject):
    """A queue of work for one background thread. Cancelled work delivers no results or messages.

    It is not a QgsTask, because QGIS would list every refresh and ask about it before closing a
    project.
    """

    logged = pyqtSignal(str)
    failed = pyqtSignal(str)
    busy_changed = pyqtSignal()
    _posted = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="canopymap-panel")
        self._runs: set[_Run] = set()
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    def add(self, work: Work) -> None:
        run = _Run(self)
        self._runs.add(run)
        self._thread.submit(self._perform, work, run)
        self.busy_changed.emit()

    def replace(self, work: Work) -> None:
        self.cancel()
        self.add(work)

    def cancel(self) -> None:
        for run in self._runs:
            run.stopped = True
        self._runs.clear()
        self.busy_changed.emit()

    def close(self) -> None:
        """Cancels the work and waits, since the plugin's modules and GDAL may be unloaded next."""
        self.cancel()
        self._thread.shutdown()

    def post(self, run: _Run, call: Callable[[], object]) -> None:
        self._posted.emit(run, call)

    def _deliver(self, run: _Run, call: Callable[[], object]) -> None:
        if not run.stopped:
            call()

    def _finish(self, run: _Run) -> None:
        self._runs.discard(run)
        self.busy_changed.emit()

    def _perform(self, work: Work, run: _Run) -> None:
        run_context = RunContext(run, saved_resources())
        try:
            with run_context.running():
                run_context.check()
                for call in work(run_context):
                    self.post(run, call)
                    run_context.check()
        except Cancelled as error:
            forget_frames(error)
            return
        except Exception as error:
            if not (text := explained_error(error)):
                details = without_secrets(traceback.format_exc())
                QgsMessageLog.logMessage(details, "CanopyMap", Qgis.MessageLevel.Warning)
                text = f"{type(error).__name__}: {error}. The Log Messages panel has the details."
            forget_frames(error)
            self.post(run, partial(self.failed.emit, without_secrets(text)))
        self.post(run, partial(self._finish, run))
