"""Random points from a class map, for validation or for training."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..legend import Legend
from ..options import ALLOCATIONS, choose
from ..raster.classmap import ClassMap
from ..raster.grid import reproject
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..samples.draw import StratumCounts, allocate
from ..samples.rasterise import point_shapes
from ..tables import ResultTable

_COLUMNS = [
    ("class", int),
    ("name", str),
    ("reference", str),
    ("stratum", int),
    ("weight", float),
    ("area_share", float),
    ("group", int),
]


class Points(NamedTuple):
    """`shapes` holds the WKB of each row of `table`, in the class map's CRS."""

    shapes: list[bytes]
    table: ResultTable
    legend: Legend


def stratified_sample(
    source: RasterInput,
    count: int = 500,
    share: float | None = None,
    allocation: str = ALLOCATIONS[0],
    image: RasterInput | None = None,
    seed: int = 0,
    context: RunContext | None = None,
) -> Points:
    """Points lie at the centres of the map's pixels, or with an `image`, of that image's.

    A `share` of the pixels takes the place of `count`.
    """
    context, allocation = context or RunContext(), choose(allocation, ALLOCATIONS, "Allocation")
    if share is None:
        limits.require_range("The number of points", count, 1, limits.POINTS)
    elif not 0 < share <= 1:
        raise CanopyError(f"The share is {share:g}; give a fraction, such as 0.1 for a tenth.")
    class_map = ClassMap(source, context.part(0, 0.2))
    legend, own = class_map.legend, class_map.grid
    frame = class_map.on(Raster(image).grid) if image else class_map
    census = StratumCounts(frame, context.part(0.2, 0.6))
    sizes = census.pixels
    if not sizes[:-1].any():
        raise CanopyError(f"'{class_map.name}' has no class here: every pixel is nodata.")
    if share is not None:
        count = max(round(share * int(sizes.sum())), 1)
        limits.require_range("The number of points", count, 1, limits.POINTS)
    if count < np.count_nonzero(sizes):
        classes = counted(int(np.count_nonzero(sizes)), "class")
        raise CanopyError(f"{counted(count, 'point')} cannot cover {classes}. Ask for more.")
    quotas = allocate(sizes, count, allocation)
    entries = [*legend.classes, legend.unclassified]
    if count > sizes.sum():
        context.warn(
            f"There are only {counted(int(sizes.sum()), 'pixel')}, and each got a point. For several "
            "points in each cell of a coarse map, also give the image to train on."
        )
    context.info(
        "Points: " + comma_list((f"{e.name} {n:,}" for e, n in zip(entries, quotas) if n), 30) + "."
    )
    drawn = census.draw(quotas, seed, context.part(0.6, 0.9))
    x, y = frame.grid.to_world(drawn.rows + 0.5, drawn.columns + 0.5)
    if not frame.grid.same_crs(own):
        x, y = reproject(x, y, frame.grid.crs, own.crs)
    down, across = np.floor(own.to_pixels(x, y)).astype(np.int64)
    weights, proportions = sizes / np.maximum(quotas, 1), census.areas / census.areas.sum()
    # Unclassified pixels are a stratum of the map's area, but no class to train on.
    by_stratum = [
        [entry.value if index < len(legend) else None, entry.name, None, entry.value, *figures]
        for index, (entry, *figures) in enumerate(
            zip(entries, weights.tolist(), proportions.tolist())
        )
    ]
    cells = (down * own.width + across + 1).tolist()
    rows = [[*by_stratum[stratum], cell] for stratum, cell in zip(drawn.strata.tolist(), cells)]
    return Points(point_shapes(x, y), ResultTable(_COLUMNS, rows), legend)
