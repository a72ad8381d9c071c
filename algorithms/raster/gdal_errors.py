"""Detects GDAL's failures, whether its Python exceptions are on or off."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from osgeo import gdal

from ..errors import CanopyError

_SWITCHABLE = hasattr(gdal, "ExceptionMgr")


@contextmanager
def gdal_errors(doing: str, writes: bool = True) -> Iterator[None]:
    """Raise `CanopyError("Could not <doing>: ...")` if GDAL fails on this thread in the block.

    With its exceptions on, GDAL drops the failures of a file that is being flushed or closed. So
    they are turned off for a block that `writes`, which takes longer than a small read does.
    """
    failures: list[str] = []

    def collect(level: int, _number: int, text: str) -> None:
        if level >= gdal.CE_Failure:
            failures.append(text)

    gdal.PushErrorHandler(collect)
    try:
        with gdal.ExceptionMgr(False) if writes and _SWITCHABLE else nullcontext():
            yield
    except RuntimeError as error:
        failures.append(str(error))
    except (AttributeError, TypeError, ValueError):
        # Without exceptions, a failed call returns None, and the next use of that result raises.
        if not failures:
            raise
    finally:
        gdal.PopErrorHandler()
    if failures:
        raise CanopyError(f"Could not {doing}: {failures[0]}")
