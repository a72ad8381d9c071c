"""Progress, log messages and cancelling."""

from __future__ import annotations

import copy
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .errors import Cancelled


class Listener:
    """Hears a run. This one ignores it; subclass it to show progress or to cancel."""

    def advanced(self, share: float) -> None:
        """`share` of the whole run is done."""

    def logged(self, text: str, warning: bool) -> None:
        """A line for the log."""

    def cancelled(self) -> bool:
        """Asked often, from any thread."""
        return False


class Progress:
    """One stretch of a run. Any thread may use it; only the creating thread tells the listener."""

    def __init__(self, listener: Listener | None = None) -> None:
        self.warnings: list[str] = []
        self._listener = listener or Listener()
        self._owner = threading.get_ident()
        self._unsent: deque[tuple[str, bool]] = deque()
        self._said: set[str] = set()
        self._start, self._stop = 0.0, 1.0

    def part(self, start: float, stop: float) -> Progress:
        """The stretch between two shares of this one."""
        part = copy.copy(self)
        part._start, part._stop = self._overall(start), self._overall(stop)
        return part

    def advance(self, share: float) -> None:
        self.check()
        self.gdal_callback(share)

    def info(self, text: str) -> None:
        self._log(text, False)

    def warn(self, text: str) -> None:
        """Warnings also go into the report."""
        self._log(text, True)

    @property
    def cancelled(self) -> bool:
        return self._listener.cancelled()

    def gdal_callback(self, share: float, *_: object) -> bool:
        """For GDAL's long calls, which stop when it returns False. Call `check` after them."""
        if threading.get_ident() == self._owner:
            self._listener.advanced(self._overall(share))
        return not self.cancelled

    def check(self) -> None:
        """Raise `Cancelled` if the user asked to stop."""
        self._send()
        if self.cancelled:
            raise Cancelled

    @contextmanager
    def as_current(self) -> Iterator[None]:
        """Let code with no `Progress` at hand reach this one through `current`."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def _overall(self, share: float) -> float:
        return self._start + share * (self._stop - self._start)

    def _log(self, text: str, warning: bool) -> None:
        # Folds and tiles repeat the same work, and would repeat its messages.
        if text not in self._said:
            self._said.add(text)
            self._unsent.append((text, warning))
            if warning:
                self.warnings.append(text)
        self._send()

    def _send(self) -> None:
        while self._unsent and threading.get_ident() == self._owner:
            self._listener.logged(*self._unsent.popleft())


_current: ContextVar[Progress] = ContextVar("progress")


def current() -> Progress:
    """The progress of the run that this thread works for."""
    return _current.get(None) or Progress()
