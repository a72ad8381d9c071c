"""A mask with one band for each date of a stack, and a check for an inverted mask."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..context import current_context
from .aligned import Aligned
from .band_series import series_bands
from .source import Raster
from .window import Window

SAMPLE_SIDE = 32
CLOUD_NAME = r"(?i)cloud|cld|clm"
_INDEX = r"(?i)ndvi|(?<![a-z])(evi2?|savi|lai|ndre)(?![a-z])"


class DateMasks:
    """Hides each date of `image` where its own band of `mask` is 0 or nodata.

    `numbers` gives the mask's band for each band of the image. It is empty if the image is not a
    stack of dates, or if the mask does not have one band for each date.
    """

    def __init__(self, image: Raster, mask: Aligned) -> None:
        self._mask, self._zero_is_clear, self.numbers = mask, False, {}
        entries = series_bands(image.bands) if len(mask.bands) > 1 else []
        uses: Counter[tuple[str, str]] = Counter()
        dates: dict[tuple[str, int], list[int]] = {}
        for entry in entries:
            uses[entry.period, entry.key] += 1
            dates.setdefault((entry.period, uses[entry.period, entry.key]), []).append(
                entry.band.number
            )
        if len({entry.period for entry in entries}) < 2 or len(dates) != len(mask.bands):
            return
        bands = list(mask.bands)
        if sorted(band.date for band in bands) == sorted(period for period, _ in dates):
            dates, bands = dict(sorted(dates.items())), sorted(bands, key=lambda band: band.date)
        self.numbers = {n: band.number for own, band in zip(dates.values(), bands) for n in own}
        mask.memory_proportion = 0.05
        first = next(iter(dates.values()))
        names = [entry.variable for entry in entries if entry.band.number in first]
        indicator = cloud_indicator(names, image.layer_name)
        is_regular = len({len(own) for own in dates.values()}) == 1
        may_mark_clouds = re.search(CLOUD_NAME, mask.raster.name) and not mask.raster.legend
        if indicator and is_regular and may_mark_clouds:
            numbers = [own[indicator[0]] for own in dates.values()]
            cells = image.grid.window.sample_squares(SAMPLE_SIDE)
            values = np.hstack([image.read(numbers, c).reshape(len(numbers), -1) for c in cells])
            hidden = np.hstack([self.hidden(numbers, c).reshape(len(numbers), -1) for c in cells])
            self._zero_is_clear = seems_inverted(values, hidden, indicator[1])
        if self._zero_is_clear:
            current_context().warn(
                f"The pixels that are not 0 in '{mask.raster.name}' look like cloud, so 0 is taken "
                "as clear."
            )

    def hidden(self, numbers: Sequence[int], window: Window) -> np.ndarray:
        """Where each of these bands of the image is masked: (bands, rows, columns)."""
        wanted, rows = np.unique([self.numbers[number] for number in numbers], return_inverse=True)
        is_set = np.abs(self._mask.read(wanted.tolist(), window)) > 0
        return (is_set if self._zero_is_clear else ~is_set)[rows]


def cloud_indicator(names: Sequence[str], layer_name: str) -> tuple[int, bool] | None:
    """The position of a variable in which clouds show, and whether it is a vegetation index."""
    for position, name in enumerate(names):
        if re.search(_INDEX, name or layer_name):
            return position, True
    return (0, False) if len(names) >= 3 else None


def seems_inverted(values: np.ndarray, cloudy: np.ndarray, is_index: bool) -> bool:
    """Whether the unmasked values (dates, pixels) look more like cloud than the masked ones.

    Clouds lower a vegetation index, and brighten the visible bands.
    """
    hidden, kept = (np.where(own, values, np.nan) for own in (cloudy, ~cloudy))
    both = ~np.isnan(hidden).all(axis=0) & ~np.isnan(kept).all(axis=0)
    if np.count_nonzero(both) < 30:
        return False
    hidden, kept = (np.nanmean(own[:, both], axis=0) for own in (hidden, kept))
    if is_index:
        is_cloud = (kept < 0.7 * hidden) & (hidden < 5 * np.abs(kept).max() + 1)
    else:
        is_cloud = (kept > 1.5 * hidden) & (hidden > 0)
    return bool(np.mean(is_cloud) > 0.6)
