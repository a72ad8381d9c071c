"""Writes a product's bands as one stack of reflectance."""

from __future__ import annotations

import math
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..raster import runner
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Crop
from .bands import BLOCK_SIDE, describe, looked_up, open_file, reflectance_table
from .clouds import Cloudiness, CloudRemoval
from .product import Product, ProductFile
from .resampling import Layer

_BYTES_PER_PIXEL = 24


class _Removed(NamedTuple):
    """A tile's nodata as packed bits, and its counts of cloudy pixels and of all that were imaged."""

    bits: np.ndarray
    cloudy: int
    imaged: int


def write_stack(
    product: Product,
    files: dict[str, ProductFile],
    clouds: CloudRemoval | None,
    crop: Crop,
    metres: float,
    path: str,
    context: RunContext,
) -> float | None:
    """Write the bands, and return the proportion that was removed as cloud, if that is known.

    The bands are read one after another, so that each file is decoded once and from its start, as
    a compressed archive needs. The mask is found first, and kept at one bit for each pixel.
    """
    layout = Layout([describe(product, number, code) for number, code in enumerate(files, 1)])
    require_room([(path, layout)], crop.output_grid)
    tiles = _tiles(crop.window, metres / min(10, metres), context)
    with ExitStack() as opened:
        cloudiness = clouds.reader(product, crop, metres, opened, context) if clouds else None
        found = runner.run(lambda t: _removed(t, cloudiness, crop), tiles, context.part(0, 0.1))
        removed = dict(zip(tiles, list(found)))
    has_values = False
    with raster_writer(path, crop.output_grid, layout, tiles[0], context) as write:
        for index, (code, file) in enumerate(files.items()):
            part = context.part(0.1, 1).part(index / len(files), (index + 1) / len(files))
            with closing(open_file(file)) as raster:
                layer = looked_up(raster, reflectance_table(product, code), crop)
                read = partial(_clear_values, layer, crop, removed)
                for values, tile in zip(runner.run(read, tiles, part), tiles):
                    write(crop.in_output(tile), values[None], index)
                    has_values = has_values or not np.isnan(values).all()
    cloudy = sum(each.cloudy for each in removed.values())
    imaged = sum(each.imaged for each in removed.values())
    if not (has_values or cloudy):
        raise CanopyError("The product has only fill here. Check the extent and the study area.")
    return cloudy / imaged if cloudiness else None


def _tiles(window: Window, reduction: float, context: RunContext) -> list[Window]:
    """Square tiles that fit in memory, even if each pixel averages `reduction`² source pixels."""
    allowed = context.memory_bytes // 2 // (context.resources.threads + 2) // _BYTES_PER_PIXEL
    side = min(math.sqrt(allowed) / reduction, 2 * context.resources.tile_size, BLOCK_SIDE)
    side = 2 ** int(math.log2(max(side, 16)))
    return window.split(side, side)


def _clear_values(
    layer: Layer, crop: Crop, removed: dict[Window, _Removed], tile: Window
) -> np.ndarray:
    bits, cloudy, imaged = removed[tile]
    if cloudy == imaged:
        return np.full(tile.shape, np.nan, np.float32)
    values = layer.on(crop.grid, tile)
    if imaged - cloudy < tile.pixels:
        hidden = np.unpackbits(bits, count=tile.pixels).view(bool)
        np.copyto(values, np.nan, where=hidden.reshape(tile.shape))
    return values


def _removed(tile: Window, cloudiness: Cloudiness | None, crop: Crop) -> _Removed:
    outside = crop.outside(tile)
    empty = np.zeros(tile.shape, bool) if outside is None else outside
    cloudy = np.zeros(tile.shape, bool)
    if cloudiness and not empty.all():
        values = cloudiness(tile)
        empty = empty | np.isnan(values)
        cloudy = (values > 0) & ~empty
    imaged = tile.pixels - int(np.count_nonzero(empty))
    return _Removed(np.packbits(empty | cloudy), int(np.count_nonzero(cloudy)), imaged)
