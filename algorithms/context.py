"""The context of one run: its progress, its log, its cancellation and its resources."""

from __future__ import annotations

import copy
import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from .errors import Cancelled


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass(frozen=True)
class Resources:
    """What all runs together may use. None of it changes a result.

    `scheduler` is the address of a Dask scheduler, or empty.
    """

    threads: int = min(_cores(), 16)
    memory_bytes: int = 1 << 30
    tile_size: int = 512
    scheduler: str = ""

    def with_settings(self, threads: int, memory_mb: int, scheduler: str) -> Resources:
        """With the user's settings, in which 0 means the default."""
        threads = min(threads, 256) or Resources.threads
        memory = max(memory_mb, 128) << 20 if memory_mb else Resources.memory_bytes
        return replace(self, threads=threads, memory_bytes=memory, scheduler=scheduler)


class Listener:
    """Receives a run's progress and log. Subclass it to show them, or to cancel the run."""

    def advanced(self, proportion: float) -> None:
        """Called with the proportion of the whole run that is done, from 0 to 1."""

    def logged(self, text: str, warning: bool) -> None:
        """Called with each line for the log."""

    def cancelled(self) -> bool:
        """Whether the run should stop. It is called often, from any thread."""
        return False


class RunContext:
    """The progress, log and resources of a run, or of one part of it.

    Any thread may use it, but only the thread that created it sends progress and log lines to the
    listener.
    """

    # For scripts, which give no resources of their own. See `runner.configure`.
    default_resources = Resources()

    def __init__(
        self, listener: Listener | None = None, resources: Resources | None = None
    ) -> None:
        self.resources = resources or self.default_resources
        self.warnings: list[str] = []
        self._listener = listener or Listener()
        self._owner = threading.get_ident()
        self._unsent: deque[tuple[str, bool]] = deque()
        self._logged: set[str] = set()
        self._start, self._stop = 0.0, 1.0

    def part(self, start: float, stop: float) -> RunContext:
        """Return a context whose progress covers the proportions `start` to `stop` of this one."""
        part = copy.copy(self)
        part._start, part._stop = self._overall(start), self._overall(stop)
        return part

    def advance(self, proportion: float) -> None:
        """Report the proportion of this part that is done, and raise if the run was cancelled."""
        self.check()
        self.gdal_callback(proportion)

    def info(self, text: str) -> None:
        """Log a message, unless this run has logged it before."""
        self._log(text, False)

    def warn(self, text: str) -> None:
        """Log a warning, which also goes into the report."""
        self._log(text, True)

    @property
    def cancelled(self) -> bool:
        return self._listener.cancelled()

    def gdal_callback(self, proportion: float, *_: object) -> bool:
        """For GDAL's long calls, which stop when it returns False. Call `check` after them."""
        if threading.get_ident() == self._owner:
            self._listener.advanced(self._overall(proportion))
        return not self.cancelled

    def check(self) -> None:
        """Raise `Cancelled` if the user asked to stop."""
        self._send()
        if self.cancelled:
            raise Cancelled

    @property
    def memory_bytes(self) -> int:
        """This run's part of the memory budget, which the runs in progress share equally."""
        return self.resources.memory_bytes // max(len(_running), 1)

    @property
    def threads(self) -> int:
        """This run's part of the threads."""
        return max(self.resources.threads // max(len(_running), 1), 1)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Count this run among those in progress, and make it the current one."""
        _running.append(self)
        try:
            with self.as_current():
                yield
        finally:
            _running.remove(self)

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Let code with no `RunContext` at hand reach this one through `current_context`."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _overall(self, proportion: float) -> float:
        return self._start + proportion * (self._stop - self._start)

    def _log(self, text: str, warning: bool) -> None:
        # Folds and tiles repeat the same work, and would repeat its messages.
        if text not in self._logged:
            self._logged.add(text)
            self._unsent.append((text, warning))
            if warning:
                self.warnings.append(text)
        self._send()

    def _send(self) -> None:
        while self._unsent and threading.get_ident() == self._owner:
            self._listener.logged(*self._unsent.popleft())


_current: ContextVar[RunContext] = ContextVar("run context")
_running: list[RunContext] = []


def current_context() -> RunContext:
    """The context of the run that this thread works for."""
    return _current.get(None) or RunContext()
