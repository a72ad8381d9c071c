"""CanopyMap. Scripts can import `canopymap.algorithms` without QGIS."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point."""
    from .plugin import CanopyMapPlugin

    return CanopyMapPlugin(iface)
