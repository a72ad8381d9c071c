"""The set-up dialog's work, for machines with no desktop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...algorithms.context import RunContext
from ...algorithms.options import choose, split_list
from .. import packages
from .. import parameters as p
from ..tool import Tool


class _Asked:
    """Stands in for `ToolCall`, which imports the engine, and so the packages that are missing."""

    def __init__(self, optional: object, weights: str) -> None:
        self.weights = weights
        self.optional = (
            ",".join(map(str, optional)) if isinstance(optional, list) else str(optional or "")
        )
        self.written: dict[str, str] = {}

    def attach(self, _context: object, run_context: RunContext) -> None:
        self.run_context = run_context

    def finish(self) -> None:
        """It has no results."""


class InstallPackagesTool(Tool):
    """Downloads the Python packages that CanopyMap needs into this QGIS profile.

    It adds only what is missing of numba, scikit-learn, scikit-image, SciPy and joblib, from
    PyPI, in versions that fit this QGIS. QGIS's own packages are left as they are.

    XGBoost and CatBoost are optional. Only the regression learners of those names, and their
    stack, need them.

    The pretrained network ResNet-18 is optional too. It adds ONNX Runtime from PyPI, and 47 MB of
    weights from their publisher, timm, on huggingface.co.
    """

    key = "installpackages"
    title = "Install missing packages"
    section = "Set up"
    keywords = (
        "install, dependencies, pip, numba, scikit-learn, xgboost, catboost, resnet, onnx, setup"
    )
    needs = {}  # noqa: RUF012

    def parameters(self) -> Sequence[p.Parameter]:
        help_text = (
            "More learners for 'Train regression', Dask for running on a cluster, and a pretrained network. "
            "CatBoost is a download of about 110 MB."
        )
        weights_help = (
            "ResNet-18's model.safetensors is copied from this folder and not downloaded. Your own "
            "ONNX encoders in it are copied too, for the models that were trained with them."
        )
        return [
            p.choices("OPTIONAL", "Optional packages", help_text, packages.OPTIONAL, ()),
            p.folder("WEIGHTS", "Folder of network weights", weights_help),
        ]

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        weights = self.parameterAsFile(parameters, "WEIGHTS", context)
        self._call: Any = _Asked(parameters.get("OPTIONAL"), weights)
        return True

    def run_job(self, call: Any) -> None:
        from .. import installer

        names = (
            choose(name, packages.OPTIONAL, "Optional packages")
            for name in split_list(call.optional)
        )
        installer.install(packages.with_optional(names), call.run_context, call.weights)
