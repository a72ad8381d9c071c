"""The tile runner: the only code that knows about threads and the memory budget."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Callable, TypeVar

from ..errors import forget_frames
from ..progress import Progress
from .dask_cluster import run_on_cluster
from .window import Window

Item = TypeVar("Item")
Result = TypeVar("Result")


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


@dataclass
class Resources:
    """What a run may use. None of it changes a result."""

    threads: int = min(_cores(), 16)
    memory_bytes: int = 1 << 30
    tile_side: int = 512
    scheduler: str = ""


resources = Resources()
_worker = threading.local()


def configure(threads: int = 0, memory_mb: int = 0, scheduler: str = "") -> None:
    """0 takes the default. `scheduler` is a Dask scheduler's address, for `run_anywhere`."""
    resources.threads = min(threads, 256) or Resources.threads
    resources.memory_bytes = max(memory_mb, 128) << 20 if memory_mb else Resources.memory_bytes
    resources.scheduler = scheduler


def tiles(window: Window, bytes_per_pixel: int, margin: int = 0) -> list[Window]:
    """Tiles small enough for those under way to fit in half the memory budget."""
    allowed = resources.memory_bytes // 2 // (resources.threads + 2) // bytes_per_pixel
    height = width = resources.tile_side

    def too_large() -> bool:
        return height * width > 64 * 64 and (height + 2 * margin) * (width + 2 * margin) > allowed

    def too_few() -> bool:
        # Several tiles a thread let writing overlap computing, unless margins would eat the gain.
        roomy = height > max(256, 8 * margin) or width > max(256, 8 * margin)
        return roomy and window.pixels < 4 * resources.threads * height * width

    while too_large() or too_few():
        height, width = (height // 2, width) if height >= width else (height, width // 2)
    return window.split(height, width)


def large_tiles(window: Window, bytes_per_pixel: int) -> list[Window]:
    """For work that costs twice as much once it is tiled: one tile, if each thread can hold it."""
    side = 2 * resources.tile_side
    allowed = resources.memory_bytes // resources.threads // bytes_per_pixel
    if window.pixels <= min(allowed, 4 * side * side):
        return [window]
    while side > 64 and side * side > allowed:
        side //= 2
    return window.split(side, side)


def run(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress
) -> Iterator[Result]:
    """`work(item)` for each item, in order. Threads keep only a few items ahead of the consumer.

    A run inside another's work stays on its thread.
    """
    if getattr(_worker, "busy", False):
        for item in items:
            progress.check()
            yield work(item)
        return

    def attempt(item: Item) -> Result:
        _worker.busy = True
        with progress.as_current():
            progress.check()
            return work(item)

    pool = ThreadPoolExecutor(resources.threads, thread_name_prefix="canopymap")
    ahead = resources.threads + 1
    pending: deque[Future[Result]] = deque(pool.submit(attempt, item) for item in items[:ahead])
    try:
        for index in range(len(items)):
            while wait([pending[0]], timeout=0.1).not_done:
                progress.check()
            if index + ahead < len(items):
                pending.append(pool.submit(attempt, items[index + ahead]))
            yield pending.popleft().result()
            progress.advance((index + 1) / len(items))
    finally:
        pool.shutdown(cancel_futures=True)
        for unheard in pending:
            forget_frames(None if unheard.cancelled() else unheard.exception())


def run_anywhere(
    work: Callable[[Item], Result], items: Sequence[Item], files: Sequence[str], progress: Progress
) -> Iterator[Result]:
    """Like `run`, but on the cluster if one is set. `work` reads `files`, and is sent to the workers."""
    if not resources.scheduler:
        return run(work, items, progress)
    # Two waves of results are held at once, and tiles were sized for this computer's threads.
    most = 4 * (resources.threads + 2)
    return run_on_cluster(resources.scheduler, work, items, files, most, progress)
