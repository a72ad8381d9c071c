"""The layer of corrections. It is separate from the training layer, so no classifier ever sees it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Callable

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.samples.labels import Key, label_key, label_text
from ..algorithms.samples.sites import SiteLayer
from ..processing_provider import layers
from . import training_layer
from .class_style import ClassEntry

FIELD = "correction"


def create_layer(image: QgsRasterLayer) -> QgsVectorLayer:
    return training_layer.create_layer(image, "corrections", FIELD)


def likely_layer() -> QgsVectorLayer | None:
    """The topmost layer that has only the brush's field, such as one from another project."""
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    found = (usable(node.layer()) for node in nodes)
    return next((own for own in found if own is not None and len(own.fields()) == 2), None)


def usable(layer: Any) -> QgsVectorLayer | None:
    is_vector = isinstance(layer, QgsVectorLayer) and layer.isValid()
    return layer if is_vector and FIELD in layer.fields().names() else None


def follow_style(layer: QgsVectorLayer, classes: Sequence[ClassEntry]) -> None:
    """Hatches each class in its colour. The tool reads the names and colours from this style."""
    wanted = [(label_text(entry.label), entry.name, entry.colour) for entry in classes]
    if wanted and layers.class_styles(layer, FIELD) != wanted:
        categories = []
        for label, name, colour in wanted:
            symbol = QgsFillSymbol.createSimple({"style": "diagonal_x", "outline_style": "no"})
            symbol.setColor(QColor(colour))
            categories.append(QgsRendererCategory(label, symbol, name))
        layer.setRenderer(QgsCategorizedSymbolRenderer(FIELD, categories))
        layer.triggerRepaint()


def lie_in(strokes: SiteLayer, image: QgsRasterLayer, area: Sequence[bytes] | None) -> bool:
    """Whether any correction touches the image, inside the study area if there is one."""
    extent = QgsGeometry.fromRect(image.extent())
    shapes = [layers.geometry_from_wkb(site.wkb).intersection(extent) for site in strokes.sites]
    parts = [extent] if area is None else [*map(layers.geometry_from_wkb, area)]
    return any(shape.intersects(part) for shape in shapes for part in parts)


def snapshot(layer: QgsVectorLayer | None, crs: Any) -> Callable[[], SiteLayer | None]:
    """Returns a function for any thread. It reads the corrections, or None if none has a class."""
    if layer is None:
        return lambda: None
    read = training_layer.snapshot(layer, FIELD, crs)

    def labelled() -> SiteLayer | None:
        strokes = read()
        kept = [site for site in strokes.sites if label_text(site.label)]
        return replace(strokes, sites=kept) if kept else None

    return labelled


def paint(layer: QgsVectorLayer, entry: ClassEntry, shape: QgsGeometry) -> None:
    training_layer.add_site(layer, FIELD, entry._replace(label=label_text(entry.label)), shape)


def erase(layer: QgsVectorLayer, shape: QgsGeometry) -> None:
    """Cuts the shape out of every correction that it touches."""
    near = layer.getFeatures(QgsFeatureRequest(shape.boundingBox()))
    touched = [own for own in near if own.geometry().intersects(shape)]
    if touched:
        with training_layer.undoable(layer, "Erase corrections"):
            for feature in touched:
                rest = feature.geometry().difference(shape)
                if rest.isEmpty():
                    training_layer.delete(layer, [feature.id()])
                else:
                    rest.convertToMultiType()
                    layer.changeGeometry(feature.id(), rest)


def move_class(layer_id: str, key: Key, label: object) -> Callable[[], None]:
    """Gives the corrections of a class another label, or none. Returns a function that undoes it."""

    def relabel(old: Key, new: object, shapes: dict[bytes, object] | None) -> dict[bytes, object]:
        layer, moved = usable(QgsProject.instance().mapLayer(layer_id)), {}
        if layer is not None:
            with training_layer.undoable(layer, "Follow the classes"):
                for feature in list(layer.getFeatures()):
                    # Saving changes the features' ids, but not their shapes.
                    wkb, own = feature.geometry().asWkb().data(), layers.plain(feature[FIELD])
                    if label_key(own) == old and (shapes is None or wkb in shapes):
                        moved[wkb] = own
                        value = new if shapes is None else shapes[wkb]
                        training_layer.relabel(layer, FIELD, [feature.id()], value)
        return moved

    earlier = relabel(key, label_text(label) or None, None)

    def undo() -> None:
        relabel(label_key(label), None, earlier)

    return undo
