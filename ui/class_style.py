"""Stores classes as the categories of a layer's style, which also gives the map its colours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, cast

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsRendererCategory,
    QgsSimpleLineSymbolLayer,
    QgsSymbol,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.samples.labels import Key, label_key
from ..processing_provider.layers import plain

# The name under which a layer keeps its own style when the panel restyles it.
EARLIER_STYLE = "before CanopyMap"


class ClassEntry(NamedTuple):
    """`label` is the attribute's value, `name` the legend's text, and `value` the value in the map."""

    label: object
    name: str
    colour: str
    sites: int = 0
    value: int | None = None

    @property
    def key(self) -> Key:
        return label_key(self.label)


def style_by_class(layer: QgsVectorLayer, field: str, classes: Sequence[ClassEntry]) -> None:
    """Applies a categorized style. Its last category shows sites with no class or an unlisted one."""
    other = ClassEntry("", "no class", "#bdbdbd")
    categories = [_category(layer, entry) for entry in (*classes, other)]
    layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
    layer.triggerRepaint()


def replace_category(
    layer: QgsVectorLayer, key: Key, entry: ClassEntry | None, position: int | None = None
) -> int:
    """Replaces the category `key` with `entry`, or removes it, and returns its position.

    The rest of the style, and of that category's symbol, stays as the user made it.
    """
    renderer = cast(QgsCategorizedSymbolRenderer, layer.renderer().clone())
    categories, symbol = [], None
    for index, category in enumerate(renderer.categories()):
        values = category.value() if isinstance(category.value(), list) else [category.value()]
        others = [value for value in values if label_key(plain(value)) != key]
        if len(others) < len(values) and symbol is None:
            position, symbol = index, category.symbol().clone()
        if others and len(others) < len(values):
            category.setValue(others)
        if others:
            categories.append(category)
    if position is None:
        ends_with_rest = bool(categories) and label_key(plain(categories[-1].value())) == ""
        position = len(categories) - ends_with_rest
    if entry:
        categories.insert(position, _category(layer, entry, symbol))
    renderer.deleteAllCategories()
    for category in categories:
        renderer.addCategory(category)
    layer.setRenderer(renderer)
    layer.triggerRepaint()
    return position


def _category(
    layer: QgsVectorLayer, entry: ClassEntry, symbol: QgsSymbol | None = None
) -> QgsRendererCategory:
    if symbol is None and layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry:
        # No fill, so that the image shows; a white edge, since the preview has the same colours.
        edge, line = (QgsSimpleLineSymbolLayer(QColor("white"), width) for width in (1.0, 0.55))
        edge.setLocked(True)
        symbol = QgsFillSymbol()  # given a list of layers, QGIS 3.22 frees them twice
        symbol.changeSymbolLayer(0, edge)
        symbol.appendSymbolLayer(line)
    symbol = symbol or QgsSymbol.defaultSymbol(layer.geometryType())
    symbol.setColor(QColor(entry.colour))
    return QgsRendererCategory(entry.label, symbol, entry.name)
