"""Turns a class map into polygons."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import limits
from ..area_units import rounded_areas
from ..context import RunContext
from ..legend import MapClass
from ..raster import runner
from ..raster.classmap import ClassMap
from ..samples.region import Region
from .patches import Patches
from .tracing import trace

_RUNS_AT_ONCE = 50_000


class ClassPolygon(NamedTuple):
    """The areas are NaN for a map with no CRS."""

    wkb: bytes
    entry: MapClass
    hectares: float
    square_metres: float


def polygons(
    class_map: ClassMap,
    keep: str = "",
    region: Region | None = None,
    context: RunContext | None = None,
    min_hectares: float = 0,
    smooth: bool = False,
) -> Iterator[ClassPolygon]:
    """The connected patches of the classes in `keep` (names or values), or of all.

    Patches below `min_hectares` are first merged into a neighbour. With `smooth`, the outlines
    lose their pixel steps but keep their areas.
    """
    context = context or RunContext()
    limits.require_range("The minimum area", min_hectares, 0, math.inf)
    legend, crop = class_map.legend, (region or Region()).on(class_map.grid, context)
    entries = (*legend.classes, legend.unclassified)
    wanted = legend.indices(keep) if keep.strip() else list(range(len(entries)))
    patches = Patches.read(class_map.read, crop, context.part(0.05, 0.2))
    patches.sieve(0, min_hectares * 1e4, context)
    areas, transform = patches.square_metres, crop.output_grid.transform

    def traced(runs: np.ndarray) -> Iterator[ClassPolygon]:
        numbers, shapes = trace(patches, runs, transform, smooth=smooth)
        classes = [entries[index] for index in patches.values[numbers].tolist()]
        return map(ClassPolygon, shapes, classes, *rounded_areas(areas[numbers]))

    batches = patches.runs_by_patch(np.isin(patches.values, wanted), _RUNS_AT_ONCE)
    for batch in runner.run(traced, batches, context.part(0.2, 1)):
        yield from batch
