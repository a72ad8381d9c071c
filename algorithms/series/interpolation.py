"""A regular series with no gaps, by linear interpolation in time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..kernels import kernel
from ..raster.bands import Band
from .dating import ASK
from .series import Series

_CHUNK = 256


class RegularSeries:
    """The series every `step` days. By default, that is the median interval between its dates.

    It covers the series' date range if one is set, so that other years can get the same days.
    """

    def __init__(self, series: Series, step: int | None = None) -> None:
        self._series, days = series, np.unique(series.days)
        if days.size < 2:
            raise CanopyError(
                "A time series needs at least two dates, but all the bands are of "
                f"{series.acquisitions[0].date}. Add layers, or correct the dates. {ASK}"
            )
        self.step = int(np.median(np.diff(days))) if step is None else step
        limits.require_range("The step in days", self.step, 1, 3660)
        first, last = (
            np.datetime64(typed).astype(int) if typed else own
            for typed, own in ((series.start, days[0]), (series.end, days[-1]))
        )
        self.days = np.arange(first, last + 1, self.step, dtype=np.int64)

    @property
    def bands(self) -> list[Band]:
        count = self.days.size * len(self._series.bands)
        if count > limits.BANDS:
            raise CanopyError(
                f"A step of {self.step} days gives {count:,} bands, and the limit is "
                f"{limits.BANDS:,}. Set a longer step or a shorter range of dates."
            )
        return [
            replace(band, label=f"{band.label} {date}".strip(), date=date)
            for date in map(str, self.days.astype("datetime64[D]"))
            for band in self._series.bands
        ]

    def compute(self, cube: np.ndarray) -> np.ndarray:
        """From (dates, variables, rows, columns) to (bands, rows, columns)."""
        values = interpolate(cube.reshape(len(cube), -1), self._series.days, self.days)
        return values.reshape(-1, *cube.shape[2:])


def interpolate(values: np.ndarray, days: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolate float32 (days, pixels) to (wanted, pixels). Both lists of days are sorted.

    The clear values of one day are averaged. Before a pixel's first clear day and after its last,
    the value stays constant.

    Examples
    --------
    >>> values = np.array([[1], [np.nan], [4]], np.float32)
    >>> interpolate(values, np.array([0, 10, 30]), np.array([10, 40])).ravel().tolist()
    [2.0, 4.0]
    """
    distinct, starts = np.unique(days, return_index=True)
    out = np.empty((wanted.size, values.shape[1]), np.float32)
    times = [(each - distinct[0]).astype(np.float32) for each in (distinct, wanted)]
    _interpolate(np.ascontiguousarray(values), np.append(starts, days.size), *times, out)
    return out


@kernel
def _interpolate(
    values: np.ndarray, starts: np.ndarray, days: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    """Row n of `later` holds each pixel's first clear value on or after day n."""
    later = np.full((days.size + 1, _CHUNK), np.nan, np.float32)
    later_day = later.copy()
    earlier, earlier_day = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    total, known, zero = np.empty_like(earlier), np.empty_like(earlier), np.float32(0)
    for start in range(0, values.shape[1], _CHUNK):
        count = min(_CHUNK, values.shape[1] - start)
        for n in range(days.size - 1, -1, -1):
            total[:], known[:] = 0, 0
            for row in range(starts[n], starts[n + 1]):
                source = values[row, start:]
                for i in range(count):
                    total[i] += source[i] if source[i] == source[i] else zero
                    known[i] += np.float32(source[i] == source[i])
            day, value, when = days[n], later[n], later_day[n]
            next_value, next_when = later[n + 1], later_day[n + 1]
            for i in range(count):
                mean, following = total[i] / known[i], next_value[i]
                value[i] = mean if known[i] else following
            for i in range(count):
                following = next_when[i]
                when[i] = day if known[i] else following
        earlier[:], earlier_day[:], n = np.nan, np.nan, 0
        for index in range(wanted.size):
            time = wanted[index]
            while n < days.size and days[n] <= time:
                day, value, when = days[n], later[n], later_day[n]
                for i in range(count):
                    new, old, old_day = value[i], earlier[i], earlier_day[i]
                    earlier[i] = new if when[i] == day else old
                    earlier_day[i] = day if when[i] == day else old_day
                n += 1
            value, when, line = later[n], later_day[n], out[index, start:]
            for i in range(count):
                before, after = earlier[i], value[i]
                between = before + (after - before) * (
                    (time - earlier_day[i]) / (when[i] - earlier_day[i])
                )
                line[i] = after if before != before else before if after != after else between
