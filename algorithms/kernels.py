"""Compiles numba kernels once a machine, and says so in the log."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Callable

import numba
from numba.core import event

from . import progress

COMPILING = "Compiling CanopyMap's fast code for this computer. This happens once."


def _cache_folder() -> Path:
    default = Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    root = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or default
    # A cached kernel remembers its module's name, and numba keeps only one index a file.
    return Path(root, "canopymap", "kernels", f"{__package__}-numba{numba.__version__}")


def kernel(function: Callable[..., Any]) -> Any:
    """A serial kernel that frees the GIL, so that the tile runner's threads can share the work.

    It may call only kernels of its own file: numba would not notice a change in another.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    config: Any = numba.config
    others = config.CACHE_DIR
    config.CACHE_DIR = others or str(_cache_folder())
    try:
        compiled.enable_caching()
    except RuntimeError:
        progress.current().warn("No cache folder is writable, so each start compiles anew.")
    finally:
        config.CACHE_DIR = others
    return compiled


class _CompileNotice(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(__package__):
            progress.current().info(COMPILING)

    def on_end(self, ended: Any) -> None:
        """Only the start is announced."""


event.register("numba:compile", _CompileNotice())
