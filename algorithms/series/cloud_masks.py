"""Pairs cloud masks with the dates of a series, and works out what their values mean."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..errors import CanopyError, comma_list, counted
from ..features.masks import cloud_lookup, quality_band_type
from ..raster.aligned import Aligned
from ..raster.grid import Grid
from ..raster.source import Raster
from ..raster.window import Window
from .acquisitions import Acquisition

ZERO_IS_CLOUD, ZERO_IS_CLEAR = "0 is cloud", "0 is clear"
QUALITY_BAND = r"(?i)(?<![a-z])(scl|qa_?pixel|pixel_?qa)(?![a-z])"
_OVERVIEW_SIDE = 512


class CloudMask(NamedTuple):
    """One band of a layer. `coding` is one of `options.MASK_CODINGS`, other than automatic."""

    layer: Aligned
    number: int
    title: str
    date: str = ""
    coding: str = ZERO_IS_CLOUD

    def values(self, window: Window) -> np.ndarray:
        return self.layer.read([self.number], window)[0]

    def is_warped(self, grid: Grid) -> bool:
        """Whether its pixels must be found by warping, and not just by their rows and columns."""
        own = self.layer.raster.grid
        is_upright = not any(each.transform[n] for each in (own, grid) for n in (2, 4))
        is_coarser = own.map_pixel_area > grid.map_pixel_area
        is_simple = is_upright and is_coarser and own.crs == grid.crs and not own.full_turn
        return self.layer.is_resampled and not is_simple

    def cloudy(self, window: Window, grid: Grid) -> np.ndarray:
        if not self.layer.is_resampled or self.is_warped(grid):
            return self._decoded(self.values(window))
        # A coarser mask, such as an SCL band of 20 m, is decoded before it is enlarged.
        raster = self.layer.raster
        rows, columns = np.arange(window.top, window.bottom), np.arange(window.left, window.right)
        rows = raster.grid.to_pixels(*grid.to_world(rows + 0.5, rows * 0))[0]
        columns = raster.grid.to_pixels(*grid.to_world(columns * 0, columns + 0.5))[1]
        rows, columns = (np.floor(each).astype(int) for each in (rows, columns))
        needed = Window.around(rows, columns)
        cloudy = self._decoded(raster.read([self.number], needed)[0])
        return cloudy.take(columns - needed.left, axis=1).take(rows - needed.top, axis=0)

    def _decoded(self, values: np.ndarray) -> np.ndarray:
        if self.coding == ZERO_IS_CLOUD:
            return ~(np.abs(values) > 0)
        if self.coding == ZERO_IS_CLEAR:
            return np.abs(values) > 0
        codes = np.nan_to_num(values).astype(np.intp)
        return (cloud_lookup(self.coding, False).take(codes, mode="clip") < 1) | np.isnan(values)


def paired(
    masks: Sequence[CloudMask], acquisitions: Sequence[Acquisition], layers: int
) -> list[CloudMask | None]:
    """The mask of each acquisition: by date if the masks have dates, or else in order."""
    dates, mask_dates = [each.date for each in acquisitions], [mask.date for mask in masks]
    are_dated = all(dates) and all(mask_dates) and not set(dates).isdisjoint(mask_dates)
    if are_dated and (len(set(mask_dates)) > 1 or len(masks) == 1):
        queues = {date: [mask for mask in masks if mask.date == date] for date in dates}
        # A date that repeats takes its masks in order, and the last of them serves the rest.
        found = (queues[date] for date in dates)
        return [queue.pop(0) if len(queue) > 1 else next(iter(queue), None) for queue in found]
    if len(masks) == len(acquisitions):
        return list(masks)
    if len(masks) in (1, layers):
        return [masks[each.layer % len(masks)] for each in acquisitions]
    raise CanopyError(
        f"The masks have {counted(len(masks), 'band')} for {counted(len(acquisitions), 'date')}. "
        "Give one mask for each layer, or one band for each date, in the same order."
    )


def detected_coding(mask: CloudMask, values: np.ndarray) -> str:
    """Detect the mask's coding from its name and a sample of its `values`."""
    values, raster = np.unique(values[~np.isnan(values)]), mask.layer.raster
    named = re.search(QUALITY_BAND, mask.title)
    # A mask of 0 and 1 may be named after the quality band that it was made from. But at the edge
    # of a swath, a sample of a real quality band may hold only its fill, which is 0 or 1 too.
    if named and not raster.legend and ((values > 1).any() or _has_codes(raster, mask.number)):
        return "SCL" if named[0].lower() == "scl" else "QA_PIXEL"
    if set(values.tolist()) <= {0, 1} or set(values.tolist()) <= {0, 255}:
        return ZERO_IS_CLOUD
    if values[-1] > 4 and values[0] >= 0 and not (values % 1).any():
        with suppress(CanopyError):
            return quality_band_type(mask.title, values)
    raise CanopyError(
        f"The mask '{mask.title}' has the values {comma_list((f'{v:g}' for v in values), 6)}, so it "
        "is not clear which are cloud. Choose 'Mask values' (MASK_VALUES), or make a mask with 0 "
        "for cloud and 1 for clear ground."
    )


def _has_codes(raster: Raster, number: int) -> bool:
    """Whether an overview of the whole band holds a value above 1."""
    overview = raster.thinned(max(raster.grid.window.shape) // _OVERVIEW_SIDE + 1)
    return bool((overview.read([number], overview.grid.window) > 1).any())
