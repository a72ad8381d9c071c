"""Compiles numba kernels once per computer, and logs when it does."""

from __future__ import annotations

import os
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any, Callable

from .context import current_context
from .optional_packages import library

COMPILING = "Compiling CanopyMap's fast code for this computer. This happens once."
_preparing = threading.Lock()


def kernel(function: Callable[..., Any]) -> Any:
    """A serial kernel that frees the GIL, so that the tile runner's threads can share the work.

    It may call only kernels of its own file: numba would not notice a change in another.
    """
    return _Kernel(function)


class _Kernel:
    """Imports numba only on first use, so that tools with no kernel start sooner."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        return (self._compiled or self._prepared())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """What numba takes it for when another kernel calls it."""
        return self._prepared()._numba_type_

    def _prepared(self) -> Any:
        with _preparing:
            self._compiled = self._compiled or _cached(self._function)
        return self._compiled


def _cached(function: Callable[..., Any]) -> Any:
    numba = _numba()
    compiled, others = numba.njit(nogil=True, error_model="numpy")(function), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = others or str(_cache_folder(numba.__version__))
    try:
        compiled.enable_caching()
    except RuntimeError:
        current_context().warn("No cache folder is writable, so every start compiles again.")
    finally:
        numba.config.CACHE_DIR = others
    return compiled


def _cache_folder(version: str) -> Path:
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or default
    # A cached kernel stores its module's name, and numba keeps only one index per file.
    return Path(root, "canopymap", "kernels", f"{__package__}-numba{version}")


@cache
def _numba() -> Any:
    numba = library("numba")
    from numba.core import event

    class CompileNotice(event.Listener):
        def on_start(self, started: Any) -> None:
            # A function that was generated from text has no module.
            if (started.data["dispatcher"].py_func.__module__ or "").startswith(__package__):
                current_context().info(COMPILING)

        def on_end(self, ended: Any) -> None:
            """Only the start is announced."""

    event.register("numba:compile", CompileNotice())
    return numba
