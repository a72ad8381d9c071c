"""Runs a finder over a whole image, and keeps the totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..legend import Legend, MapClass
from ..objects.outlines import outlines
from ..raster import runner
from ..raster.window import Window
from ..samples.rasterise import Runs, rasterise
from ..samples.region import Crop
from .finder import TreeFinder

# The columns of `TileTrees.table`.
FIELDS = ("x", "y", "area", "diameter", "score", "height")
_STYLES = ("No tree", "#f3efe0"), ("Crown", "#5aa45a"), ("Tree top", "#0a3d1e")
CLASSES = Legend(tuple(MapClass(value, *style) for value, style in enumerate(_STYLES)))
TOP = 2


class TileTrees(NamedTuple):
    """The trees whose tops lie in one tile: a row of `table` and a polygon for each.

    `classes` shows all crowns in the tile, and is -1 for nodata. `zones` is (3, zones + 1): the
    trees, the searched area and the area under crowns, for each zone and then for the whole tile.
    """

    tile: Window
    table: np.ndarray
    polygons: list[bytes]
    classes: np.ndarray
    zones: np.ndarray


def trees_in(
    finder: TreeFinder, tile: Window, crop: Crop, zones: Runs | None = None, zone_count: int = 0
) -> TileTrees:
    grid, block = finder.grid, finder.block_for(tile)
    found, inner = finder.find(block), tile.within(block)
    outside, searched = crop.outside(tile), finder.searched(found.valid, block)[inner]
    searched = searched if outside is None else searched & ~outside
    rows, columns = found.rows + block.top, found.columns + block.left
    kept = np.flatnonzero(found.accepted & tile.holds(rows, columns))
    kept = kept[searched[rows[kept] - tile.top, columns[kept] - tile.left]]
    rows, columns = rows[kept], columns[kept]
    tops = rows - tile.top, columns - tile.left

    numbers = np.zeros(found.rows.size + 1, np.int32)
    numbers[kept + 1] = np.arange(1, kept.size + 1)
    traced = outlines(numbers[found.crowns.labels], grid.transform, block[:2])
    # Without a CRS, sizes are in the image's own pixels.
    on_ground = grid.pixel_areas(tile)
    cell_areas = np.broadcast_to(
        np.array(finder.cell_area if on_ground is None else on_ground), tile.shape
    )
    areas = traced.pixels * cell_areas[tops]
    x, y = grid.to_world(rows + 0.5, columns + 0.5)
    diameters, scores = 2 * np.sqrt(areas / np.pi), np.minimum(found.scores[kept], 1)
    table = np.column_stack([x, y, areas, diameters, scores, found.crowns.heights[kept]])

    classes = np.append(False, found.accepted).astype(np.int16)[found.crowns.labels[inner]]
    classes[tops], classes[~searched] = TOP, -1
    totals = np.zeros((3, zone_count + 1))
    runs = zones.in_window(tile, grid.width) if zones else None
    layers = classes == TOP, cell_areas * searched, cell_areas * (classes > 0)
    for total, values in zip(totals, layers):
        total[-1] = values.sum()
        if runs and runs.owner.size:
            running = np.append(0, np.cumsum(values))
            total[:-1] = np.bincount(
                runs.owner, running[runs.stop] - running[runs.start], zone_count
            )
    return TileTrees(tile, table, traced.polygons, classes, totals)


class TreeCount:
    """Iterate over it once for the tiles' trees. Then `table` and `zones` hold those of all tiles."""

    def __init__(
        self, finder: TreeFinder, crop: Crop, zones: Sequence[bytes], context: RunContext
    ) -> None:
        self.finder, self.crop, self._context = finder, crop, context
        self._runs = rasterise(zones, finder.grid, context.part(0, 0)).runs if zones else None
        self.zones = np.zeros((3, len(zones) + 1))
        self._tables: list[np.ndarray] = []
        # The tiles do not depend on the memory or the threads, so neither do the trees' numbers.
        side = 512 if crop.window.pixels <= 2048**2 else 768
        self.tiles = crop.window.split(side, side)

    def __iter__(self) -> Iterator[TileTrees]:
        def work(tile: Window) -> TileTrees:
            return trees_in(self.finder, tile, self.crop, self._runs, self.zones.shape[1] - 1)

        for found in runner.run(work, self.tiles, self._context):
            self._tables.append(found.table)
            self.zones += found.zones
            yield found

    @property
    def table(self) -> np.ndarray:
        return np.vstack(self._tables)

    @property
    def total(self) -> int:
        return round(self.zones[0, -1])
