"""Files that ship with the plugin."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtGui import QIcon

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "resources" / "sample"


def icon_path(name: str = "canopymap") -> str:
    return str(ROOT / "resources" / "icons" / f"{name}.svg")


def icon(name: str = "canopymap") -> QIcon:
    return QIcon(icon_path(name))
