"""Styles a layer by a predicted amount."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

import numpy as np
from qgis.core import (
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsGraduatedSymbolRenderer,
    QgsRendererRange,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.reports.plots import Axis

_GREENS = ("#fbfbd0", "#b5dd8b", "#4fae63", "#0a4d2c")


def by_prediction(predicted: np.ndarray) -> Callable[[Any], None] | None:
    """Classes of a round width. The outer two reach to the extremes, so that a few cannot flatten the map."""
    known = predicted[~np.isnan(predicted)]
    if not known.size:
        return None
    low, high = float(known.min()), float(known.max())
    first, last = np.percentile(known, [3, 97]).tolist()
    ticks = Axis(first, last, first, last).ticks((last - first) / 8) if first < last else []
    breaks = {tick: text for tick, text in ticks if low < tick < high}
    texts = list(breaks.values())
    middle = (f"{lower} to {upper}" for lower, upper in zip(texts, texts[1:]))
    labels = (
        [f"up to {texts[0]}", *middle, f"over {texts[-1]}"]
        if texts
        else [f"{low:.4g} to {high:.4g}"]
    )
    room = 1e-6 * max(abs(low), abs(high))  # for a format that keeps fewer digits
    return partial(_style, [low - room, *breaks, high + room], labels)


def _style(edges: list[float], labels: list[str], layer: QgsVectorLayer) -> None:
    if not layer.isSpatial():
        return
    colours = [QColor(colour) for colour in _GREENS]
    stops = [
        QgsGradientStop(n / (len(colours) - 1), colours[n]) for n in range(1, len(colours) - 1)
    ]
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
