"""Combines several class maps into one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..mapping.writing import write_classes
from ..options import FUSIONS, choose
from ..raster.aligned import Aligned
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.window import Window
from ..refining.joint_legend import joint_legend
from ..samples.region import Region
from ..staging import staged


def fuse(
    layers: Sequence[RasterInput],
    output: str,
    method: str = "vote",
    confidences: Sequence[RasterInput] = (),
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """Combine class maps on the grid of the first one.

    Nodata and unclassified pixels do not vote, and a tie goes to the earlier map.
    """
    context, region = context or RunContext(), region or Region()
    method = choose(method, FUSIONS, "Method")
    if len(layers) < 2:
        raise CanopyError("Give at least two class maps.")
    if len(confidences) != (len(layers) if method == "confidence" else 0):
        raise CanopyError(
            "The method 'confidence', and no other, takes one confidence raster for each map."
        )
    first = ClassMap(layers[0], context.part(0, 0))
    maps = [first, *(ClassMap(layer, context.part(0, 0)).on(first.grid) for layer in layers[1:])]
    certainty = [Aligned(Raster(layer), first.grid) for layer in confidences]
    legend, lookups = joint_legend(maps, context)

    def compute(tile: Window) -> np.ndarray:
        votes = [lookup.take(each.read(tile), mode="wrap") for each, lookup in zip(maps, lookups)]
        result, best = np.max(votes, axis=0), np.full(tile.shape, -np.inf, np.float32)
        for number, classes in enumerate(votes):
            if method == "vote":
                strength = sum((classes == other).astype(np.int16) for other in votes)
            else:
                strength = np.fmax(certainty[number].read([1], tile)[0], -1e30) if certainty else 0
            wins = (classes >= 0) & (classes < len(legend)) & (strength > best)
            result, best = np.where(wins, classes, result), np.where(wins, strength, best)
        return result

    rasters = [each.raster for each in maps] + [each.raster for each in certainty]
    inputs = [path for raster in rasters for path in raster.files]
    with staged([output], [*inputs, *region.files]) as (path,):
        write_classes(compute, legend, path, region.on(first.grid, context), context)
