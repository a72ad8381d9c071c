"""The tile runner: the only code that knows about threads and the memory budget."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Callable, TypeVar

from ..context import RunContext, current_context
from ..errors import forget_frames
from ..threads import borrowed_pool
from .dask_cluster import run_on_cluster
from .window import Window

Item = TypeVar("Item")
Result = TypeVar("Result")


_worker = threading.local()


def configure(threads: int = 0, memory_mb: int = 0, scheduler: str = "") -> None:
    """Set the resources of a script's runs. The tools in QGIS take theirs from its settings.

    Parameters
    ----------
    threads
        The number of threads. 0 means one for each core, up to 16.
    memory_mb
        The working memory in megabytes. 0 means 1,024.
    scheduler
        The address of a Dask scheduler, or empty to run on this computer.
    """
    defaults = RunContext.default_resources
    RunContext.default_resources = defaults.with_settings(threads, memory_mb, scheduler)


def tiles(window: Window, bytes_per_pixel: int, margin: int = 0) -> list[Window]:
    """Split a window into tiles, so that those in progress fit in half the memory budget."""
    context = current_context()
    resources = context.resources
    allowed = context.memory_bytes // 2 // (resources.threads + 2) // bytes_per_pixel
    height = width = resources.tile_size

    def too_large() -> bool:
        return height * width > 64 * 64 and (height + 2 * margin) * (width + 2 * margin) > allowed

    def too_few() -> bool:
        # Several tiles per thread let writing overlap computing, unless margins cost too much.
        is_large = height > max(256, 8 * margin) or width > max(256, 8 * margin)
        return is_large and window.pixels < 4 * resources.threads * height * width

    while too_large() or too_few():
        height, width = (height // 2, width) if height >= width else (height, width // 2)
    return window.split(height, width)


def large_tiles(window: Window, bytes_per_pixel: int) -> list[Window]:
    """Split a window for work that is quicker in one piece, and that keeps every tile's edge."""
    context = current_context()
    side = context.resources.tile_size
    allowed = context.memory_bytes // context.resources.threads // bytes_per_pixel
    if window.pixels <= min(allowed, 4 * side * side):
        return [window]
    if window.pixels > 256 * side * side:  # fewer edges, at the cost of the processor's cache
        side *= 2
    while side > 64 and side * side > allowed:
        side //= 2
    return window.split(side, side)


def run(
    work: Callable[[Item], Result], items: Sequence[Item], context: RunContext
) -> Iterator[Result]:
    """`work(item)` for each item, in order. Threads keep only a few items ahead of the consumer.

    A run inside another's work stays on its thread.
    """
    if getattr(_worker, "busy", False):
        for item in items:
            context.check()
            yield work(item)
        return

    def attempt(item: Item) -> Result:
        _worker.busy = True
        with context.as_current():
            context.check()
            return work(item)

    pending: deque[Future[Result]] = deque()

    def submit_ahead(index: int, count: int) -> None:
        for item in items[index + len(pending) : index + count]:
            pending.append(pool.submit(attempt, item))

    with borrowed_pool(context.resources.threads) as pool:
        try:
            for index in range(len(items)):
                # Asked each time, since other runs start and finish meanwhile.
                submit_ahead(index, context.threads + 1)
                while wait([pending[0]], timeout=0.1).not_done:
                    context.check()
                submit_ahead(index, context.threads + 2)
                yield pending.popleft().result()
                context.advance((index + 1) / len(items))
        finally:
            for started in [future for future in pending if not future.cancel()]:
                forget_frames(started.exception())  # this waits for it


def run_anywhere(
    work: Callable[[Item], Result], items: Sequence[Item], files: Sequence[str], context: RunContext
) -> Iterator[Result]:
    """Like `run`, but on the cluster if one is set. `work` reads `files`, and is sent to the workers."""
    resources = context.resources
    if not resources.scheduler:
        return run(work, items, context)
    # Two batches of results are held at once, and tiles were sized for this computer's threads.
    batch = 4 * (resources.threads + 2)
    return run_on_cluster(resources.scheduler, work, items, files, batch, context)
