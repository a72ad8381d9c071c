"""Writes and styles the layers of crowns and tree tops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from qgis.core import QgsFillSymbol, QgsMarkerSymbol, QgsSingleSymbolRenderer, QgsVectorLayer

from ..algorithms.crowns.counting import FIELDS, TileTrees
from ..algorithms.options import CROWN_COLOUR
from ..algorithms.samples.rasterise import point_shapes

if TYPE_CHECKING:
    from .sinks import Feature, StagedOutputs

_COLUMNS = [("tree", int), *((name, float) for name in FIELDS[2:])]
_TOPS_AT_ONCE = 10_000


def write_crowns(out: StagedOutputs, name: str, tiles: Iterable[TileTrees]) -> None:
    features = _numbered((found.polygons, found.table) for found in tiles)
    out.write(name, _COLUMNS, features, "Polygon", style=style_crowns)


def write_tops(out: StagedOutputs, name: str, table: np.ndarray) -> None:
    parts = np.split(table, range(_TOPS_AT_ONCE, len(table), _TOPS_AT_ONCE))
    features = _numbered((point_shapes(*own[:, :2].T), own) for own in parts)
    out.write(name, _COLUMNS, features, "Point", style=_style_tops)


def _numbered(parts: Iterable[tuple[list[bytes], np.ndarray]]) -> Iterator[Feature]:
    count = 0
    for shapes, table in parts:
        for shape, values in zip(shapes, table[:, 2:].round(3).tolist()):
            count += 1
            yield shape, [count, *values]


def style_crowns(layer: QgsVectorLayer) -> None:
    """Outlines only, so that the crowns can be checked against the image."""
    colour = ",".join(map(str, CROWN_COLOUR))
    look = {"color": f"{colour},20", "outline_color": colour, "outline_width": "0.3"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
    layer.triggerRepaint()


def _style_tops(layer: QgsVectorLayer) -> None:
    look = {"color": "255,255,255", "outline_color": "0,0,0", "size": "1.4"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(look)))
    layer.triggerRepaint()
