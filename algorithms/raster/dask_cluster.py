"""Runs the tile runner's work on a Dask cluster, through joblib's Dask backend.

Workers are sent the recipe, the files' paths and windows, and read the pixels themselves. Arrays
passed as arguments would be stored on one worker, and be lost if it failed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Callable, TypeVar

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 5


def fingerprint() -> str:
    """Return a hash of the engine's source, since two copies of one version can still differ."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        digest.update((root / name).read_text(encoding="utf-8").encode())
    return digest.hexdigest()


def file_sizes(paths: Sequence[str]) -> list[int | None]:
    from osgeo import gdal

    statuses = (gdal.VSIStatL(path) for path in paths)
    return [status.size if status else None for status in statuses]


def run_on_cluster(
    address: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    files: Sequence[str],
    maximum_batch: int,
    context: RunContext,
) -> Iterator[Result]:
    """Yield `work(item)` for each item. Items go in batches, or joblib would keep every result."""
    import joblib

    def run_batch(batch: Sequence[Item]) -> list[Result]:
        with joblib.parallel_backend("dask", client=client):
            return joblib.Parallel(-1, batch_size=1)(joblib.delayed(work)(item) for item in batch)

    def finished(future: Any) -> Any:
        while wait([future], timeout=0.1).not_done:
            context.check()
        try:
            return future.result()
        except CanopyError:
            raise
        except Exception as error:  # Dask has many kinds, for lost workers and lost connections
            raise CanopyError(f"The Dask cluster at {address} failed: {error!r}") from error

    pool, client = ThreadPoolExecutor(1), None
    try:
        client = finished(pool.submit(_connect, address))
        threads = finished(pool.submit(_check_workers, client, list(files)))
        size_text = counted(threads, "thread")
        context.info(f"Running on the Dask cluster at {address}, with {size_text}.")
        size = min(2 * threads, maximum_batch)
        next_batch = pool.submit(run_batch, items[:size])
        for first in range(0, len(items), size):
            results = finished(next_batch)
            if first + size < len(items):
                next_batch = pool.submit(run_batch, items[first + size : first + 2 * size])
            yield from results
            context.advance(min((first + size) / len(items), 1))
    finally:
        if client:
            client.close()
        pool.shutdown(wait=False, cancel_futures=True)


def _connect(address: str) -> Any:
    advice = "Clear the scheduler's address in the Processing options to run on this computer."
    try:
        from distributed import Client
    except ImportError:
        raise CanopyError(
            f"Dask is not installed: see Raster ▸ CanopyMap ▸ Set up packages. {advice}"
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CanopyError(f"Could not reach the Dask scheduler: {error}. {advice}") from error


def _check_workers(client: Any, files: list[str]) -> int:
    """The number of threads, once every worker is known to have this engine and these files."""
    module = __name__

    # Nested, so that it is sent whole and runs on a worker that lacks CanopyMap.
    def probe() -> tuple[str, list[int | None]] | str:
        import importlib

        try:
            engine = importlib.import_module(module)
            return engine.fingerprint(), engine.file_sizes(files)
        except ImportError as error:
            return str(error)

    expected, sizes = fingerprint(), file_sizes(files)
    for worker, answer in client.run(probe).items():
        if isinstance(answer, str):
            raise CanopyError(
                f"The worker {worker} cannot import CanopyMap ({answer}). Install it there."
            )
        if answer[0] != expected:
            raise CanopyError(
                f"The worker {worker} has another version of CanopyMap. Install this one."
            )
        unseen = [path for path, local, remote in zip(files, sizes, answer[1]) if local != remote]
        if unseen:
            raise CanopyError(
                f"The worker {worker} cannot see {comma_list(unseen, 3)}, or sees another file there. "
                "Inputs must be on storage that every worker reaches by the same path."
            )
    threads = sum(client.nthreads().values())
    if not threads:
        raise CanopyError("The Dask scheduler has no workers.")
    return int(threads)
