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
from ..features.max_tree import MaxTree, links
from ..features.morphology import Profile
from ..features.reader import FeatureReader
from ..features.reconstruction import SIGNS, Reconstruction
from ..raster import runner
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Crop

_BYTES_PER_PIXEL = 128


class _Batch(NamedTuple):
    """Some radii of one band. `first_band` is where its first opening goes in the output."""

    step: Profile
    radii: tuple[int, ...]
    first_band: int


class _Rim(NamedTuple):
    """A tile's valid edge pixels: numbers in the image, values, openings (radii, n), and links.

    A tile has one rim for the band, and one for its negative.
    """

    pixels: np.ndarray
    levels: np.ndarray
    openings: np.ndarray
    pairs: np.ndarray
    heights: np.ndarray


@dataclass(frozen=True)
class _Tiles:
    """The work on one tile."""

    reader: FeatureReader
    crop: Crop

    def rims(self, batch: _Batch, tile: Window) -> list[_Rim]:
        alone = self._eroded(batch, tile)
        alone.spread()
        edge = ~np.isnan(alone.values)
        edge[1:-1, 1:-1] = False
        rows, columns = np.divmod(np.flatnonzero(edge), tile.width)
        pixels = (rows + tile.top) * self.crop.grid.width + columns + tile.left
        rims = []
        for side, sign in enumerate(map(np.float32, SIGNS)):
            values, openings = sign * alone.values, alone.levels[rows, columns, side]
            # Only a path above the lowest opening can bring a pixel something new.
            joined = links(values, values > alone.levels[:, :, side, -1], rows, columns)
            rims.append(_Rim(pixels, values[rows, columns], openings.T, *joined))
        return rims

    def finish(self, task: tuple[_Batch, Window, Sequence[_Rim]]) -> np.ndarray:
        batch, tile, rims = task
        reconstruction = self._eroded(batch, tile)
        for side, rim in enumerate(rims):
            rows, columns = np.divmod(rim.pixels, self.crop.grid.width)
            reconstruction.levels[rows - tile.top, columns - tile.left, side] = rim.openings.T
        shown = tile.clipped(self.crop.window)
        block = batch.step.finish(reconstruction, *shown.within(tile))
        if (outside := self.crop.outside(shown)) is not None:
            np.copyto(block, np.nan, where=outside)
        return block

    def _eroded(self, batch: _Batch, tile: Window) -> Reconstruction:
        margin = 0 if tile == self.reader.scene.grid.window else max(batch.radii)
        values = self.reader.read(batch.step.inputs, tile.grown(margin))[0]
        return Reconstruction(values, batch.radii, margin)


def write_exact_profiles(
    steps: Sequence[Profile], reader: FeatureReader, path: str, crop: Crop, context: RunContext
) -> None:
    """Write the profiles of `steps`, which share their radii, to the raster at `path`."""
    grid, files, count = reader.scene.grid, reader.scene.files, len(steps[0].radii)
    layout = Layout.named([name for step in steps for name in step.names])
    limits.require_range("The number of output bands", len(layout.bands), 1, limits.BANDS)
    require_room([(path, layout)], crop.output_grid)
    batches = [
        _Batch(step, radii, 2 * count * index + first)
        for index, step in enumerate(steps)
        for first, radii in step.batches.items()
    ]
    tiles, work = runner.large_tiles(grid.window, _BYTES_PER_PIXEL), _Tiles(reader, crop)
    # One batch at a time bounds the rims in memory; a single tile has none.
    rounds = [[batch] for batch in batches] if len(tiles) > 1 else [batches]
    with raster_writer(path, crop.output_grid, layout, tiles[0], context) as write:
        for index, together in enumerate(rounds):
            part = context.part(index / len(rounds), (index + 1) / len(rounds))
            rims: Sequence[Sequence[_Rim]] = [()]
            if len(tiles) > 1:
                find_rims = partial(work.rims, together[0])
                sides = zip(*runner.run_anywhere(find_rims, tiles, files, part.part(0, 0.4)))
                rims = list(zip(*(_solved(side, grid.width) for side in sides)))
                part = part.part(0.4, 1)
            wanted = [pair for pair in zip(tiles, rims) if pair[0].clipped(crop.window).pixels]
            tasks = [(batch, tile, own) for batch in together for tile, own in wanted]
            for number, block in enumerate(runner.run_anywhere(work.finish, tasks, files, part)):
                batch, tile, _ = tasks[number]
                place = crop.in_output(tile.clipped(crop.window))
                for side, bands in enumerate(block):
                    write(place, bands, batch.first_band + side * count)


def _solved(rims: Sequence[_Rim], width: int) -> list[_Rim]:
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
    tree = MaxTree.of(levels, np.concatenate(pairs, axis=1), np.concatenate(heights))
    alone = np.concatenate([rim.openings for rim in rims], axis=1)
    whole = np.array([tree.reconstruct(marker) for marker in alone])
    return [rim._replace(openings=whole[:, a:b]) for rim, a, b in zip(rims, starts, starts[1:])]
