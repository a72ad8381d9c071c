"""The Python packages that CanopyMap uses besides numpy and GDAL, and why one cannot be used."""

from __future__ import annotations

import importlib
import importlib.util
import re
import sys
import threading
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from .errors import CanopyError, comma_list


class Requirement(NamedTuple):
    """A module, the name under which pip installs it, and the oldest version that will do."""

    module: str
    distribution: str
    minimum: str

    def __str__(self) -> str:
        return f"{self.distribution}>={self.minimum}"

    @property
    def location(self) -> Path | None:
        """The folder that holds the module. It is not imported, which could take seconds."""
        spec = importlib.util.find_spec(self.module)
        if not (spec and spec.origin):  # a folder of this name that is no package has no origin
            return None
        return Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]

    @property
    def version(self) -> str:
        """The installed version, or '' if it is not known."""
        return _version(self.distribution, self.location) if self.location else ""

    @property
    def is_too_old(self) -> bool:
        return bool(self.version) and version_key(self.version) < version_key(self.minimum)


class Package(NamedTuple):
    """What a user installs under one name. An `optional` one is installed only on request."""

    purpose: str
    requirements: tuple[Requirement, ...]
    optional: bool = False


_SCIPY = Requirement("scipy", "scipy", "1.5")
# macOS has no build of xgboost-cpu.
_XGBOOST = "xgboost" if sys.platform == "darwin" else "xgboost-cpu"
# fmt: off
PACKAGES = {
    "numba": Package("for every tool", (Requirement("numba", "numba", "0.56"),)),
    "SciPy": Package(
        "for maximum likelihood, nearest neighbours, histogram peaks and inventory totals", (_SCIPY,)
    ),
    "scikit-learn": Package(
        "for the SVM, k-means, two one-class methods and the default regression",
        (Requirement("sklearn", "scikit-learn", "1.2"), _SCIPY,
         Requirement("threadpoolctl", "threadpoolctl", "3")),
    ),
    "scikit-image": Package(
        "for the automatic shadow threshold", (Requirement("skimage", "scikit-image", "0.19"), _SCIPY)
    ),
    "XGBoost": Package("a regressor", (Requirement("xgboost", _XGBOOST, "2"), _SCIPY), True),
    "CatBoost": Package("a regressor", (Requirement("catboost", "catboost", "1.2"), _SCIPY), True),
    "Dask": Package(
        "for running on a cluster",
        (Requirement("distributed", "distributed", "2023.1"), Requirement("joblib", "joblib", "1.2")),
        True,
    ),
    "ResNet-18": Package(
        "a pretrained network for drone images (ONNX Runtime, and 47 MB of weights)",
        (Requirement("onnxruntime", "onnxruntime", "1.15"),),
        True,
    ),
}
# fmt: on
# Why a compiled package cannot be loaded, by what its error says.
SIGNATURE_REFUSED = r"different Team IDs|code signature|library load disallowed"
LOADING_CAUSES = {
    SIGNATURE_REFUSED: (
        "macOS refused the package's signature: this QGIS loads only the compiled code that came "
        "with it. Use a QGIS that includes the package, such as QGIS from conda-forge."
    ),
    r"not loaded: \S*libomp": (
        "The OpenMP library, libomp, is missing. Install it with Homebrew: brew install libomp"
    ),
    r"Application Control policy|blocked by group policy": (
        "Windows blocked the package's compiled code. Ask your administrator to allow it."
    ),
    r"DLL load failed|Could not find module": (
        "Windows could not load one of the package's libraries. Installing the latest Microsoft "
        "Visual C++ Redistributable usually repairs this."
    ),
    r"needs NumPy|numpy\.\w+ size changed|multiarray failed|_ARRAY_API|module 'numpy' has no": (
        "It was made for another version of numpy. If you have upgraded numpy with pip, remove that "
        "copy. Otherwise update or remove the package with the program that installed it."
    ),
}
_UPGRADES = {
    "darwin": "Install QGIS 3.44 or later, whose macOS version has a newer Python.",
    "win32": "Install QGIS 3.44 or later, or update the package in the OSGeo4W setup.",
}
_OTHER_UPGRADE = (
    "Update it with the program that installed it, such as apt, conda or pip. Or remove it, and "
    "let CanopyMap install its own copy."
)
_importing = threading.RLock()
# A second import of a broken package fails in a misleading way, so the first error is kept.
_failures: dict[str, str] = {}


