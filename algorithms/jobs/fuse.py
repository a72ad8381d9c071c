"""Several class maps as one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..assessment.pairing import check_pairing
from ..errors import CanopyError
from ..legend import Legend, MapClass
from ..options import FUSIONS, choose, folded
from ..progress import Progress
from ..raster.aligned import Aligned
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.window import Window
from ..samples.region import Region
from ..staging import staged
from .mapping import write_classes

# The pairing of classes is checked on this many windows a side, each this many pixels wide.
_WINDOWS, _WINDOW_SIDE = 4, 48


def fuse(
    layers: Sequence[RasterInput],
    output: str,
    method: str = "vote",
    confidences: Sequence[RasterInput] = (),
    region: Region | None = None,
    progress: Progress | None = None,
) -> None:
    """On the first map's grid. Nodata and unclassified pixels have no say; ties go to the earlier map."""
    progress, region, method = (
        progress or Progress(),
        region or Region(),
        choose(method, FUSIONS, "Method"),
    )
    if len(layers) < 2:
        raise CanopyError("Give at least two class maps.")
    if len(confidences) != (len(layers) if method == "confidence" else 0):
        raise CanopyError(
            "The method 'confidence', and no other, takes one confidence raster for each map."
        )
    first = ClassMap(layers[0], progress.part(0, 0))
    maps = [first, *(ClassMap(layer, progress.part(0, 0)).on(first.grid) for layer in layers[1:])]
    sureness = [Aligned(Raster(layer), first.grid) for layer in confidences]
    legend, lookups = _joint_legend(maps, progress)

    def compute(tile: Window) -> np.ndarray:
        said = [lookup.take(each.read(tile), mode="wrap") for each, lookup in zip(maps, lookups)]
        result, best = np.max(said, axis=0), np.full(tile.shape, -np.inf, np.float32)
        for number, classes in enumerate(said):
            if method == "vote":
                strength = sum((classes == other).astype(np.int16) for other in said)
            else:
                strength = np.fmax(sureness[number].read([1], tile)[0], -1e30) if sureness else 0
            wins = (classes >= 0) & (classes < len(legend)) & (strength > best)
            result, best = np.where(wins, classes, result), np.where(wins, strength, best)
        return result

    rasters = [each.raster for each in maps] + [each.raster for each in sureness]
    inputs = [path for raster in rasters for path in raster.files]
    with staged([output], [*inputs, *region.files]) as (path,):
        write_classes(compute, legend, path, region.on(first.grid, progress), progress)


def _check_values(maps: Sequence[ClassMap], progress: Progress) -> None:
    """Stops if a map plainly gives other values to the classes than the first map does."""
    first, grid = maps[0], maps[0].grid
    windows = [grid.window]
    if grid.window.pixels > (_WINDOWS * _WINDOW_SIDE) ** 2:
        tops, lefts = (
            np.unique(np.linspace(0, max(side - _WINDOW_SIDE, 0), _WINDOWS).astype(int)).tolist()
            for side in (grid.height, grid.width)
        )
        windows = [Window(y, x, y + _WINDOW_SIDE, x + _WINDOW_SIDE) for y in tops for x in lefts]
    own, *others = (np.concatenate([each.read(w).ravel() for w in windows]) for each in maps)
    index_of = {entry.value: index for index, entry in enumerate(first.legend.classes)}
    for each, classes in zip(maps[1:], others):
        shape = len(first.legend) + 1, len(each.legend)
        both = (own >= 0) & (classes >= 0) & (classes < shape[1])
        cells = own[both].astype(np.intp) * shape[1] + classes[both]
        counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        paired = np.array([index_of.get(entry.value, -1) for entry in each.legend.classes])
        if counts.any():
            check_pairing(
                first.legend, each.legend, paired, counts, progress, title=f"'{each.name}'"
            )


def _joint_legend(maps: Sequence[ClassMap], progress: Progress) -> tuple[Legend, list[np.ndarray]]:
    """Classes match by name where every map has names, else by value."""
    by_name = all(each.legend.has_names for each in maps)
    if not by_name and any(each.legend.has_names for each in maps):
        progress.warn("Not every map has class names, so classes were matched by value.")
    if not by_name:
        _check_values(maps, progress)

    def key(entry: MapClass) -> object:
        return folded(entry.name) if by_name else entry.value

    joint: dict[object, MapClass] = {}
    for entry in (entry for each in maps for entry in each.legend.classes):
        if key(entry) not in joint:
            taken = [known.value for known in joint.values()]
            joint[key(entry)] = (
                replace(entry, value=max(taken) + 1) if entry.value in taken else entry
            )
    legend = Legend(tuple(joint.values()), any(each.legend.rejects for each in maps))
    places = {name: index for index, name in enumerate(joint)}
    ends = [len(legend), -1]
    return legend, [
        np.array([*(places[key(c)] for c in m.legend.classes), *ends], np.int16) for m in maps
    ]
