"""The sources behind a tool's inputs, with those that only QGIS knows: joins and virtual layers."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
    QgsVirtualLayerDefinition,
)
from qgis.PyQt.QtCore import QUrl

# The types of the parameters that read a layer or a file.
FILE_INPUTS = ("raster", "multilayer", "source", "vector", "file")


def decoded(layer: QgsMapLayer) -> tuple[str, str]:
    """The path of a layer's file and the layer's name in it. Either can be empty."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return parts.get("path") or "", parts.get("layerName") or ""


def input_sources(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> list[str]:
    """Paths and connection strings. Call this on the thread that owns the layers."""
    waiting = [
        parameters.get(definition.name())
        for definition in algorithm.parameterDefinitions()
        if definition.type() in FILE_INPUTS
    ]
    sources: list[str] = []
    visited = set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, (list, tuple)):
            waiting += value
        elif isinstance(value, QgsProcessingFeatureSourceDefinition):
            waiting.append(value.source)
        elif isinstance(value, QgsProperty):
            waiting.append(value.value(context.expressionContext())[0])
        elif isinstance(value, str) and value:
            layer = QgsProcessingUtils.mapLayerFromString(value, context, False)
            if layer is None:
                sources.append(value)
            else:
                waiting.append(layer)
        elif isinstance(value, QgsMapLayer) and value.id() not in visited:
            visited.add(value.id())
            sources.append(value.source() if value.providerType() == "gdal" else decoded(value)[0])
            if isinstance(value, QgsVectorLayer):
                waiting += [join.joinLayer() for join in value.vectorJoins()]
            if value.providerType() == "virtual":
                sources += _virtual_sources(value.source(), waiting)
                provider: Any = value.dataProvider()
                waiting += [each.layerId() for each in provider.dependencies()]
    return sources


def _virtual_sources(source: str, waiting: list[Any]) -> list[str]:
    """The files that a virtual layer embeds. The layers that it refers to join `waiting`."""
    sources = []
    for part in QgsVirtualLayerDefinition.fromUrl(QUrl.fromEncoded(source.encode())).sourceLayers():
        if part.isReferenced():
            waiting.append(part.reference())
        elif part.provider() == "virtual":
            sources += _virtual_sources(part.source(), waiting)
        else:
            parts = QgsProviderRegistry.instance().decodeUri(part.provider(), part.source())
            sources.append(parts.get("path") or part.source())
    return sources
