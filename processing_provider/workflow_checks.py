"""Finds what a workflow lacks before its first step runs, and not after minutes of work."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProcessingModelAlgorithm

from ..algorithms.errors import CanopyError, comma_list, forget_frames
from ..algorithms.estimators.hierarchy import read_rules
from ..algorithms.features.builder import RecipeBuilder
from ..algorithms.optional_packages import library
from . import needs
from .call import ToolCall
from .input_sources import FILE_INPUTS
from .layers import plain
from .tool import Tool

# Parameters whose default in a workflow lists the bands of one sensor.
_BAND_LISTS = {"KEEP": "Hyperion", "COMPONENT_BANDS": "Sentinel-2"}


class EarlyChecks:
    """The checks of every step's inputs, as far as they do not come from an earlier step.

    It is created on the main thread, since it copies layers. `run` may be called on any thread.
    """

    def __init__(
        self,
        workflow: QgsProcessingModelAlgorithm,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self._calls: list[tuple[Tool, ToolCall]] = []
        self._error = ""
        children = (step for _, step in sorted(workflow.childAlgorithms().items()))
        steps = [
            each for each in children if each.isActive() and isinstance(each.algorithm(), Tool)
        ]
        self._needed = [need for step in steps for need in _needs(step, parameters)]
        try:
            needs.require(self._needed, "This workflow")
            for step in steps:
                self._prepare(step, parameters, context)
            self._require_fields(workflow, parameters)
        except (CanopyError, QgsProcessingException) as error:
            forget_frames(error)
            self._error = str(error)

    def run(self) -> None:
        calls, self._calls = self._calls, []
        if self._error:
            raise CanopyError(self._error)
        for need in self._needed:
            library(need.package)
        for tool, call in calls:
            with call.run_context.as_current():
                _require_bands(call)
                tool.check_early(call)

    def _prepare(self, step: Any, parameters: dict[str, Any], context: Any) -> None:
        tool, values = step.algorithm().createInstance(), _known_values(step, parameters)
        tool.initAlgorithm()
        definitions = tool.parameterDefinitions()
        if isinstance(values.get("RULES"), str):
            read_rules(values["RULES"])
        files = (d for d in definitions if d.type() in FILE_INPUTS)
        if all(d.flags() & d.Flag.FlagOptional or d.name() in values for d in files):
            self._calls.append((tool, ToolCall(tool, values, context)))

    def _require_fields(self, workflow: Any, parameters: dict[str, Any]) -> None:
        layers = {name: own for _, call in self._calls for name, own in call.vectors.items()}
        for definition in workflow.parameterDefinitions():
            if definition.type() != "field" or definition.allowMultiple():
                continue
            layer = layers.get(definition.parentLayerParameterName())
            name = parameters.get(definition.name())
            if not (layer and name and isinstance(name, str)):
                continue
            if name.lower() not in map(str.lower, layer.fields):
                raise CanopyError(
                    f"'{layer.title}' has no field '{name}' for '{definition.description()}'. Its "
                    f"fields are {comma_list(layer.fields)}."
                )


def _known_values(step: Any, parameters: dict[str, Any]) -> dict[str, Any]:
    """The step's fixed values, and those that the user gave to the workflow."""
    values = {}
    for name, sources in step.parameterSources().items():
        if not any(source.outputChildId() for source in sources):
            own = [
                parameters.get(each.parameterName()) if each.parameterName() else each.staticValue()
                for each in sources
            ]
            values[name] = own[0] if len(own) == 1 else own
    return values


def _require_bands(call: ToolCall) -> None:
    for name in filter(call.has, _BAND_LISTS):
        title = call.tool.parameterDefinition(name).description()
        try:
            RecipeBuilder(call.scene(), call.run_context).pick(call.text(name), title)
        except CanopyError as error:
            raise CanopyError(
                f"{error} The default of '{title}' suits only {_BAND_LISTS[name]}. For another "
                "image, clear it to use all bands."
            ) from None


def _needs(step: Any, parameters: dict[str, Any]) -> Iterator[needs.Need]:
    tool, values = step.algorithm(), _known_values(step, parameters)

    def text(name: str) -> str:
        definition, value = tool.parameterDefinition(name), plain(values.get(name))
        if value is None and definition:
            value = plain(definition.defaultValue())
        items = value if isinstance(value, (list, tuple)) else [value]
        return ", ".join(str(item) for item in items if item is not None)

    return tool.needed_packages(text)
