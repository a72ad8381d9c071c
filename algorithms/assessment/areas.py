"""The area of each class of a map, in total and per zone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.tally import MapTally
from ..raster.window import Window
from ..samples.rasterise import rasterise


class ZoneAreas(NamedTuple):
    """One entry for each class in each zone. `square_metres` is NaN without a CRS."""

    zones: np.ndarray
    classes: np.ndarray
    pixels: np.ndarray
    square_metres: np.ndarray


def tally_map(class_map: ClassMap, context: RunContext) -> MapTally:
    """Count the pixels and the area of each class."""
    tally, tiles = MapTally(class_map.grid, len(class_map.legend)), class_map.tiles()
    for index, classes in enumerate(runner.run(class_map.read, tiles, context)):
        tally.add(tiles[index], classes)
    return tally


def tally_zones(
    class_map: ClassMap, shapes: Sequence[bytes], zone_of: np.ndarray, context: RunContext
) -> ZoneAreas:
    """Count the pixels and the area of each class in each zone.

    `zone_of` gives the zone of each shape. A pixel counts once for each zone that contains its
    centre, even if several shapes of that zone do.
    """
    grid, width = class_map.grid, len(class_map.legend) + 1
    runs = rasterise(shapes, grid, context.part(0, 0.3)).runs
    has_multipart_zones = np.unique(zone_of).size < zone_of.size

    def count(tile: Window) -> np.ndarray:
        inside = runs.in_window(tile, grid.width)
        if not inside.owner.size:
            return np.zeros((3, 0))
        zones, owner = np.unique(zone_of[inside.owner], return_inverse=True)
        zone, pixel = inside._replace(owner=owner).pixels()
        if has_multipart_zones:
            zone, pixel = np.divmod(np.unique(zone * tile.pixels + pixel), tile.pixels)
        classes = class_map.read(tile).ravel()[pixel]
        cell, pixel = (zone * width + classes)[classes >= 0], pixel[classes >= 0]
        counts, areas = np.bincount(cell), grid.pixel_areas(tile)
        if isinstance(areas, np.ndarray):
            square_metres = np.bincount(cell, areas.ravel()[pixel])
        else:
            square_metres = counts * (areas or np.nan)
        present = np.flatnonzero(counts)
        cells = zones[present // width] * width + present % width
        return np.array([cells, counts[present], square_metres[present]])

    # Fixed cells, so that sums of areas run in the same order on every machine.
    tiles = grid.window.split(256, 1024)
    cell, counts, square_metres = np.hstack(list(runner.run(count, tiles, context.part(0.3, 1))))
    cells, position = np.unique(cell.astype(np.int64), return_inverse=True)
    pixels = np.bincount(position, counts).astype(np.int64)
    return ZoneAreas(cells // width, cells % width, pixels, np.bincount(position, square_metres))
