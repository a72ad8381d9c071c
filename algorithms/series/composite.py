"""One image from the clear dates of each pixel."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from ..errors import CanopyError, comma_list
from ..kernels import kernel
from ..options import COMPOSITES, choose
from ..raster.bands import Band
from .greenness import Greenness
from .series import Series

_CHUNK = 256


class Compositor:
    """Combines the dates of a series by one of `options.COMPOSITES`."""

    def __init__(self, series: Series, method: str) -> None:
        self.method, self._series = choose(method, COMPOSITES, "Method"), series
        self._greenness = Greenness.of(series.bands)
        if self.method == "greenest" and not self._greenness and len(series.bands) > 1:
            raise CanopyError(
                "The method 'greenest' needs NDVI, or red and near infrared bands. Nothing in the "
                f"names or wavelengths of {comma_list(band.name for band in series.bands)} shows "
                "them. Choose another method."
            )

    @property
    def bands(self) -> list[Band]:
        """The result is dated to the middle of the series, so that composites can form a series."""
        series, date = self._series, ""
        if all(each.date for each in series.acquisitions):
            date = str(np.datetime64(int(series.days[[0, -1]].mean()), "D"))
        return [replace(band, label=band.name, date=date) for band in series.bands]

    def compute(self, cube: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (dates, variables, rows, columns): the image, and each pixel's count of clear dates."""
        values = cube.reshape(*cube.shape[:2], -1)
        clear = np.empty((len(values), values.shape[2]), np.bool_)
        _find_clear(values, clear)
        if self.method == "median":
            image = np.empty(values.shape[1:], np.float32)
            _median(values, _sorting_network(len(values)), image)
        elif self.method == "mean":
            total, count = np.zeros(values.shape[1:]), np.zeros(values.shape[1:], np.int32)
            for date in values:
                known = ~np.isnan(date)
                total += np.where(known, date, 0)
                count += known
            image = (total / np.where(count, count, np.nan)).astype(np.float32)
        elif self.method in ("minimum", "maximum"):
            image = (np.fmin if self.method == "minimum" else np.fmax).reduce(values)
        else:
            image = self._best_date(values, clear)
        counts = clear.sum(axis=0, dtype=np.uint16).astype(np.float32)
        return image.reshape(cube.shape[1:]), counts.reshape(1, *cube.shape[2:])

    def _best_date(self, values: np.ndarray, clear: np.ndarray) -> np.ndarray:
        """Take all bands of a pixel from its latest or its greenest clear date."""
        if self.method == "latest":
            merit = np.arange(len(values), dtype=np.float32)[:, None]
        else:
            merit = self._greenness.compute(values) if self._greenness else values[:, 0]
        best = np.where(clear, np.fmax(merit, np.float32(-1e38)), -np.inf).argmax(axis=0)
        chosen = np.take_along_axis(values, best[None, None], axis=0)[0]
        return np.where(clear.any(axis=0), chosen, np.float32("nan"))


@cache
def _sorting_network(count: int) -> np.ndarray:
    """The pairs that Batcher's merge exchange compares (Knuth, algorithm 5.2.2 M)."""
    pairs = []
    step = top = 1 << max((count - 1).bit_length() - 1, 0)
    while step:
        merge, remainder, distance = top, 0, step
        while distance:
            pairs += [(i, i + distance) for i in range(count - distance) if i & step == remainder]
            merge, remainder, distance = merge // 2, step, merge - step
        step //= 2
    return np.array(pairs, np.int32).reshape(-1, 2)


@kernel
def _find_clear(values: np.ndarray, clear: np.ndarray) -> None:
    for date in range(len(values)):
        own = clear[date]
        own[:] = True
        for variable in range(values.shape[1]):
            band = values[date, variable]
            for i in range(own.size):
                own[i] &= band[i] == band[i]


@kernel
def _median(values: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    """Sort a run of pixels at once. A sorting network has no branches, so it vectorises."""
    dates, infinity = len(values), np.float32(np.inf)
    half, zero = np.float32(0.5), np.float32(0)
    ordered, known = np.zeros((dates, _CHUNK), np.float32), np.empty(_CHUNK, np.int32)
    for variable in range(values.shape[1]):
        for start in range(0, values.shape[2], _CHUNK):
            count = min(_CHUNK, values.shape[2] - start)
            known[:] = 0
            for date in range(dates):
                source, row = values[date, variable, start:], ordered[date]
                for i in range(count):
                    known[i] += source[i] == source[i]
                    row[i] = source[i] if source[i] == source[i] else infinity
            for pair in range(len(pairs)):
                low, high = ordered[pairs[pair, 0]], ordered[pairs[pair, 1]]
                for i in range(count):
                    first, second = low[i], high[i]
                    low[i] = first if first < second else second
                    high[i] = second if first < second else first
            line = out[variable, start : start + count]
            line[:] = 0
            for rank in range(dates // 2 + 1):
                row, twice = ordered[rank], np.int32(2 * rank)
                for i in range(count):
                    # An odd count has one middle value, and an even count has two.
                    distance, value = abs(np.int32(known[i] - 1 - twice)), row[i]
                    line[i] += value if distance == 0 else value * half if distance == 1 else zero
            for i in range(count):
                line[i] = line[i] if known[i] else np.float32(np.nan)
