"""Repairs bad rows and columns, and reduces stripes, in images that are still in sensor geometry."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..raster.window import Window
from .reader import trimmed
from .spectra import SpectralStep

WIDEST_BAD_RUN = 3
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
        statistics = [np.fmin.reduce(block, along), np.fmax.reduce(block, along)]
        if with_moments:
            valid = ~np.isnan(block)
            values = np.where(valid, block, 0).astype(np.float64)
            statistics += [valid.sum(along), values.sum(along), (values * values).sum(along)]
        return statistics

    def add(self, window: Window, statistics: Sequence[np.ndarray]) -> None:
        span = slice(window[self._axis], window[self._axis + 2])
        self.lowest[:, span] = np.fmin(self.lowest[:, span], statistics[0])
        self.highest[:, span] = np.fmax(self.highest[:, span], statistics[1])
        for sums, part in zip((self.count, self.total, self.squares), statistics[2:]):
            sums[:, span] += part

    @property
    def varied(self) -> np.ndarray:
        return self.highest > self.lowest

    def bad_lines(self, bands: np.ndarray) -> np.ndarray:
        """Return rows of (band, line, good line before, good line after) for the chosen `bands`.

        A bad line has one value or none, and lies in a narrow run beside lines that vary.
        """
        bad = []
        lowest, highest = self.lowest[bands], self.highest[bands]
        for band, varied in enumerate(highest > lowest):
            good = np.flatnonzero(varied)
            for line in np.flatnonzero(~varied) if good.size else ():
                index = int(np.searchsorted(good, line))
                before, after = good[max(index - 1, 0)], good[min(index, good.size - 1)]
                inside = before < line < after
                edge_width = before if index == 0 else varied.size - 1 - after
                width = after - before - 1 if inside else edge_width
                value = lowest[band, line]
                low, high = lowest[band, [before, after]], highest[band, [before, after]]
                # An empty line at the edge is the image's border; a value that the neighbours
                # also reach, other than 0, may be real, as in a calm sea or a saturated cloud.
                is_outlier = value == 0 or ((value < low) | (value > high)).all()
                if width <= WIDEST_BAD_RUN and (inside if np.isnan(value) else is_outlier):
                    bad.append((band, line, before, after))
        return np.array(bad, np.int64).reshape(-1, 4)

    def destriping_coefficients(self) -> tuple[np.ndarray, np.ndarray]:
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
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _NEIGHBOUR_COLUMNS + 1)
    return np.median(windows, axis=1)


@dataclass(frozen=True, eq=False)
class RepairLines(SpectralStep, saved=False):
    """Replaces each bad line by the mean of the good lines on either side. It suits one image only."""

    kind = "repaired"
    bad_rows: np.ndarray
    bad_columns: np.ndarray

    @property
    def margin(self) -> int:
        return WIDEST_BAD_RUN

    def compute_at(self, block: np.ndarray, window: Window) -> np.ndarray:
        block, around = block.copy(), window.grown(self.margin)
        _repair(block.swapaxes(1, 2), self.bad_columns - [0, *[around.left] * 3])
        _repair(block, self.bad_rows - [0, *[around.top] * 3])
        return trimmed(block, self.margin)


def _repair(block: np.ndarray, bad_lines: Iterable[np.ndarray]) -> None:
    for band, *lines in bad_lines:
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
        gains = self.gains[:, None, columns].astype(np.float32)
        return block * gains + self.offsets[:, None, columns].astype(np.float32)
