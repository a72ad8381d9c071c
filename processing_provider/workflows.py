"""The ready-made models, which the toolbox lists under Workflows."""

from __future__ import annotations

import html
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingModelAlgorithm,
    QgsProcessingProvider,
)
from qgis.PyQt.QtGui import QIcon

from ..algorithms.errors import CanopyError, forget_frames
from ..algorithms.optional_packages import library
from . import needs, resources
from .input_sources import input_sources
from .tool import explained_check

if TYPE_CHECKING:
    from .workflow_checks import EarlyChecks

FOLDER = Path(__file__).parent / "models"


class Workflow(QgsProcessingModelAlgorithm):
    """A model whose id is its file's name, so that scripts do not depend on its title."""

    _checks: EarlyChecks | None = None
    _refusal = ""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def load(self) -> Workflow:
        self.fromFile(str(self.path))
        return self

    def name(self) -> str:
        return self.path.stem

    def createInstance(self) -> Workflow:
        return Workflow(self.path).load()

    def icon(self) -> QIcon:
        return resources.icon()

    def svgIconPath(self) -> str:
        return resources.icon_path()

    def tags(self) -> list[str]:
        return ["workflow", "study", "model"]

    def shortHelpString(self) -> str:
        where = f"To change the steps, open a copy of {self.path} in the model designer."
        return super().shortHelpString().replace("<h2>", f"<p>{html.escape(where)}</p><h2>", 1)

    def helpUrl(self) -> str:
        from .help_pages import help_url

        paragraphs = self.helpContent().get("ALG_DESC", "").split("</p><p>")
        return help_url(self, [html.unescape(text) for text in paragraphs])

    def checkParameterValues(self, parameters: Any, context: QgsProcessingContext) -> Any:
        values = self._completed(parameters)
        return explained_check(self, values, context, super().checkParameterValues(values, context))

    def prepareAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: Any
    ) -> bool:
        self._sources = input_sources(self, parameters, context)
        self._checks, self._refusal = None, ""
        try:
            needs.require([], "CanopyMap")
            library("numba")
        except CanopyError as error:
            self._refusal = str(error)
        else:
            from .workflow_checks import EarlyChecks

            self._checks = EarlyChecks(self, self._completed(parameters), context)
        return True

    def processAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: Any
    ) -> dict[str, Any]:
        if self._refusal:
            raise QgsProcessingException(self._refusal)
        from .workflow_outputs import run_staged

        def run(values: dict[str, Any]) -> dict[str, Any]:
            if self._checks:
                self._checks.run()
            results = QgsProcessingModelAlgorithm.processAlgorithm(self, values, context, feedback)
            if feedback and feedback.isCanceled():
                raise CanopyError("Cancelled. Nothing was written.")
            return results

        try:
            return run_staged(self, run, self._completed(parameters), self._sources, context)
        except CanopyError as error:
            forget_frames(error)
            raise QgsProcessingException(str(error)) from None

    def _completed(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Adds the workflow's defaults, since QGIS would use each step's own for omitted inputs.

        An omitted output is skipped if it is optional, and is otherwise temporary.
        """
        defaults = {
            d.name(): d.defaultValue()
            for d in self.parameterDefinitions()
            if not (d.isDestination() and d.flags() & d.Flag.FlagOptional)
        }
        return {**defaults, **parameters}


def add_workflows(provider: QgsProcessingProvider) -> None:
    """A model looks its steps up in the registry, which a new provider joins only after this."""
    workflows = [Workflow(path) for path in sorted(FOLDER.glob("*.model3"))]
    for workflow in workflows:
        provider.addAlgorithm(workflow)
    registry = QgsApplication.processingRegistry()

    def load() -> None:
        for workflow in workflows:
            workflow.load()

    def load_once() -> None:
        registry.providerAdded.disconnect(load_once)
        load()
        provider.algorithmsLoaded.emit()

    if registry.providerById(provider.id()) is provider:
        load()
    else:
        registry.providerAdded.connect(load_once)
