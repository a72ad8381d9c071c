"""Guesses which of the project's layers and fields the user wants."""

from __future__ import annotations

import re
from collections.abc import Container
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer

from ..algorithms.samples.sites import is_sample
from ..processing_provider.sample_style import SAMPLED_MAP

FIELD = "class"
# The custom property of a layer of example trees, which is never guessed to hold training sites.
TREE_EXAMPLES = "canopymap/trees"
_HELD_OUT = re.compile(
    r"(?<![a-z])(valid(ation|ate)?|val|test(ing)?|accuracy|assessment|h[eo]ld.?out)(?![a-z])"
)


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
    """The topmost visible layer with a field 'class' that is not meant for validation.

    No layer without that field is guessed, as it will be edited.
    """
    vectors = (layer for layer in _visible_layers() if isinstance(layer, QgsVectorLayer))
    vectors = (layer for layer in vectors if not layer.customProperty(TREE_EXAMPLES))
    vectors = (layer for layer in vectors if not _is_held_out(layer))
    return next((layer for layer in vectors if layer.fields().lookupField(FIELD) >= 0), None)


def likely_sample(excluded_ids: Container[str] = ()) -> QgsVectorLayer | None:
    """The topmost stratified sample, visible or not."""
    vectors = (layer for layer in _all_layers() if isinstance(layer, QgsVectorLayer))
    vectors = (layer for layer in vectors if layer.id() not in excluded_ids)
    return next((layer for layer in vectors if is_sample(layer.fields().names())), None)


def likely_map(
    sample: QgsVectorLayer | None, chosen: QgsRasterLayer | None = None
) -> QgsRasterLayer | None:
    """The map that `sample` was drawn from, else the `chosen` one, else the topmost class map."""
    source = None if sample is None else sample.customProperty(SAMPLED_MAP)
    rasters = [layer for layer in _all_layers() if isinstance(layer, QgsRasterLayer)]
    sampled = (layer for layer in rasters if source and Path(layer.source()) == Path(source))
    return next(sampled, chosen or next(filter(is_class_map, rasters), None))


def is_validation_sample(layer: object) -> bool:
    """Whether this is a stratified sample that is set up for labelling, or has labels."""
    if not isinstance(layer, QgsVectorLayer) or not is_sample(layer.fields().names()):
        return False
    labels = layer.uniqueValues(layer.fields().lookupField("reference"), 3)
    return bool(layer.customProperty(SAMPLED_MAP)) or any(labels)


def likely_field(layer: QgsVectorLayer) -> str:
    """The field that the layer is styled by, else one called 'class'."""
    styled = getattr(layer.renderer(), "classAttribute", str)().strip('"')
    indices = (layer.fields().lookupField(name) for name in (styled, FIELD) if name)
    return next((layer.fields().at(index).name() for index in indices if index >= 0), "")


def is_class_map(layer: object) -> bool:
    renderer = layer.renderer() if isinstance(layer, QgsRasterLayer) else None
    return renderer is not None and renderer.type() == "paletted"


def _is_held_out(layer: QgsVectorLayer) -> bool:
    """Whether it is a stratified sample, or is named like 'Validation set' or 'split_test'."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", layer.name()).lower()
    return is_sample(layer.fields().names()) or bool(_HELD_OUT.search(name))


def _all_layers() -> list[QgsMapLayer]:
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    return [layer for node in nodes if (layer := node.layer()) is not None]


def _visible_layers() -> list[QgsMapLayer | None]:
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    return [node.layer() for node in nodes if node.isVisible()]
