"""The folders in the QGIS profile that hold the packages which CanopyMap has installed."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from qgis.core import QgsApplication

from ..algorithms.networks import FOLDER_VARIABLE, RESNET_18
from ..algorithms.optional_packages import PACKAGES, absent, defect

REQUIRED = ("numba",)
OPTIONAL = [name for name, package in PACKAGES.items() if package.optional]
STANDARD = [name for name in PACKAGES if name not in (*REQUIRED, *OPTIONAL)]


def with_optional(names: Iterable[str]) -> list[str]:
    return [*REQUIRED, *STANDARD, *names]


def folder() -> Path:
    """Compiled packages fit one Python and one numpy, so an upgraded QGIS gets a new folder."""
    from importlib.metadata import version  # slow to import, and often not needed at start

    python = "{}.{}".format(*sys.version_info)
    numpy = version("numpy")
    return _root() / f"python{python}-numpy{numpy}"


def optional_folder() -> Path:
    """Optional packages have their own folder, which the user can delete to free disk space."""
    return folder().with_name(folder().name + "-optional")


def activate() -> None:
    """Adds the folders to the end of Python's path, so that QGIS's own packages come first."""
    for each in (folder(), optional_folder()) if _root().is_dir() else ():
        if each.is_dir() and str(each) not in sys.path:
            sys.path.append(str(each))
    importlib.invalidate_caches()
    os.environ.setdefault(FOLDER_VARIABLE, str(_root().with_name("networks")))


def missing(names: Iterable[str] = REQUIRED) -> list[str]:
    """The packages that are absent, too old, or known to be broken."""
    return [name for name in names if absent(name) or defect(name)]


def is_installable(name: str) -> bool:
    """Whether the installer has something to add: the package, or the network's weights."""
    lacks_weights = name == RESNET_18.name and not RESNET_18.is_intact()
    return bool(absent(name) or lacks_weights) and not defect(name)


def _root() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "packages")
