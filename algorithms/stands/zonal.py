"""Statistics of features under shapes, in one pass over the image. Shapes may overlap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..features.gap_filling import GapFilling
from ..features.reader import FeatureReader
from ..kernels import kernel
from ..model.aggregation import ANGLE, MAJORITY, StandField, bands_of
from ..options import PERCENTILES
from ..raster import runner
from ..raster.window import Window
from ..samples.rasterise import Runs
from .percentiles import percentiles

_COUNT, _SUM, _SQUARES, _MINIMUM, _MAXIMUM = range(5)
# How many of those totals a statistic needs.
_TOTALS = {"mean": 2, ANGLE: 2, MAJORITY: 2, "standard deviation": 3, "minimum": 5, "maximum": 5}


class Summary(NamedTuple):
    """`values` is (fields, shapes). `pixels` counts those with a value in every input band.

    `estimated` lists the shapes that have no clear pixel on some date of a series.
    """

    values: np.ndarray
    pixels: np.ndarray
    estimated: Sequence[int] = ()


def summarise(
    reader: FeatureReader,
    fields: Sequence[StandField],
    inputs: Sequence[str],
    runs: Runs,
    shapes: int,
    context: RunContext,
) -> Summary:
    """Compute each field under each shape.

    `runs` must be sorted by start. Each band leaves out only its own nodata. In a series, a field
    of one date uses the estimates for cloudy pixels only if the shape has no clear pixel then.
    """
    summary = _summarise(reader, fields, inputs, runs, shapes, context)
    filling = reader.scene.gap_filling
    if not isinstance(filling, GapFilling):
        return summary
    dates = {band: {date} for band, date in zip(filling.bands, filling.dates)}
    for step in reader.steps:
        step_dates = {date for name in step.inputs for date in dates.get(name, ())}
        dates.update(dict.fromkeys(step.names, step_dates))
    rows = [row for row, field in enumerate(fields) if len(dates.get(field.bands[0], ())) == 1]
    if not rows:
        return summary
    clear_reader = FeatureReader(reader.scene.with_gap_filling(None), reader.steps)
    dated = [fields[row] for row in rows]
    clear = _summarise(clear_reader, dated, inputs[:1], runs, shapes, context.part(1, 1)).values
    estimated = np.isnan(clear) & ~np.isnan(summary.values[rows])
    summary.values[rows] = np.where(estimated, summary.values[rows], clear)
    return summary._replace(estimated=np.flatnonzero(estimated.any(axis=0)).tolist())


def _summarise(
    reader: FeatureReader,
    fields: Sequence[StandField],
    inputs: Sequence[str],
    runs: Runs,
    shapes: int,
    context: RunContext,
) -> Summary:
    names, width = bands_of(fields), reader.scene.grid.width
    read = list(dict.fromkeys([*names, *inputs]))
    checked = np.array([read.index(name) for name in inputs])
    depth = max(_TOTALS.get(field.statistic, 2) for field in fields)
    ranked = [row for row, field in enumerate(fields) if field.statistic in PERCENTILES]
    side, middle = _cell_side(reader, len(read)), 0.3 if ranked else 1
    cells = runs.box(width).cells(side) if runs.owner.size else []

    def total(cell: Window) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        part = runs.in_window(cell, width)
        if not part.owner.size:
            return None
        rows, left = np.divmod(part.start, cell.width)
        right = left + part.stop - part.start
        box = part.box(cell.width)
        block = reader.read(read, box.shifted(cell.top, cell.left))
        owners, owner = np.unique(part.owner, return_inverse=True)
        spans = np.column_stack([owner, rows - box.top, left - box.left, right - box.left])
        totals, complete = _empty(owners.size, len(names), depth), np.zeros(owners.size, np.int64)
        _add_runs(np.ascontiguousarray(block), checked, spans, totals, complete)
        return owners, totals, complete

    totals, pixels = _empty(shapes, len(names), depth), np.zeros(shapes, np.int64)
    for part in filter(None, runner.run(total, cells, context.part(0, middle))):
        _merge(part[0], part[1], totals)
        pixels[part[0]] += part[2]
    with np.errstate(invalid="ignore", divide="ignore"):
        values = np.array(
            [_statistic(f, [totals[:, names.index(b)].T for b in f.bands]) for f in fields]
        )
    if ranked and cells:
        chosen = [fields[row] for row in ranked]
        values[ranked] = percentiles(reader, chosen, runs, shapes, side, context.part(middle, 1))
    return Summary(values, pixels)


def _cell_side(reader: FeatureReader, bands: int) -> int:
    """Fixed by the recipe, so that sums are added in the same order on any machine."""
    bands += sum(len(step.names) for step in reader.steps)
    return 512 if bands <= 48 else 256 if bands <= 200 else 128 if bands <= 800 else 64


def _empty(shapes: int, bands: int, depth: int) -> np.ndarray:
    return np.tile([0, 0, 0, np.inf, -np.inf][:depth], (shapes, bands, 1)).astype(float, copy=False)


def _statistic(field: StandField, totals: Sequence[np.ndarray]) -> np.ndarray:
    first, statistic = totals[0], field.statistic
    if statistic in PERCENTILES:  # they are measured in a pass of their own
        return np.full(first.shape[1], np.nan)
    if statistic == MAJORITY:
        counts = np.array([each[_SUM] for each in totals])
        # On another image, codes that the model does not know may be the most frequent.
        is_known = counts.max(axis=0) >= np.maximum(first[_COUNT] - counts.sum(axis=0), 1)
        return np.where(is_known, np.take(field.codes, counts.argmax(axis=0)), np.nan)
    mean = first[_SUM] / first[_COUNT]
    if statistic == ANGLE:
        cosine = totals[1][_SUM] / totals[1][_COUNT]
        # Level ground, and slopes that cancel, have no aspect.
        degrees = np.degrees(np.arctan2(mean, cosine)).round(4) % 360
        return np.where(np.hypot(mean, cosine) > 1e-6, degrees, np.nan)
    if statistic == "standard deviation":
        return np.sqrt(np.maximum(first[_SQUARES] / first[_COUNT] - mean**2, 0))
    if statistic == "mean":
        return mean
    extreme = first[_MINIMUM if statistic == "minimum" else _MAXIMUM]
    return np.where(first[_COUNT] > 0, extreme, np.nan)


@kernel
def _add_runs(
    block: np.ndarray,
    checked: np.ndarray,
    spans: np.ndarray,
    totals: np.ndarray,
    complete: np.ndarray,
) -> None:
    """`spans` holds (owner, row, left, right)."""
    depth = totals.shape[2]
    for band in range(totals.shape[1]):
        for run in range(len(spans)):
            owner, row = spans[run, 0], spans[run, 1]
            count, total, squares, lowest, highest = 0, 0.0, 0.0, np.inf, -np.inf
            for column in range(spans[run, 2], spans[run, 3]):
                value = np.float64(block[band, row, column])
                if np.isfinite(value):
                    count, total, squares = count + 1, total + value, squares + value * value
                    lowest, highest = min(lowest, value), max(highest, value)
            totals[owner, band, _COUNT] += count
            totals[owner, band, _SUM] += total
            if depth > _SQUARES:
                totals[owner, band, _SQUARES] += squares
            if depth > _MINIMUM:
                totals[owner, band, _MINIMUM] = min(totals[owner, band, _MINIMUM], lowest)
                totals[owner, band, _MAXIMUM] = max(totals[owner, band, _MAXIMUM], highest)
    for run in range(len(spans)):
        for column in range(spans[run, 2], spans[run, 3]):
            valid = True
            for band in checked:
                valid &= not np.isnan(block[band, spans[run, 1], column])
            complete[spans[run, 0]] += valid


@kernel
def _merge(owners: np.ndarray, part: np.ndarray, totals: np.ndarray) -> None:
    for index, owner in enumerate(owners):
        for band in range(totals.shape[1]):
            for which in range(totals.shape[2]):
                old, new = totals[owner, band, which], part[index, band, which]
                extreme = min(old, new) if which == _MINIMUM else max(old, new)
                totals[owner, band, which] = old + new if which < _MINIMUM else extreme
