"""Makes the outputs of a workflow's steps appear together, when its last step has ended."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
)

from ..algorithms.outputs.target import Target
from ..algorithms.staging import staged
from .destinations import find_destination, typed_output
from .loaded_layers import ProjectHost, close_inputs, close_layers
from .styling import style_when_loaded


def run_staged(
    workflow: QgsProcessingAlgorithm,
    run: Callable[[dict[str, Any]], dict[str, Any]],
    parameters: dict[str, Any],
    inputs: list[str],
    context: QgsProcessingContext,
) -> dict[str, Any]:
    """Calls `run` with drafts in place of the output files, and returns the final results."""
    targets = {
        definition.name(): target
        for definition in workflow.destinationParameterDefinitions()
        if (target := _target(definition, parameters.get(definition.name()), context))
    }
    host = ProjectHost(context)
    with host.as_current(), staged(targets.values(), inputs) as paths:
        drafts = dict(zip(map(str, paths), targets.values()))
        redirected = {
            name: _redirected(parameters[name], path) for name, path in zip(targets, drafts)
        }
        try:
            results = run({**parameters, **redirected})
        except BaseException:
            close_inputs(context, parameters)
            raise
        finally:
            close_layers(context, {*drafts, *(Path(path).as_posix() for path in drafts)})
            to_load = _take_layers_to_load(drafts, context)
        host.styles.update({target: style for target, (_, style) in to_load.items() if style})
    host.open_raster_layers(context)
    for target, (details, style) in to_load.items():
        if address := host.addresses.get(target):
            context.addLayerToLoadOnCompletion(address, details)
            style_when_loaded(address, context, style)

    def final(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: final(each) for key, each in value.items()}
        target = drafts.get(value.partition("|")[0]) if isinstance(value, str) else None
        return host.addresses.get(target, value) if target else value

    return final(results)


def _target(definition: Any, value: Any, context: QgsProcessingContext) -> Target | None:
    """None for an output that is skipped, temporary or not a file."""
    if definition.type() in ("sink", "vectorDestination"):
        destination = find_destination(value, context)
        return destination.target if destination.path else None
    path = typed_output(value, context)
    if path in ("", "TEMPORARY_OUTPUT"):
        return None
    return Target.of(path if Path(path).suffix else f"{path}.{definition.defaultFileExtension()}")


def _redirected(value: Any, draft: str) -> Any:
    if not isinstance(value, QgsProcessingOutputLayerDefinition):
        return draft
    copy = QgsProcessingOutputLayerDefinition(value)
    copy.sink = QgsProperty.fromValue(draft)
    return copy


def _take_layers_to_load(
    drafts: dict[str, Target], context: QgsProcessingContext
) -> dict[Target, tuple[Any, Any]]:
    """Withdraws the requests to load a draft. Returns the details and the style of each."""
    listed: Any = context.layersToLoadOnCompletion()
    # QGIS 3.34 also lists the outputs that nobody asked to load, such as reports.
    waiting = {address: each for address, each in listed.items() if each.project is not None}
    taken = {}
    for address in list(waiting):
        if target := drafts.get(address.partition("|")[0]):
            old = waiting.pop(address)
            # A copy would point to the post-processor, which QGIS deletes with the request.
            details = QgsProcessingContext.LayerDetails(
                old.name, old.project, old.outputName, old.layerTypeHint
            )
            for setting in ("forceName", "groupName", "layerSortKey"):  # not all in QGIS 3.22
                setattr(details, setting, getattr(old, setting, None))
            taken[target] = details, getattr(old.postProcessor(), "style", None)
    context.setLayersToLoadOnCompletion(waiting)
    return taken
