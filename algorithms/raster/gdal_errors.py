"""Notices GDAL's failures whether or not the process has its exceptions turned on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from osgeo import gdal

from ..errors import CanopyError


@contextmanager
def gdal_errors(doing: str) -> Iterator[None]:
    """Raise `CanopyError("Could not <doing>: ...")` if GDAL fails on this thread in the block."""
    failures: list[str] = []

    def collect(level: int, _number: int, text: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(text)

    gdal.PushErrorHandler(collect)
    try:
        with _without_exceptions():
            yield
    except RuntimeError as error:
        failures.append(str(error))
    except (AttributeError, TypeError, ValueError):
        # Without exceptions a failed call returns None, and the next line trips over that.
        if not failures:
            raise
    finally:
        gdal.PopErrorHandler()
    if failures:
        raise CanopyError(f"Could not {doing}: {failures[0]}")


def _without_exceptions() -> AbstractContextManager[object]:
    """With its exceptions on, GDAL drops the failures of a file that is being flushed or closed."""
    return gdal.ExceptionMgr(False) if hasattr(gdal, "ExceptionMgr") else nullcontext()
