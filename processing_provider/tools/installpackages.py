"""The set-up dialog's work, for machines with no desktop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import packages
from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..given import Given


class InstallPackagesTool(Tool):
    """Downloads the Python packages that CanopyMap needs into this QGIS profile.

    It adds only what is missing of numba, scikit-learn, scikit-image, SciPy and joblib, from
    PyPI, in versions that fit this QGIS. QGIS's own packages are left as they are.

    XGBoost and CatBoost are optional. Only the regression learners of those names, and their
    stack, need them.
    """

    key = "installpackages"
    title = "Install missing packages"
    section = "Set up"
    keywords = "install, dependencies, pip, numba, scikit-learn, xgboost, catboost, setup"
    needs = {}  # noqa: RUF012

    def parameters(self) -> Sequence[p.Parameter]:
        help_text = "More learners for 'Train regression'. CatBoost is a download of about 110 MB."
        return [p.choices("OPTIONAL", "Optional packages", help_text, packages.OPTIONAL, ())]

    def run_job(self, given: Given) -> None:
        from .. import installer

        installer.install(packages.with_optional(given.choices("OPTIONAL")), given.progress)
