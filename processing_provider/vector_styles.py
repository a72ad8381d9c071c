"""Styles for vector outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsCategorizedSymbolRenderer, QgsRendererCategory, QgsSymbol, QgsVectorLayer
from qgis.PyQt.QtGui import QColor

if TYPE_CHECKING:
    from ..algorithms.legend import MapClass


def by_class(
    field: str, classes: Sequence[MapClass], by_name: bool = False
) -> Callable[[Any], None]:
    """Colours a layer by `field`, which holds the classes' values, or with `by_name` their names."""

    def style(layer: QgsVectorLayer) -> None:
        if not layer.isSpatial():
            return
        categories = []
        for entry in classes:
            symbol = QgsSymbol.defaultSymbol(layer.geometryType())
            symbol.setColor(QColor(entry.colour))
            value = entry.name if by_name else entry.value
            categories.append(QgsRendererCategory(value, symbol, entry.name))
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
        layer.triggerRepaint()

    return style
