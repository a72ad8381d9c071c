"""The libraries that only some estimators need."""

from __future__ import annotations

import importlib
import importlib.util
import threading
from typing import Any

from .errors import CanopyError

_importing = threading.Lock()


def library(name: str) -> Any:
    """The module of a package, such as 'XGBoost' or 'scikit-learn'."""
    module = "sklearn" if name == "scikit-learn" else name.lower()
    with _importing:
        if not importlib.util.find_spec(module):
            raise CanopyError(
                f"{name} is optional, and is not installed. In QGIS, choose Raster ▸ CanopyMap ▸ "
                f"Set up packages, tick {name} and press Install. Without a desktop: "
                f"qgis_process run canopymap:installpackages -- OPTIONAL={name}"
            )
        return importlib.import_module(module)


def unreadable(name: str) -> CanopyError:
    return CanopyError(
        f"This computer's {name} cannot read the model. It is damaged, or from a newer {name}."
    )
