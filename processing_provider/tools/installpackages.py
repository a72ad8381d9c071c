"""The set-up dialog's work, for machines with no desktop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..given import Given


class InstallPackagesTool(Tool):
    """Downloads the Python packages that CanopyMap needs into this QGIS profile.

    It adds only what is missing of numba, scikit-learn, scikit-image, SciPy and joblib, from
    PyPI, in versions that fit this QGIS. QGIS's own packages are left as they are.
    """

    key = "installpackages"
    title = "Install missing packages"
    section = "Set up"
    keywords = "install, dependencies, pip, numba, scikit-learn, setup"
    needs = {}  # noqa: RUF012

    def parameters(self) -> Sequence[p.Parameter]:
        return []

    def run_job(self, given: Given) -> None:
        from .. import installer, packages

        installer.install(packages.REQUIRED, given.progress)
