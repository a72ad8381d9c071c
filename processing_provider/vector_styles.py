"""Styles for vector outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsCategorizedSymbolRenderer, QgsRendererCategory, QgsSymbol, QgsVectorLayer
from qgis.PyQt.QtGui import QColor

if TYPE_CHECKING:
    from ..algorithms.legend import MapClass


def by_class(field: str, classes: Sequence[MapClass]) -> Callable[[Any], None]:
    """Colours a layer by `field`, which holds the classes' values."""
    return by_values(field, classes, [[each.value] for each in classes])


def by_values(
    field: str, classes: Sequence[MapClass], values: Sequence[list[Any]]
) -> Callable[[Any], None]:
    """`values` lists what `field` may hold for each class."""

    def style(layer: QgsVectorLayer) -> None:
        if not layer.isSpatial():
            return
        categories = []
        for entry, own in zip(classes, values):
            symbol = QgsSymbol.defaultSymbol(layer.geometryType())
            symbol.setColor(QColor(entry.colour))
            value = own[0] if len(own) == 1 else own
            categories.append(QgsRendererCategory(value, symbol, entry.name))
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
        layer.triggerRepaint()

    return style
