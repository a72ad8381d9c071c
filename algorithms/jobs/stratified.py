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
from ..samples.draw import StratumCounts, allocate, count_for_margin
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
    mask: RasterInput | None = None,
    margin: float | None = None,
    expected: float = 70,
) -> Points:
    """Draw `count` random points, or the proportion `share` of the pixels, stratified by class.

    Points lie at the centres of the map's pixels or, with an `image`, of that image's pixels.
    None lies where `mask` is 0 or nodata. A `margin` replaces `count` with the number of points that
    gives an `expected` overall accuracy a 95 % interval of ± `margin`. Both are in percent.
    """
    context, allocation = context or RunContext(), choose(allocation, ALLOCATIONS, "Allocation")
    if share is not None and margin is not None:
        raise CanopyError("Give either a proportion of the pixels or a margin of error.")
    if share is None:
        limits.require_range("The number of points", count, 1, limits.POINTS)
    elif not 0 < share <= 1:
        raise CanopyError(f"The proportion is {share:g}; give a fraction, such as 0.1 for a tenth.")
    class_map = ClassMap(source, context.part(0, 0.2))
    legend, map_grid = class_map.legend, class_map.grid
    aligned = class_map.on(Raster(image).grid) if image else class_map
    strata = StratumCounts(aligned, context.part(0.2, 0.6), mask)
    sizes = strata.pixels
    if not sizes[:-1].any():
        cause = "nodata or masked" if mask else "nodata"
        raise CanopyError(f"'{class_map.name}' has no class here: every pixel is {cause}.")
    if margin is not None:
        count = count_for_margin(sizes, strata.areas, allocation, margin, expected)
        context.info(f"A margin of ± {margin:g} percentage points needs {count:,} points.")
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
    listed = comma_list((f"{e.name} {n:,}" for e, n in zip(entries, quotas) if n), 30)
    context.info(f"Points: {listed}.")
    drawn = strata.draw(quotas, seed, context.part(0.6, 0.9))
    x, y = aligned.grid.to_world(drawn.rows + 0.5, drawn.columns + 0.5)
    if not aligned.grid.same_crs(map_grid):
        x, y = reproject(x, y, aligned.grid.crs, map_grid.crs)
    down, across = np.floor(map_grid.to_pixels(x, y)).astype(np.int64)
    weights, proportions = (sizes / np.maximum(quotas, 1), strata.areas / strata.areas.sum())
    # Unclassified pixels are a stratum of the map's area, but no class to train on.
    values = [*(entry.value for entry in legend.classes), None]
    by_stratum = [
        [value, entry.name, None, entry.value, *figures]
        for value, entry, *figures in zip(values, entries, weights.tolist(), proportions.tolist())
    ]
    cells = (down * map_grid.width + across + 1).tolist()
    rows = [[*by_stratum[stratum], cell] for stratum, cell in zip(drawn.strata.tolist(), cells)]
    columns = _COLUMNS
    if mask:  # so that an assessment estimates areas inside the mask
        area = float(strata.areas.sum() / 1e4 if aligned.grid.crs else sizes.sum())
        columns, rows = [*columns, ("mask_area", float)], [[*row, area] for row in rows]
    return Points(point_shapes(x, y), ResultTable(columns, rows), legend)
