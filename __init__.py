"""CanopyMap. Scripts can import `canopymap.algorithms` without QGIS."""

from __future__ import annotations

import sys
from typing import Any

# When QGIS unloads or upgrades a plugin, it leaves the modules that `importlib` imported. Those
# would keep the old code, and classes that the new modules do not know.
for _stale in [name for name in sys.modules if name.startswith(f"{__name__}.")]:
    del sys.modules[_stale]


def classFactory(iface: Any) -> Any:
    """QGIS's entry point."""
    from .plugin import CanopyMapPlugin

    return CanopyMapPlugin(iface)
