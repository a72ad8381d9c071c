"""Worker threads that outlive a run.

GDAL 3.10.2 remembers the thread that last used a coordinate transformation. If that thread has ended
and a new one gets its id, GDAL writes to freed memory, and QGIS crashes later.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

_idle: dict[tuple[int, int], list[ThreadPoolExecutor]] = {}
_lock = threading.Lock()


@contextmanager
def borrowed_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that no other run is using. Its work must have ended before it is given back."""
    key = os.getpid(), size  # a forked process inherits the pools, but not their threads
    with _lock:
        idle = _idle.setdefault(key, [])
        pool = idle.pop() if idle else ThreadPoolExecutor(size, thread_name_prefix="canopymap")
    try:
        yield pool
    finally:
        idle.append(pool)


def end_idle_threads() -> None:
    with _lock:
        for idle in _idle.values():
            while idle:
                idle.pop().shutdown()
