"""The tool that installs packages, for computers with no desktop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...algorithms.context import RunContext
from ...algorithms.errors import CanopyError
from ...algorithms.optional_packages import absent
from ...algorithms.options import choose, split_list
from .. import packages
from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..installer import Sources


class _InstallRequest:
    """Stands in for `ToolCall`, which reads layers that this tool does not have."""

    def __init__(self, optional: object, standard: bool, sources: Sources) -> None:
        self.standard, self.sources = standard, sources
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

    It adds only what is missing, from PyPI and through QGIS's proxy, in versions that fit this
    QGIS. QGIS's own packages are left as they are. If one package fails, the others are kept.

    Every tool needs numba, and 'Classify image' needs nothing else. Some methods need SciPy,
    scikit-learn or scikit-image.

    XGBoost and CatBoost are optional. Only the regressors of those names, and their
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

    def parameters(self) -> Sequence[p.Parameter]:
        help_text = (
            "They add regressors for 'Train regression', Dask for running on a cluster, and a "
            "pretrained network. CatBoost is a download of about 110 MB."
        )
        weights_help = (
            "ResNet-18's model.safetensors is copied from this folder and not downloaded. Your own "
            "ONNX encoders in it are copied too, for the models that were trained with them."
        )
        standard_help = "Untick it to install only numba and the optional packages that you choose."
        wheels_help = (
            "The packages are installed from this folder, with no network. If it lacks one, the "
            "log gives the command that fills the folder on another computer."
        )
        standard = p.flag("STANDARD", "SciPy, scikit-learn and scikit-image", standard_help, True)
        return [
            # Optional, or QGIS 3.22 would refuse the models that were saved without it.
            p.optional(standard),
            p.choices("OPTIONAL", "Optional packages", help_text, packages.OPTIONAL, ()),
            p.folder("WHEELS", "Folder of wheels", wheels_help),
            p.folder("WEIGHTS", "Folder of network weights", weights_help),
        ]

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        from ..installer import Sources
        from ..proxy import proxy_variables

        wheels, weights = (
            self.parameterAsFile(parameters, name, context) for name in ("WHEELS", "WEIGHTS")
        )
        standard = self.parameterAsBoolean(parameters, "STANDARD", context)
        sources = Sources(wheels, weights, proxy_variables())
        self._call: Any = _InstallRequest(parameters.get("OPTIONAL"), standard, sources)
        return True

    def run_job(self, call: Any) -> None:
        from .. import installer

        names = [
            choose(name, packages.OPTIONAL, "Optional packages")
            for name in split_list(call.optional)
        ]
        names = packages.with_optional(names) if call.standard else [*packages.REQUIRED, *names]
        try:
            installer.install(names, call.run_context, call.sources)
        except CanopyError as error:
            if not any(map(absent, names)):
                raise
            raise CanopyError(
                f"{error}\n\nTo install with no network, run this on another computer, and give its "
                f"folder 'wheels' as 'Folder of wheels' (WHEELS):\n{installer.download_command(names)}"
            ) from error
