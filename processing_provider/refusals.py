"""Says why QGIS refused a layer, where its own message is only 'not found'."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsMapLayer, QgsProcessingAlgorithm, QgsProcessingContext

from ..algorithms.errors import CanopyError, without_secrets
from .layers import any_layer
from .raster_inputs import require_raster
from .vector_inputs import why_not_vector


def explain_refusal(
    tool: QgsProcessingAlgorithm,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
    message: str,
) -> str:
    """The cause of QGIS's `message` if a layer is at fault, else the message without secrets."""
    for definition in tool.parameterDefinitions():
        name, given = definition.name(), parameters.get(definition.name())
        if definition.checkValueIsAcceptable(given, context):
            continue
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if not isinstance(value, (str, QgsMapLayer)) or value == "":
                continue
            if definition.type() == "source":
                return without_secrets(why_not_vector(value, definition, context))
            if definition.type() in ("raster", "multilayer"):
                try:
                    require_raster(tool, name, value, any_layer(value, context))
                except CanopyError as error:
                    return str(error)
        break
    return without_secrets(message)
