"""Percentiles of features under shapes, which need all of a shape's values at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..features.reader import FeatureReader
from ..model.aggregation import StandField, bands_of
from ..options import PERCENTILES
from ..raster import runner
from ..raster.window import Window
from ..samples.rasterise import Runs, pick_pixels

# A batch of shapes holds about so many pixels and values. A larger shape is sampled evenly.
_PIXELS, _VALUES = 1_000_000, 16_000_000


def percentiles(
    reader: FeatureReader,
    fields: Sequence[StandField],
    runs: Runs,
    shapes: int,
    side: int,
    context: RunContext,
) -> np.ndarray:
    """The values (fields, shapes), interpolated linearly. Pixels are read in cells of `side`."""
    names, width = bands_of(fields), reader.scene.grid.width
    result, limit = np.full((len(fields), shapes), np.nan), min(_PIXELS, _VALUES // len(names))
    sizes = np.bincount(runs.owner, runs.stop - runs.start, shapes).astype(np.int64)
    # Neighbours share a batch, so that few cells are read twice.
    owners, first = np.unique(runs.owner, return_index=True)
    row, column = np.divmod(runs.start[first], width)
    owners = owners[np.lexsort((column, row // side))]
    rank = np.zeros(shapes, np.int64)
    rank[owners] = np.arange(owners.size)
    runs = runs.where(np.argsort(rank[runs.owner], kind="stable"))
    ranks, quotas = rank[runs.owner], np.minimum(sizes[owners], limit)
    starts = np.unique((np.cumsum(quotas) - quotas) // limit, return_index=True)[1]
    batches = [slice(*ends) for ends in zip(starts, [*starts[1:], owners.size])]

    def measure(batch: slice) -> np.ndarray:
        batch_runs = runs.where(np.arange(*np.searchsorted(ranks, [batch.start, batch.stop])))
        pixels = pick_pixels(batch_runs, sizes[owners[batch]], quotas[batch])[1]
        values = _read(reader, names, pixels, side, context)
        return _interpolated(values, quotas[batch], fields, names)

    for index, found in enumerate(runner.run(measure, batches, context)):
        result[:, owners[batches[index]]] = found
    return result


def _read(
    reader: FeatureReader, names: Sequence[str], pixels: np.ndarray, side: int, context: RunContext
) -> np.ndarray:
    rows, columns = np.divmod(pixels, reader.scene.grid.width)
    cells = rows // side * reader.scene.grid.width + columns // side
    order = np.argsort(cells, kind="stable")
    values = np.empty((len(names), pixels.size), np.float32)
    for at in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1):
        context.check()
        box = Window.around(rows[at], columns[at])
        values[:, at] = reader.read(names, box)[:, rows[at] - box.top, columns[at] - box.left]
    values[np.isinf(values)] = np.nan
    return values


def _interpolated(
    values: np.ndarray, sizes: np.ndarray, fields: Sequence[StandField], names: list[str]
) -> np.ndarray:
    starts = np.cumsum(sizes) - sizes
    for start, size in zip(starts.tolist(), sizes.tolist()):
        values[:, start : start + size].sort(axis=1)  # NaN comes last
    last = [np.maximum(np.add.reduceat(~np.isnan(band), starts) - 1, 0) for band in values]
    found = []
    for field in fields:
        band = names.index(field.bands[0])
        position = last[band] * PERCENTILES[field.statistic] / 100
        below, above = (
            values[band, starts + rounded(position).astype(np.int64)].astype(float)
            for rounded in (np.floor, np.ceil)
        )
        found.append(below + (above - below) * (position % 1))
    return np.array(found)
