"""One legend for several class maps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..assessment.pairing import check_pairing
from ..context import RunContext
from ..legend import Legend, MapClass
from ..options import normalised_name
from ..raster.classmap import ClassMap
from ..raster.window import Window

# The pairing of classes is checked on a square grid of windows: their number and size per side.
_WINDOWS, _WINDOW_SIDE = 4, 48


def _check_values(maps: Sequence[ClassMap], context: RunContext) -> None:
    """Raise if a map clearly numbers its classes differently from the first map."""
    first, grid = maps[0], maps[0].grid
    windows = [grid.window]
    if grid.window.pixels > (_WINDOWS * _WINDOW_SIDE) ** 2:
        tops, lefts = (
            np.unique(np.linspace(0, max(side - _WINDOW_SIDE, 0), _WINDOWS).astype(int)).tolist()
            for side in (grid.height, grid.width)
        )
        windows = [Window(y, x, y + _WINDOW_SIDE, x + _WINDOW_SIDE) for y in tops for x in lefts]
    reference, *others = (np.concatenate([each.read(w).ravel() for w in windows]) for each in maps)
    index_of = {entry.value: index for index, entry in enumerate(first.legend.classes)}
    for each, classes in zip(maps[1:], others):
        shape = len(first.legend) + 1, len(each.legend)
        both = (reference >= 0) & (classes >= 0) & (classes < shape[1])
        cells = reference[both].astype(np.intp) * shape[1] + classes[both]
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        paired = np.array([index_of.get(entry.value, -1) for entry in each.legend.classes])
        if counts.any():
            title = f"'{each.name}'"
            check_pairing(first.legend, each.legend, paired, counts, context, title=title)


def joint_legend(maps: Sequence[ClassMap], context: RunContext) -> tuple[Legend, list[np.ndarray]]:
    """Return one legend for all maps, and for each map a lookup from its indices to the new ones.

    Classes match by name if every map has names, and otherwise by value.
    """
    by_name = all(each.legend.has_names for each in maps)
    if not by_name and any(each.legend.has_names for each in maps):
        context.warn("Not every map has class names, so classes were matched by value.")
    if not by_name:
        _check_values(maps, context)

    def key(entry: MapClass) -> object:
        return normalised_name(entry.name) if by_name else entry.value

    joint: dict[object, MapClass] = {}
    for entry in (entry for each in maps for entry in each.legend.classes):
        if key(entry) not in joint:
            taken = [known.value for known in joint.values()]
            value = max(taken) + 1 if entry.value in taken else entry.value
            joint[key(entry)] = replace(entry, value=value)
    legend = Legend(tuple(joint.values()), any(each.legend.rejects for each in maps))
    index_of = {name: index for index, name in enumerate(joint)}
    ends = [len(legend), -1]
    return legend, [
        np.array([*(index_of[key(c)] for c in m.legend.classes), *ends], np.int16) for m in maps
    ]
