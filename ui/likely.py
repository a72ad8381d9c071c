"""Guesses which of the project's layers and fields the user wants."""

from __future__ import annotations

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer

FIELD = "class"
# The custom property of a layer of example trees, which is never guessed to hold training sites.
TREE_EXAMPLES = "canopymap/trees"


def likely_image() -> QgsRasterLayer | None:
    """The topmost visible image, with several bands if any has."""
    images = [
        layer
        for layer in _visible_layers()
        if isinstance(layer, QgsRasterLayer)
        and layer.providerType() == "gdal"
        and not is_class_map(layer)
    ]
    return max(images, key=lambda layer: layer.bandCount() > 1, default=None)


def likely_sites() -> QgsVectorLayer | None:
    """The topmost visible layer with a field 'class'. No other is guessed, as it will be edited."""
    vectors = (layer for layer in _visible_layers() if isinstance(layer, QgsVectorLayer))
    vectors = (layer for layer in vectors if not layer.customProperty(TREE_EXAMPLES))
    return next((layer for layer in vectors if layer.fields().lookupField(FIELD) >= 0), None)


def likely_field(layer: QgsVectorLayer) -> str:
    """The field that the layer is styled by, else one called 'class'."""
    styled = getattr(layer.renderer(), "classAttribute", str)().strip('"')
    indices = (layer.fields().lookupField(name) for name in (styled, FIELD) if name)
    return next((layer.fields().at(index).name() for index in indices if index >= 0), "")


def is_class_map(layer: object) -> bool:
    renderer = layer.renderer() if isinstance(layer, QgsRasterLayer) else None
    return renderer is not None and renderer.type() == "paletted"


def _visible_layers() -> list[QgsMapLayer | None]:
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    return [node.layer() for node in nodes if node.isVisible()]
