"""The exact morphological profile of a band of any size.

Reconstruction reaches across the whole image. A first pass reduces each tile to its rim (its edge
pixels): their openings within the tile alone, and the levels at which they are connected inside it.
That small graph is solved for the whole image, and a second pass finishes each tile from its rim.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import limits
from ..context import RunContext
from ..features.max_tree import tree_of_links
from ..features.morphology import SIGNS, Openings, Profile
from ..features.reader import FeatureReader
from ..raster import runner
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Crop


class _Side(NamedTuple):
    """The openings, or the closings, of one band."""

    step: Profile
    sign: np.float32
    first_band: int


class _Rim(NamedTuple):
    """A tile's valid edge pixels: numbers in the image, values, openings (radii, n), and links."""

    pixels: np.ndarray
    levels: np.ndarray
    openings: np.ndarray
    pairs: np.ndarray
    heights: np.ndarray


@dataclass(frozen=True)
class _Tiles:
    """The work on one tile. `margin` is what erosion must see around it."""

    reader: FeatureReader
    crop: Crop
    margin: int

    def rim(self, side: _Side, tile: Window) -> _Rim:
        return _rim(self._openings(side, tile), side.step.radii, tile, self.crop.grid.width)

    def finish(self, task: tuple[_Side, Window, _Rim | None]) -> np.ndarray:
        side, tile, rim = task
        openings = self._openings(side, tile)
        tree, markers = openings.tree, [openings.markers(radius) for radius in side.step.radii]
        if rim:
            rows, columns = np.divmod(rim.pixels, self.crop.grid.width)
            for marker, solved in zip(markers, rim.openings):
                np.maximum.at(marker, tree.node[rows - tile.top, columns - tile.left], solved)
        shown = tile.clipped(self.crop.window)
        block = side.step.side(tree, markers, tree.node[shown.within(tile)], side.sign)
        if (outside := self.crop.outside(shown)) is not None:
            np.copyto(block, np.nan, where=outside)
        return block

    def _openings(self, side: _Side, tile: Window) -> Openings:
        values = self.reader.read(side.step.inputs, tile.grown(self.margin))[0]
        return Openings(side.sign * values, self.margin)


def write_exact_profiles(
    steps: Sequence[Profile], reader: FeatureReader, path: str, crop: Crop, context: RunContext
) -> None:
    """Write the profiles of `steps`, which share their radii, to the raster at `path`."""
    grid, files, radii = reader.scene.grid, reader.scene.files, steps[0].radii
    layout = Layout.named([name for step in steps for name in step.names])
    limits.require_range("The number of output bands", len(layout.bands), 1, limits.BANDS)
    require_room([(path, layout)], crop.output_grid)
    pairs = [(step, sign) for step in steps for sign in SIGNS.values()]
    sides = [_Side(step, sign, index * len(radii)) for index, (step, sign) in enumerate(pairs)]
    tiles = runner.large_tiles(grid.window, 64 + 12 * len(radii))
    work = _Tiles(reader, crop, max(radii) if len(tiles) > 1 else 0)
    # One side at a time bounds the rims in memory; a single tile has none.
    rounds = [[side] for side in sides] if len(tiles) > 1 else [sides]
    with raster_writer(path, crop.output_grid, layout, tiles[0], context) as write:
        for index, together in enumerate(rounds):
            part = context.part(index / len(rounds), (index + 1) / len(rounds))
            rims: Sequence[_Rim | None] = [None]
            if len(tiles) > 1:
                find_rim = partial(work.rim, together[0])
                unsolved = list(runner.run_anywhere(find_rim, tiles, files, part.part(0, 0.4)))
                rims, part = _solved(unsolved, grid.width), part.part(0.4, 1)
            wanted = [pair for pair in zip(tiles, rims) if pair[0].clipped(crop.window).pixels]
            tasks = [(side, tile, rim) for side in together for tile, rim in wanted]
            for number, block in enumerate(runner.run_anywhere(work.finish, tasks, files, part)):
                side, tile, _ = tasks[number]
                write(crop.in_output(tile.clipped(crop.window)), block, side.first_band)


def _rim(openings: Openings, radii: Sequence[int], tile: Window, width: int) -> _Rim:
    tree, edge = openings.tree, np.ones(tile.shape, bool)
    edge[1:-1, 1:-1] = False
    rows, columns = np.nonzero(edge)
    valid = ~np.isnan(tree.level[tree.node[rows, columns]])
    rows, columns = rows[valid], columns[valid]
    nodes = tree.node[rows, columns]
    alone = np.array([tree.reconstruct(openings.markers(radius))[nodes] for radius in radii])
    pixels = (rows + tile.top) * width + columns + tile.left
    return _Rim(pixels, tree.level[nodes], alone, *tree.links(nodes))


def _solved(rims: list[_Rim], width: int) -> list[_Rim]:
    """The same rims, with the openings that the whole image gives them."""
    pixels, levels = (np.concatenate(parts) for parts in list(zip(*rims))[:2])
    starts = np.cumsum([0, *(rim.pixels.size for rim in rims)])
    pairs = [rim.pairs + start for rim, start in zip(rims, starts)]
    heights = [rim.heights for rim in rims]
    order = np.argsort(pixels)
    for down, across in ((0, 1), (1, -1), (1, 0), (1, 1)):
        beside, column = pixels + down * width + across, pixels % width + across
        nearest = order[np.minimum(np.searchsorted(pixels[order], beside), pixels.size - 1)]
        touching = np.flatnonzero((pixels[nearest] == beside) & (column >= 0) & (column < width))
        pairs.append(np.stack([touching, nearest[touching]]))
        heights.append(levels[pairs[-1]].min(axis=0))
    tree = tree_of_links(levels, np.concatenate(pairs, axis=1), np.concatenate(heights))
    alone = np.concatenate([rim.openings for rim in rims], axis=1)
    markers = np.pad(alone, ((0, 0), (0, tree.parent.size - pixels.size)), constant_values=-np.inf)
    whole = np.array([tree.reconstruct(marker) for marker in markers])
    return [rim._replace(openings=whole[:, a:b]) for rim, a, b in zip(rims, starts, starts[1:])]
