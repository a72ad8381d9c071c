"""The Python packages that the tools need and QGIS rarely brings."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from qgis.core import QgsApplication

from ..algorithms.networks import FOLDER_VARIABLE, RESNET_18

# Module, then the requirement for pip.
REQUIRED = {
    "numba": "numba>=0.56",
    "sklearn": "scikit-learn>=1.2",
    "skimage": "scikit-image>=0.19",
    "scipy": "scipy",
    "joblib": "joblib",
}
# Two regression learners, running on a cluster, and a network. macOS has no build of xgboost-cpu.
OPTIONAL = {
    "XGBoost": {"xgboost": "xgboost>=2" if sys.platform == "darwin" else "xgboost-cpu>=2"},
    "CatBoost": {"catboost": "catboost>=1.2"},
    "Dask": {"distributed": "distributed>=2023.1"},
    RESNET_18.name: {"onnxruntime": "onnxruntime>=1.15"},
}
HOW_TO_INSTALL = (
    "In QGIS, choose Raster ▸ CanopyMap ▸ Set up packages, and press Install. "
    "Without a desktop: qgis_process run canopymap:installpackages"
)


def package_name(requirement: str) -> str:
    return requirement.split(">")[0]


def with_optional(names: Iterable[str]) -> dict[str, str]:
    return {**REQUIRED, **{key: need for name in names for key, need in OPTIONAL[name].items()}}


def folder() -> Path:
    """Compiled packages fit one Python and one numpy, so an upgraded QGIS gets a new folder."""
    from importlib.metadata import version  # slow to import, and often not needed at start

    python = "{}.{}".format(*sys.version_info)
    numpy = version("numpy")
    return _root() / f"python{python}-numpy{numpy}"


def optional_folder() -> Path:
    """Apart from the rest, so that deleting it frees their room and breaks nothing else."""
    return folder().with_name(folder().name + "-optional")


def activate() -> None:
    """Appended, so that nothing in it can stand in for a package of QGIS's own."""
    for each in (folder(), optional_folder()) if _root().is_dir() else ():
        if each.is_dir() and str(each) not in sys.path:
            sys.path.append(str(each))
    importlib.invalidate_caches()
    os.environ.setdefault(FOLDER_VARIABLE, str(_root().with_name("networks")))


def missing(wanted: dict[str, str] = REQUIRED) -> dict[str, str]:
    """Looks without importing, which would take seconds."""
    return {module: need for module, need in wanted.items() if not importlib.util.find_spec(module)}


def is_complete(wanted: dict[str, str]) -> bool:
    """Whether the packages are installed and, with ONNX Runtime, the network's weights too."""
    return not missing(wanted) and ("onnxruntime" not in wanted or RESNET_18.path.is_file())


def _root() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "packages")
