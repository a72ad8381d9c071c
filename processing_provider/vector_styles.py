"""Categorized and graduated styles for vector outputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

import numpy as np
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsRendererCategory,
    QgsRendererRange,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.reports.plots import Axis

if TYPE_CHECKING:
    from ..algorithms.legend import MapClass

_GREENS = ("#fbfbd0", "#b5dd8b", "#4fae63", "#0a4d2c")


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
        for entry, class_values in zip(classes, values):
            symbol = QgsSymbol.defaultSymbol(layer.geometryType())
            symbol.setColor(QColor(entry.colour))
            value = class_values[0] if len(class_values) == 1 else class_values
            categories.append(QgsRendererCategory(value, symbol, entry.name))
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))
        layer.triggerRepaint()

    return style


def outlines_only(layer: QgsVectorLayer) -> None:
    """Thin yellow outlines, through which the image shows."""
    look = {"style": "no", "outline_color": "#ffe600", "outline_width": "0.15"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
    layer.triggerRepaint()


def by_prediction(predicted: np.ndarray) -> Callable[[Any], None] | None:
    """A graduated style with round breaks. The end classes absorb the extreme values."""
    known = predicted[~np.isnan(predicted)]
    if not known.size:
        return None
    low, high = float(known.min()), float(known.max())
    first, last = np.percentile(known, [3, 97]).tolist()
    ticks = Axis(first, last, first, last).ticks((last - first) / 8) if first < last else []
    breaks = {tick: text for tick, text in ticks if low < tick < high}
    texts = list(breaks.values())
    middle = (f"{lower} to {upper}" for lower, upper in zip(texts, texts[1:]))
    labels = [f"{low:.4g} to {high:.4g}"]
    if texts:
        labels = [f"up to {texts[0]}", *middle, f"over {texts[-1]}"]
    margin = 1e-6 * max(abs(low), abs(high))  # for a format that keeps fewer digits
    return partial(_style, [low - margin, *breaks, high + margin], labels)


def _style(edges: list[float], labels: list[str], layer: QgsVectorLayer) -> None:
    if not layer.isSpatial():
        return
    colours = [QColor(colour) for colour in _GREENS]
    last = len(colours) - 1
    stops = [QgsGradientStop(n / last, colours[n]) for n in range(1, last)]
    ramp = QgsGradientColorRamp(colours[0], colours[-1], False, stops)
    ranges = []
    for index, label in enumerate(labels):
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        if symbol is None:
            return
        symbol.setColor(ramp.color(index / max(len(labels) - 1, 1)))
        # An outline of its own colour, or small stands would be all outline.
        symbol.symbolLayer(0).setStrokeColor(symbol.color().darker(115))
        ranges.append(QgsRendererRange(edges[index], edges[index + 1], symbol, label))
    renderer = QgsGraduatedSymbolRenderer("predicted", ranges)
    renderer.setSourceColorRamp(ramp)
    layer.setRenderer(renderer)
    layer.triggerRepaint()
