"""From a series of dates to a composite, or to a regular series and its seasons."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, counted
from ..mapping.writing import write_tiles
from ..raster.window import Window
from ..raster.writer import Layout
from ..samples.region import Region
from ..series.composite import Compositor
from ..series.interpolation import RegularSeries
from ..series.seasons import Seasons
from ..series.series import Series
from ..staging import staged


def write_composite(
    series: Series,
    output: str | None,
    count: str | None = None,
    method: str = "median",
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """Write one image from each pixel's clear dates, and the `count` of those dates."""
    context, region = context or RunContext(), region or Region()
    compositor = Compositor(series, method)
    with staged([output, count], [*series.files, *region.files]) as paths:
        crop = region.on(series.grid, context)
        outputs = list(zip(paths, (Layout(compositor.bands), Layout.named(["clear dates"]))))
        tiles = series.tiles(crop.window, 4 * len(series.bands) + 2 * len(series.acquisitions))
        pixels = np.zeros(2, np.int64)
        for _, (_, counts) in write_tiles(
            lambda tile: compositor.compute(series.read(tile)), tiles, outputs, crop, context
        ):
            pixels += np.sum(counts == 0), np.sum(counts >= 0)
        _warn_of_gaps(pixels, context)


def write_time_series(
    series: Series,
    output: str | None,
    seasons: str | None = None,
    step: int | None = None,
    season_start: str = "automatic",
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """Write the series every `step` days without gaps, and the statistics of its `seasons`."""
    context, region = context or RunContext(), region or Region()
    regular = RegularSeries(series, step)
    parts: list[RegularSeries | Seasons] = [regular] if output else []
    working_bands = 2 * len(regular.bands) if output else 0
    if output:
        context.info(
            f"The result has {counted(regular.days.size, 'date')}, {regular.step} days apart."
        )
    if seasons:
        parts.append(statistics := Seasons(series, season_start, context))
        working_bands += statistics.working_bands
    if not parts:
        raise CanopyError("Give a file for the regular series or for the seasonal statistics.")

    def compute(tile: Window) -> list[np.ndarray]:
        cube = series.read(tile)
        is_empty = np.isnan(np.fmax.reduce(cube[:, :1])).astype(np.float32)
        return [*(part.compute(cube) for part in parts), is_empty]

    with staged([output, seasons], [*series.files, *region.files]) as paths:
        crop = region.on(series.grid, context)
        layouts = [*(Layout(part.bands) for part in parts), Layout.named(["empty"])]
        outputs = list(zip([*filter(None, paths), None], layouts))
        tiles, pixels = series.tiles(crop.window, working_bands), np.zeros(2, np.int64)
        for _, blocks in write_tiles(compute, tiles, outputs, crop, context):
            pixels += np.sum(blocks[-1] == 1), np.sum(blocks[-1] >= 0)
        _warn_of_gaps(pixels, context)


def _warn_of_gaps(pixels: np.ndarray, context: RunContext) -> None:
    empty, total = pixels.tolist()
    if empty == total:
        raise CanopyError("No pixel has a clear date. Check the masks and the range of dates.")
    if empty:
        context.warn(f"{counted(empty, 'pixel')} ({empty / total:.1%}) had no clear date.")