def absent(name: str) -> list[Requirement]:
    """The parts of a package that are not installed."""
    return [each for each in PACKAGES[name].requirements if not each.location]


def defect(name: str) -> str:
    """Why an installed package cannot be used, as far as is known without importing it, or ''."""
    for each in PACKAGES[name].requirements:
        if each.is_too_old:
            return (
                f"CanopyMap needs {each.distribution} {each.minimum} or later, but finds version "
                f"{each.version} in '{each.location}'. It does not replace that version, since other "
                f"plugins may depend on it. {_UPGRADES.get(sys.platform, _OTHER_UPGRADE)}"
            )
    return _failures.get(name, "")


def problem(names: Iterable[str], needed_by: str = "CanopyMap") -> str:
    """A message that says which of the packages cannot be used and what to do, or ''."""
    names = list(dict.fromkeys(names))
    messages = list(dict.fromkeys(filter(None, map(defect, names))))
    if lacking := [name for name in names if absent(name)]:
        verb = "is" if len(lacking) == 1 else "are"
        need = f"{needed_by} needs {comma_list(lacking)}, which {verb} not installed."
        messages.append(f"{need} {how_to_install(lacking)}")
    return " ".join(messages)


def how_to_install(names: list[str]) -> str:
    ticked = comma_list(name for name in names if name != "numba")
    optional = ",".join(name for name in names if PACKAGES[name].optional)
    action = f"tick {ticked} and press Install" if ticked else "and press Install"
    settings = f" -- OPTIONAL={optional}" if optional else ""
    return (
        f"In QGIS, choose Raster ▸ CanopyMap ▸ Set up packages, {action}. Without a desktop: "
        f"qgis_process run canopymap:installpackages{settings}"
    )


def library(name: str) -> Any:
    """Import a package, given its name or its module's, and return its main module."""
    name = _package_of(name) or name
    with _importing:
        if message := problem([name]):
            raise CanopyError(message)
        try:
            return importlib.import_module(PACKAGES[name].requirements[0].module)
        except Exception as error:  # a broken extension can raise any kind
            raise CanopyError(_record_failure(name, error)) from error


def import_failure(error: BaseException) -> str:
    """The message for an error that came from importing one of the packages, or else ''."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = [each.f_globals["__name__"] for each in frames if each.f_code.co_name == "<module>"]
    if isinstance(error, ModuleNotFoundError) and error.name:
        modules.append(error.name)
    name = next(filter(None, map(_package_of, modules)), "")
    return (problem([name]) or _record_failure(name, error)) if name else ""


def first_cause(causes: dict[str, str], output: str) -> str:
    """The explanation of the first pattern that is found in `output`, or ''."""
    return next((text for pattern, text in causes.items() if re.search(pattern, output)), "")


def version_key(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]


def unreadable(name: str) -> CanopyError:
    """The error for a saved model that the package `name` cannot load."""
    return CanopyError(
        f"This computer's {name} cannot read the model. It is damaged, or from a newer {name}."
    )


def _package_of(module: str) -> str:
    """The name of the first package that installs this module, or ''."""
    for name, package in PACKAGES.items():
        if module.partition(".")[0] in (each.module for each in package.requirements):
            return name
    return ""


def _record_failure(name: str, error: BaseException) -> str:
    # llvmlite names the system's refusal only in the error that it replaces.
    errors = (each for each in (error.__context__, error) if each)
    said = " ".join(f"{type(each).__name__}: {' '.join(str(each).split())}" for each in errors)
    cause = first_cause(LOADING_CAUSES, said) or "Remove it, and install it again."
    _failures[name] = (
        f"{name} cannot be loaded from '{PACKAGES[name].requirements[0].location}'. "
        f"{cause} Then restart QGIS. Python said: {said}"
    )
    return _failures[name]


@cache
def _version(distribution: str, folder: Path) -> str:
    from importlib.metadata import distributions  # slow to import, and often not needed at start

    # Only in this folder, since a hidden second copy may have another version.
    for name in (distribution.replace("-", "_"), distribution.removesuffix("-cpu")):
        for found in distributions(name=name, path=[str(folder)]):
            return found.version or ""
    return ""
