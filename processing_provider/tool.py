"""The base class of all tools. A tool declares its parameters and calls one job."""

from __future__ import annotations

import html
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, ClassVar
from weakref import WeakKeyDictionary

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from ..algorithms import registry
from ..algorithms.context import Listener, RunContext
from ..algorithms.declarations import Method
from ..algorithms.errors import Cancelled, CanopyError, forget_frames
from ..algorithms.optional_packages import import_failure, library
from . import needs, packages, resources, settings
from .input_sources import input_sources
from .parameters import Parameter

if TYPE_CHECKING:
    from ..algorithms.raster.grid import Grid
    from .call import ToolCall
    from .loaded_layers import ProjectHost

# From when a tool is prepared, since its task may wait long for a thread, until it has run.
_unfinished: WeakKeyDictionary[Tool, QgsProcessingFeedback] = WeakKeyDictionary()


class Tool(QgsProcessingAlgorithm):
    """A Processing algorithm whose help is its docstring.

    `key` is its public id, `section` its toolbox group, and `figures` its numeric outputs. Import
    jobs inside `run_job`, so that QGIS starts without loading numba.
    """

    key: ClassVar[str]
    title: ClassVar[str]
    section: ClassVar[str]
    keywords: ClassVar[str]
    figures: ClassVar[dict[str, str]] = {}
    # Vector inputs that the tool reads itself, from `call.vectors`, and not as training sites.
    tables: ClassVar[Sequence[str]] = ()
    # The first of these that is given sets the CRS of the result.
    grid_inputs: ClassVar[Sequence[str]] = ("INPUT", "LAYERS")
    # The result that lies above the others in the project.
    top_output: ClassVar[str] = "OUTPUT"
    # Whether a field called 'class' is used when no class field is chosen.
    implies_class_field: ClassVar[bool] = False
    # The packages that every run needs besides numba, and the parameters that choose methods.
    package_names: ClassVar[Sequence[str]] = ()
    method_choices: ClassVar[dict[str, Mapping[str, Method]]] = {}
    # The parameter that gives a saved model to apply, whose parts may need packages too.
    model_input: ClassVar[str] = ""
    _needed: Sequence[needs.Need] = ()
    _host: ProjectHost | None = None

    def parameters(self) -> Sequence[Parameter]:
        raise NotImplementedError

    def run_job(self, call: ToolCall) -> dict[str, Any] | None:
        """Runs the job and returns the values of `figures`. Output paths are added automatically."""
        raise NotImplementedError

    def needed_packages(self, text: needs.ReadText) -> Iterator[needs.Need]:
        """The packages that a run with these parameter values needs besides numba."""
        yield from map(needs.Need, self.package_names)
        choices = {"FEATURES": registry.FEATURES, "NETWORK": registry.NETWORKS}
        for name, methods in {**choices, **self.method_choices}.items():
            yield from needs.of_choices(methods, text(name))
        if text("NETWORK_FILE"):
            yield needs.Need("ResNet-18", "your own ONNX encoder")
        if self.model_input:
            yield from needs.of_saved_model(text(self.model_input))

    def check_early(self, call: ToolCall) -> None:
        """Quick checks before a workflow starts. `call` lacks the results of earlier steps."""

    def file_grid(self, call: ToolCall) -> Grid | None:
        """For a tool whose image is not a layer: its grid, on which an extent or area is placed."""
        return None

    def name(self) -> str:
        return self.key

    def displayName(self) -> str:
        return self.title

    def group(self) -> str:
        return self.section

    def groupId(self) -> str:
        return self.section.lower().replace(" ", "")

    def tags(self) -> list[str]:
        return self.keywords.split(", ")

    def icon(self) -> QIcon:
        return resources.icon()

    def svgIconPath(self) -> str:
        return resources.icon_path()

    def paragraphs(self) -> list[str]:
        """The help, which is the tool's docstring."""
        return [" ".join(text.split()) for text in (type(self).__doc__ or "").split("\n\n")]

    def shortDescription(self) -> str:
        return self.paragraphs()[0]

    def shortHelpString(self) -> str:
        return "\n".join(html.escape(text, quote=False) for text in self.paragraphs())

    def helpUrl(self) -> str:
        from .help_pages import help_url

        return help_url(self, self.paragraphs())

    def createInstance(self) -> Tool:
        return type(self)()

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in self.parameters():
            self.addParameter(parameter)
        for name, title in self.figures.items():
            self.addOutput(QgsProcessingOutputNumber(name, title))

    def checkParameterValues(self, parameters: Any, context: QgsProcessingContext) -> Any:
        """QGIS 3.22 would refuse a field that is left to its default."""
        inputs = (each for each in self.parameterDefinitions() if not each.isDestination())
        defaults = {each.name(): each.defaultValue() for each in inputs}
        values = {**defaults, **parameters}
        verdict = super().checkParameterValues(values, context)
        if not verdict[0] and not packages.missing():
            from .refusals import with_opened_rasters

            opened = with_opened_rasters(self, values, context)
            verdict = super().checkParameterValues(opened, context)
        return explained_check(self, values, context, verdict)

    def prepareAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: Any
    ) -> bool:
        # An error raised here would reach scripts without its message, so it waits for the run.
        self._call: ToolCall | CanopyError
        try:
            needs.require([], "CanopyMap")
            from .call import ToolCall
            from .layers import crs_text
            from .loaded_layers import ProjectHost

            self._host = ProjectHost(context)
            self._call = call = ToolCall(self, parameters, context)
            self._needed = list(self.needed_packages(call.text))
            needs.require(self._needed, f"'{self.title}'")
            self._host.inputs = [*call.files, *input_sources(self, parameters, context)]
            self._host.crs = crs_text(call.crs) or None
        except (CanopyError, QgsProcessingException) as error:
            self._call = CanopyError(str(error))
        except Exception as error:
            if not (message := import_failure(error)):
                raise
            self._call = CanopyError(message)
        else:
            _unfinished[self] = feedback or QgsProcessingFeedback()
        return True

    def processAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: QgsProcessingFeedback | None
    ) -> dict[str, Any]:
        host, self._host = self._host, None
        outcome = self._outcome(host, context, feedback)
        if not isinstance(outcome, str):
            return outcome
        if host:
            from .loaded_layers import close_inputs

            close_inputs(context, parameters)
        # QGIS never frees this exception or its frames, so they must hold no image or open file.
        del self, host, parameters, context, feedback
        raise QgsProcessingException(outcome)

    def _outcome(
        self,
        host: ProjectHost | None,
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> dict[str, Any] | str:
        """Runs the tool, and returns its results or an error message."""
        call = self._call
        del self._call
        if isinstance(call, CanopyError):
            return str(call)
        listener = _FeedbackListener(feedback or QgsProcessingFeedback())
        call.attach(context, RunContext(listener, settings.saved_resources()))
        _unfinished[self] = listener.feedback
        try:
            call.run_context.check()
            for need in self._needed:  # a broken package must not show only after minutes of work
                library(need.package)
            with call.run_context.running(), host.running(context) if host else nullcontext():
                figures = self.run_job(call) or {}
        except Exception as error:
            if not (message := explained_error(error)):
                raise
            forget_frames(error)
            return message
        finally:
            _unfinished.pop(self, None)
        if host:
            host.name_raster_layers(call.written, context)
        call.finish()
        return {**call.written, **figures}


def explained_check(
    tool: QgsProcessingAlgorithm, values: dict[str, Any], context: Any, verdict: Any
) -> Any:
    """The result of QGIS's parameter check, with a clearer message if it failed."""
    if verdict[0] or packages.missing():
        return verdict
    from .refusals import explain_refusal

    return False, explain_refusal(tool, values, context, verdict[1])


def explained_error(error: Exception) -> str:
    """The message for an error that is no fault of CanopyMap's code, or else ''."""
    if isinstance(error, Cancelled):
        return "Cancelled. Nothing was written."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer bands or features."
    if isinstance(error, CanopyError):
        return str(error)
    if isinstance(error, ImportError):
        return import_failure(error) or f"A Python package on this computer is broken: {error}"
    return import_failure(error)


class _FeedbackListener(Listener):
    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self.feedback = feedback
        self._shown = 0.0

    def advanced(self, share: float) -> None:
        if share > self._shown:
            self._shown = share
            self.feedback.setProgress(100 * share)

    def logged(self, text: str, warning: bool) -> None:
        (self.feedback.pushWarning if warning else self.feedback.pushInfo)(text)

    def cancelled(self) -> bool:
        return self.feedback.isCanceled()


def stop_running_tools() -> None:
    """Cancels running tools and waits for them. One that outlived its provider would crash QGIS."""
    if not _unfinished:
        return
    for reference in _unfinished.keyrefs():  # a copy, as tools finish on other threads
        tool = reference()
        feedback = _unfinished.get(tool) if tool else None
        if feedback and not sip.isdeleted(feedback):
            feedback.cancel()
    deadline, tasks = time.monotonic() + 30, QgsApplication.taskManager()
    while _unfinished and tasks.countActiveTasks() and time.monotonic() < deadline:
        time.sleep(0.02)
    # Their tasks finish on this thread, and still need the provider to do so.
    for _ in range(10):
        time.sleep(0.02)
        QCoreApplication.processEvents()
