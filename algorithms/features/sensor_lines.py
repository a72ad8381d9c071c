"""Mends dead rows and columns, and lessens stripes, in images still in sensor geometry."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..raster.window import Window
from .reader import trimmed
from .spectra import SpectralStep

WIDEST_DEAD_RUN = 3
_NEIGHBOUR_COLUMNS = 3


class LineStatistics:
    """Each band's statistics along every row (axis 0) or column (axis 1)."""

    def __init__(self, bands: int, lines: int, axis: int) -> None:
        self._axis = axis
        self.count, self.total, self.squares = np.zeros((3, bands, lines))
        self.lowest, self.highest = np.full((2, bands, lines), np.nan)

    @staticmethod
    def of_block(block: np.ndarray, axis: int, with_moments: bool) -> list[np.ndarray]:
        along = 2 - axis
        found = [np.fmin.reduce(block, along), np.fmax.reduce(block, along)]
        if with_moments:
            valid = ~np.isnan(block)
            values = np.where(valid, block, 0).astype(np.float64)
            found += [valid.sum(along), values.sum(along), (values * values).sum(along)]
        return found

    def add(self, window: Window, found: Sequence[np.ndarray]) -> None:
        span = slice(window[self._axis], window[self._axis + 2])
        self.lowest[:, span] = np.fmin(self.lowest[:, span], found[0])
        self.highest[:, span] = np.fmax(self.highest[:, span], found[1])
        for sums, part in zip((self.count, self.total, self.squares), found[2:]):
            sums[:, span] += part

    @property
    def varied(self) -> np.ndarray:
        return self.highest > self.lowest

    def dead_lines(self, bands: np.ndarray) -> np.ndarray:
        """Rows of (band, line, good line before, good line after), among the chosen `bands`.

        A dead line has one value or none, in a narrow run beside lines that vary.
        """
        found = []
        lowest, highest = self.lowest[bands], self.highest[bands]
        for band, varied in enumerate(highest > lowest):
            good = np.flatnonzero(varied)
            for line in np.flatnonzero(~varied) if good.size else ():
                place = int(np.searchsorted(good, line))
                before, after = good[max(place - 1, 0)], good[min(place, good.size - 1)]
                inside = before < line < after
                width = (
                    after - before - 1
                    if inside
                    else (before if place == 0 else varied.size - 1 - after)
                )
                value = lowest[band, line]
                low, high = lowest[band, [before, after]], highest[band, [before, after]]
                # An empty line at the edge is the image's border; a value that the neighbours
                # also reach, other than 0, may be real, as in a calm sea or a saturated cloud.
                odd = (
                    inside
                    if np.isnan(value)
                    else value == 0 or ((value < low) | (value > high)).all()
                )
                if width <= WIDEST_DEAD_RUN and odd:
                    found.append((band, line, before, after))
        return np.array(found, np.int64).reshape(-1, 4)

    def evening(self) -> tuple[np.ndarray, np.ndarray]:
        """Gains and offsets that give each line the median mean and spread of the lines around it."""
        count = np.maximum(self.count, 1)
        means = self.total / count
        spreads = np.sqrt(np.maximum(self.squares / count - means**2, 0))
        gains, offsets = np.ones_like(means), np.zeros_like(means)
        for band, usable in enumerate(self.varied & (spreads > 0)):
            if usable.any():
                mean, spread = means[band, usable], spreads[band, usable]
                gains[band, usable] = _running_median(spread) / spread
                offsets[band, usable] = _running_median(mean) - gains[band, usable] * mean
        return gains, offsets


def _running_median(values: np.ndarray) -> np.ndarray:
    padded = np.pad(values, _NEIGHBOUR_COLUMNS, "reflect")
    return np.median(
        np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOUR_COLUMNS + 1), 1
    )


@dataclass(frozen=True, eq=False)
class RepairLines(SpectralStep, saved=False):
    """A dead line takes the mean of the good lines on either side. It belongs to one image."""

    kind = "mended"
    dead_rows: np.ndarray
    dead_columns: np.ndarray

    @property
    def margin(self) -> int:
        return WIDEST_DEAD_RUN

    def compute_at(self, block: np.ndarray, window: Window) -> np.ndarray:
        block, around = block.copy(), window.grown(self.margin)
        _mend(block.swapaxes(1, 2), self.dead_columns - [0, *[around.left] * 3])
        _mend(block, self.dead_rows - [0, *[around.top] * 3])
        return trimmed(block, self.margin)


def _mend(block: np.ndarray, dead: Iterable[np.ndarray]) -> None:
    for band, *lines in dead:
        if min(lines) >= 0 and max(lines) < block.shape[1]:
            line, before, after = lines
            block[band, line] = (block[band, before] + block[band, after]) / 2


@dataclass(frozen=True, eq=False)
class Destripe(SpectralStep, saved=False):
    """A gain and an offset for each band and column. It belongs to one image."""

    kind = "destriped"
    gains: np.ndarray
    offsets: np.ndarray

    def compute_at(self, block: np.ndarray, window: Window) -> np.ndarray:
        columns = np.clip(np.arange(window.left, window.right), 0, self.gains.shape[1] - 1)
        gains, offsets = (
            part[:, None, columns].astype(np.float32) for part in (self.gains, self.offsets)
        )
        return block * gains + offsets
