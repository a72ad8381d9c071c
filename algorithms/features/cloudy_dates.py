"""Finds the dates among a scene's bands, and fits the gap filling for their clouds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ..context import RunContext
from ..errors import comma_list, counted
from ..raster import runner
from ..raster.band_series import series_bands, undated_name
from ..raster.sampling import evenly_ordered, sample_pixels
from ..raster.scene import DEM, Scene
from ..raster.window import Window
from .gap_filling import GapFilling


def dates_of_bands(scene: Scene, names: Collection[str]) -> dict[str, str]:
    """The date of each of these bands that belongs to a series. It is empty without a series.

    A series is two or more dates that share a variable. A layer with no date counts as one if
    another layer has exactly the same bands, and then its name stands for its date.
    """
    name_of = {(entry.layer, entry.band.number): name for name, entry in scene.bands.items()}
    wanted = set(scene.continuous_bands([*names]))
    found: dict[tuple[str, str], dict[str, str]] = {}
    for layer in (layer for layer in scene.layers if layer != DEM):
        raster = scene.layers[layer].raster
        entries = series_bands([band for band in raster.bands if not band.categories])
        is_stack = len({entry.period for entry in entries}) > 1
        for entry in entries:
            key = entry.key
            if not is_stack and not undated_name(entry.band.label):
                # With no band names, only the layer's name or its data type tells what it holds.
                stem = re.sub(r"[\W\d_]+$", "", undated_name(raster.layer_name).casefold())
                dtype = raster.storage[entry.band.number].dtype
                if key:
                    key = f"{key} of {len(entries)} {dtype}"
                else:
                    is_dated = entry.period or stem != raster.layer_name.casefold()
                    key = stem if is_dated else layer
            name = name_of.get((layer, entry.band.number), "")
            if name in wanted and (entry.period or not is_stack):
                found.setdefault((layer, entry.period), {})[name] = key
    band_sets = Counter(frozenset(keys.values()) for keys in found.values())
    periods: dict[str, set[str]] = {}
    for (_, period), keys in found.items():
        for key in keys.values() if period else ():
            periods.setdefault(key, set()).add(period)
    dates = {}
    for (layer, period), keys in found.items():
        recurs = any(len(periods.get(key, ())) > 1 for key in keys.values())
        if recurs or band_sets[frozenset(keys.values())] > 1:
            dates.update(dict.fromkeys(keys, period or scene.layers[layer].raster.name))
    return {name: dates[name] for name in scene.bands if name in dates}


def fit_gap_filling(
    scene: Scene, names: Collection[str], context: RunContext
) -> tuple[GapFilling | None, list[str]]:
    """The filling for the series among these bands, and the bands that have no clear pixel."""
    dates = dates_of_bands(scene, names)
    if not dates:
        return None, []
    bands = list(dates)
    values = sample_pixels(scene, bands, scene.grid.window, context)
    for row, band in enumerate(bands):
        if values.size and np.isnan(values[row]).all():
            values = np.hstack([values, _first_clear_pixels(scene, bands, band, context)])
    is_clear = ~np.isnan(values).all(axis=1)
    if not is_clear.any():
        return None, []
    empty = [band for band, clear in zip(bands, is_clear) if not clear]
    bands = [band for band in bands if band not in empty]
    if empty:
        used = {dates[band] for band in bands}
        left_out = dict.fromkeys(band if dates[band] in used else dates[band] for band in empty)
        context.warn(f"These have no clear pixel, and are left out: {comma_list(left_out)}.")
    filling = GapFilling.fit(bands, values[is_clear], [dates[band] for band in bands])
    if cloudy := np.isnan(values[is_clear]).mean():
        context.info(
            f"The series has {counted(len(set(filling.dates)), 'date')}, and about {cloudy:.0%} of "
            "its values are cloud or nodata. They are estimated from each pixel's clear dates."
        )
    return filling, empty


def _first_clear_pixels(
    scene: Scene, bands: Sequence[str], band: str, context: RunContext
) -> np.ndarray:
    """Some pixels (bands, pixels) that are clear in `band`, from a search of the whole image."""

    def clear_in(cell: Window) -> np.ndarray:
        return np.flatnonzero(~np.isnan(scene.read([band], cell)))

    cells = evenly_ordered(scene.grid.window.split(256, 256))
    for cell, clear in zip(cells, runner.run(clear_in, cells, context.part(0, 0))):
        if clear.size:
            values = scene.read(bands, cell).reshape(len(bands), -1)
            return values[:, clear[:: clear.size // 64 | 1]]
    return np.empty((len(bands), 0), np.float32)
