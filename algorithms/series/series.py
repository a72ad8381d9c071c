"""Layers of several dates, read as one cube with NaN for clouds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..features.spectra import mixed_products
from ..options import MASK_CODINGS, choose
from ..raster import runner
from ..raster.aligned import Aligned
from ..raster.bands import UNCHANGED, Band, Scaling
from ..raster.date_masks import CLOUD_NAME, SAMPLE_SIDE, cloud_indicator, seems_inverted
from ..raster.handles import block_size
from ..raster.scene import RasterInput
from ..raster.source import Raster
from ..raster.stack import finest
from ..raster.window import Window
from . import cloud_masks
from .acquisitions import Acquisition, find_acquisitions
from .cloud_masks import ZERO_IS_CLEAR, ZERO_IS_CLOUD, CloudMask
from .dating import ASK, dated_bands, typed_dates

_BLOCK = 256


class Series:
    """Layers of several dates with their cloud masks, on the finest grid in the first one's CRS.

    Parameters
    ----------
    layers
        One raster for each date, or stacks whose bands have dates.
    masks
        One raster for each layer, or one band for each date. `mask_values` is their coding.
    dates
        A typed list that replaces the dates of the layers.
    start, end
        Dates outside this range are left out. Each may be empty.
    needs_dates
        Whether a layer with no date is refused.

    Attributes
    ----------
    acquisitions
        The dates that are used, in order of time if all are known.
    bands
        A description of each variable.
    """

    def __init__(
        self,
        layers: Sequence[RasterInput],
        masks: Sequence[RasterInput] = (),
        dates: str = "",
        start: str = "",
        end: str = "",
        mask_values: str = "automatic",
        needs_dates: bool = True,
        context: RunContext | None = None,
    ) -> None:
        context = context or RunContext()
        if not layers:
            raise CanopyError("Give at least one layer.")
        rasters, mask_rasters = [*map(Raster, layers)], [Raster(m, "classes") for m in masks]
        self.files = [path for raster in (*rasters, *mask_rasters) for path in raster.files]
        self.grid = finest(rasters).grid
        self._sample_cells = self.grid.window.sample_squares(SAMPLE_SIDE)
        self._layers = [Aligned(raster, self.grid) for raster in rasters]
        self.start, self.end = _one_date(start, is_last=False), _one_date(end, is_last=True)
        bands = dated_bands(rasters, dates, needs_dates or bool(self.start or self.end))
        found = find_acquisitions(rasters, bands, context)
        if len(found) == 1:
            raise CanopyError(
                f"At least two dates are needed, but the layers hold one: '{found[0].title}'. Add "
                f"layers, or give the bands of a stack their dates. {ASK}"
            )
        found_masks = self._find_masks(found, mask_rasters, bool(dates.strip()))
        order = self._in_range(found)
        self.acquisitions, self._masks = [found[n] for n in order], [found_masks[n] for n in order]
        readers = [*self._layers, *(mask.layer for mask in self._masks if mask)]
        for reader in readers:
            reader.memory_proportion = 0.2 / len(readers)
        self.bands: list[Band] = []
        self._scalings: dict[tuple[int, int], Scaling] = {}  # by date and variable
        self._find_common_units(context)
        if any(self._masks):
            self._decode_masks(choose(mask_values, MASK_CODINGS, "Mask values"), context)
        first, last = self.acquisitions[0].date, self.acquisitions[-1].date
        span = f", from {first} to {last}" if all(each.date for each in found) else ""
        sizes = counted(len(order), "date"), counted(len(self.bands), "band")
        context.info(f"The series has {sizes[0]} of {sizes[1]}{span}.")

    @property
    def days(self) -> np.ndarray:
        """The date of each acquisition, as days since 1970."""
        return np.array([each.date for each in self.acquisitions], "datetime64[D]").astype(np.int64)

    def read(self, window: Window, masked: bool = True) -> np.ndarray:
        """float32 (dates, variables, rows, columns), with NaN for cloud and nodata."""
        cube = np.empty((len(self.acquisitions), len(self.bands), *window.shape), np.float32)
        planes, first = cube.reshape(-1, *window.shape), 0
        bands = (band for each in self.acquisitions for band in each.bands.values())
        for layer, run in groupby(bands, lambda band: band.layer):
            numbers = [each.band.number for each in run]
            self._layers[layer].read_into(planes[first : first + len(numbers)], numbers, window)
            first += len(numbers)
        for place, (scale, offset) in self._scalings.items():
            cube[place] = cube[place] * np.float32(scale) + np.float32(offset)
        for mask, date in zip(self._masks, cube):
            if mask and masked:
                date *= np.where(mask.cloudy(window, self.grid), np.float32("nan"), np.float32(1))
        return cube

    def tiles(self, window: Window, more_bands: int) -> list[Window]:
        """Tiles in which the cube and `more_bands` floats per pixel fit in memory."""
        planes = (len(self.acquisitions) + 2) * len(self.bands)
        if len(self._layers) < len(self.acquisitions):  # a stack's stored values come at once
            planes *= 2
        # Half of the usual size, since the blocks of many open files need memory too.
        tiles = runner.tiles(window, 8 * (planes + more_bands))
        with self._layers[0].raster.dataset() as dataset:
            width, height = block_size(dataset)
            is_striped = width == dataset.RasterXSize
        is_warped = any(layer.is_resampled for layer in self._layers)
        is_warped |= any(mask.is_warped(self.grid) for mask in self._masks if mask)
        # Few blocks of so many files stay cached, so each block is finished before the next.
        rows = max(tiles[0].pixels // window.width // 16, 1) * 16
        if is_striped and not is_warped and rows * window.width <= 4 * tiles[0].pixels:
            return window.split(min(rows // _BLOCK * _BLOCK or rows, 2 * _BLOCK), window.width)
        side = max(height, _BLOCK)
        return sorted(tiles, key=lambda tile: (tile.top // side, tile.left // side))

    def _in_range(self, found: Sequence[Acquisition]) -> list[int]:
        start, end = self.start, self.end or "9999"
        order = [n for n, each in enumerate(found) if start <= each.date <= end]
        dates = sorted(each.date for each in found)
        if not order:
            raise CanopyError(
                f"No date lies in the range given. The layers run from {dates[0]} to {dates[-1]}."
            )
        return sorted(order, key=lambda n: found[n].date) if all(dates) else order

    def _find_masks(
        self, found: Sequence[Acquisition], rasters: Sequence[Raster], in_order: bool
    ) -> list[CloudMask | None]:
        """The mask of each date. If none is given, a date's own SCL or QA_PIXEL band is its mask."""
        masks = []
        for raster, entries in zip(rasters, dated_bands(rasters, "", False)):
            layer = Aligned(raster, self.grid, categorical=True)
            for band, _, _ in entries:
                title = f"{raster.name}: {band.label}" if band.label else raster.name
                masks.append(CloudMask(layer, band.number, title, "" if in_order else band.date))
        if masks:
            return cloud_masks.paired(masks, found, len(self._layers))
        own = (
            (CloudMask(self._layers[n], b.number, b.label) for n, b in each.quality)
            for each in found
        )
        return [
            next((m for m in ms if re.search(cloud_masks.QUALITY_BAND, m.title)), None)
            for ms in own
        ]

    def _decode_masks(self, coding: str, context: RunContext) -> None:
        masks = [mask for mask in self._masks if mask]
        if unmasked := [a.title for a, mask in zip(self.acquisitions, self._masks) if not mask]:
            context.warn(f"These dates have no mask, so their clouds stay: {comma_list(unmasked)}.")
        codings = dict.fromkeys(masks, coding)
        if coding == "automatic":
            cells = self._sample_cells
            values = {mask: np.hstack([mask.values(c).ravel() for c in cells]) for mask in masks}
            codings = {mask: cloud_masks.detected_coding(mask, values[mask]) for mask in masks}
        self._masks = [mask and mask._replace(coding=codings[mask]) for mask in self._masks]
        is_unknown = all(codings[m] == ZERO_IS_CLOUD and not m.layer.raster.legend for m in masks)
        if coding == "automatic" and is_unknown and self._masks_seem_inverted():
            if all(re.search(CLOUD_NAME, mask.title) for mask in masks):
                self._masks = [mask and mask._replace(coding=ZERO_IS_CLEAR) for mask in self._masks]
                outcome = "so 0 is taken as clear"
            else:
                outcome = "but 0 is taken as cloud"
            context.warn(
                f"The pixels that are not 0 in the masks look like cloud, {outcome}. If that is "
                "wrong, set 'Mask values' (MASK_VALUES)."
            )
        for used in dict.fromkeys(mask.coding for mask in self._masks if mask):
            context.info(f"Mask values: {used}.")

    def _masks_seem_inverted(self) -> bool:
        names = [band.label for band in self.bands]
        indicator = cloud_indicator(names, self._layers[0].raster.layer_name)
        if not indicator:
            return False
        cells, masks = self._sample_cells, [*filter(None, self._masks)]
        cloudy = [np.hstack([m.cloudy(cell, self.grid).ravel() for cell in cells]) for m in masks]
        values = self._sample()[[*map(bool, self._masks)], indicator[0]]
        return seems_inverted(values, np.array(cloudy), indicator[1])

    def _sample(self) -> np.ndarray:
        """A sample (dates, variables, pixels) that includes the clouds."""
        cubes = map(partial(self.read, masked=False), self._sample_cells)
        return np.concatenate([cube.reshape(*cube.shape[:2], -1) for cube in cubes], axis=2)

    def _find_common_units(self, context: RunContext) -> None:
        """Describe the variables. Dates with different calibrations are read as reflectance."""
        table = list(zip(*(each.bands.values() for each in self.acquisitions)))
        for variable, column in enumerate(table):
            band = replace(column[0].band, number=variable + 1, date="", product_nodata=None)
            calibrations = [each.band.calibration for each in column]
            for (layer, _), scaling in zip(column, calibrations):
                if scaling and np.isnan(scaling.offset):
                    raise mixed_products(self._layers[layer].raster.name)
            if len(set(calibrations)) > 1:
                for date, scaling in enumerate(calibrations):
                    if scaling and scaling != UNCHANGED:
                        self._scalings[date, variable] = scaling
                band = replace(band, calibration=UNCHANGED, applied=None)
            self.bands.append(band)
        if self._scalings:
            context.info(
                "The dates have different scales or offsets, so they are read as reflectance."
            )
        storages = {self._layers[n].raster.storage[band.number][1:4] for n, band in table[0]}
        if len(storages) > 1 or self._scalings:
            self._require_same_units()

    def _require_same_units(self) -> None:
        sizes = []
        for acquisition, values in zip(self.acquisitions, np.abs(self._sample())):
            if (values > 0).any():
                sizes.append((float(np.median(values[values > 0])), acquisition.title))
        if sizes and max(sizes)[0] > 50 * min(sizes)[0]:
            (low, dim), (high, bright) = min(sizes), max(sizes)
            raise CanopyError(
                f"The dates are in different units: a typical value is {low:.4g} in '{dim}', and "
                f"{high:.4g} in '{bright}'. Run 'Convert to reflectance' on each date first."
            )


def _one_date(text: str, is_last: bool) -> str:
    """Read one end of a date range. A year or a month stands for its first or its last day."""
    if match := re.fullmatch(r"\s*(\d{4}(-(0[1-9]|1[0-2]))?)\s*", text):
        return str((np.datetime64(match[1]) + is_last).astype("datetime64[D]") - is_last)
    what = "Last date" if is_last else "First date"
    dates = typed_dates(text, what)
    if len(dates) > 1:
        raise CanopyError(f"{what}: type one date, such as 2021-06-30.")
    return dates[0] if dates else ""
