"""Statistics of the growing season, which have the same names and meaning in every year."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..kernels import kernel
from ..options import SEASON_STARTS, choose
from ..raster.bands import Band, band_code
from ..raster.grid import Grid, reproject, spatial_reference
from .greenness import Greenness
from .interpolation import interpolate
from .series import Series

LEVELS = ("mean", "minimum", "peak", "amplitude")
TIMES = ("green-up day", "peak day", "senescence day", "season length")
_YEAR = 365
# A series at least this long is a whole year, whose end is joined to its start.
_WHOLE_YEAR = 320
_AVERAGING_STEP = 5


class Seasons:
    """Describes each pixel's annual curve. A series of several years gives its average year.

    Days count from the first of the month `start`, which is day 1. By default that is January north
    of the equator, and July south of it, so that no summer is cut in two.
    """

    def __init__(self, series: Series, start: str, context: RunContext) -> None:
        self._days = series.days
        month = SEASON_STARTS.index(choose(start, SEASON_STARTS, "The seasonal year"))
        month = month or (7 if _is_southern(series.grid) else 1)
        context.info(f"The days of the seasons count from 1 {SEASON_STARTS[month]}.")
        first, last = self._days[[0, -1]]
        if last - first < _YEAR:
            self._times = np.unique(self._days)
            self._knots = np.arange(self._times.size)
            start_day = _day_of_season(self._times[:1], month)[0]
            self._knot_days = (self._times - first + start_day).astype(np.float64)
        else:
            days = np.arange(first, last + 1)
            of_season = _day_of_season(days, month)
            chosen = (of_season % _AVERAGING_STEP == 1) & (of_season <= _YEAR)
            self._times, self._knots = days[chosen], of_season[chosen] // _AVERAGING_STEP
            self._knot_days = np.arange(1.0, _YEAR, _AVERAGING_STEP)
            context.info("The series is longer than a year, so the seasons are its average year.")
        self._is_cyclic = bool(last - first >= _WHOLE_YEAR)
        greenness = Greenness.of(series.bands)
        self._ndvi = greenness if greenness and len(greenness.bands) > 1 else None
        # Green-up means nothing for a blue band, so with an index, spectral bands get no TIMES.
        spectral = self._ndvi or Greenness.of(
            [b for b in series.bands if b.label.upper() != "NDVI"]
        )
        self._variables = [
            (band.label, LEVELS if greenness and _is_spectral(band, spectral) else LEVELS + TIMES)
            for band in series.bands
        ]
        self._variables += [("NDVI", LEVELS + TIMES)] if self._ndvi else []

    @property
    def bands(self) -> list[Band]:
        names = (f"{name} {each}".strip() for name, own in self._variables for each in own)
        return [Band(number, name) for number, name in enumerate(names, 1)]

    @property
    def working_bands(self) -> int:
        """The number of floats per pixel that `compute` needs."""
        return self._times.size + 3 * self._days.size + 2 * len(self.bands)

    def compute(self, cube: np.ndarray) -> np.ndarray:
        """From (dates, variables, rows, columns) to (bands, rows, columns)."""
        values, results = cube.reshape(*cube.shape[:2], -1), []
        for variable, (_, names) in enumerate(self._variables):
            is_added = variable == values.shape[1]
            own = self._ndvi.compute(values) if self._ndvi and is_added else values[:, variable]
            curves = interpolate(own, self._days, self._times)
            out = np.empty((len(names), values.shape[2]), np.float32)
            _describe(curves, self._knots, self._knot_days, self._is_cyclic, out)
            results.append(out)
        return np.concatenate(results).reshape(-1, *cube.shape[2:])


def _is_spectral(band: Band, red_and_nir: Greenness | None) -> bool:
    is_named = band.label.casefold() in ("blue", "green", "mir", "swir", "swir1", "swir2")
    is_coded = bool(band.wavelength or band.code or band_code(band.label) or band.colour)
    return is_named or is_coded or bool(red_and_nir and band in red_and_nir.bands)


def _is_southern(grid: Grid) -> bool:
    if not grid.crs or not (geographic := spatial_reference(grid.crs).CloneGeogCS()):
        return False
    centre = grid.to_world(np.array([grid.height / 2]), np.array([grid.width / 2]))
    return bool(reproject(*centre, grid.crs, geographic.ExportToWkt())[1, 0] < 0)


def _day_of_season(days: np.ndarray, month: int) -> np.ndarray:
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    origins = months - (months.astype(np.int64) - (month - 1)) % 12
    return days - origins.astype("datetime64[D]").astype(np.int64) + 1


@kernel
def _describe(
    curves: np.ndarray, knots: np.ndarray, days: np.ndarray, is_cyclic: bool, out: np.ndarray
) -> None:
    """Row r of `curves` is a value on `days[knots[r]]`. `out` gets LEVELS, and TIMES if it has room."""
    count = days.size
    curve, years = np.empty(count), np.bincount(knots)
    ends = (days[0] + _YEAR - days[-1]) / 2 if is_cyclic else 0.0
    weights = np.zeros(count)
    weights[0], weights[-1] = ends, ends
    for n in range(count - 1):
        weights[n] += (days[n + 1] - days[n]) / 2
        weights[n + 1] += (days[n + 1] - days[n]) / 2
    weights /= weights.sum()
    for pixel in range(curves.shape[1]):
        if np.isnan(curves[0, pixel]):
            out[:, pixel] = np.nan
            continue
        curve[:] = 0
        for row in range(knots.size):
            curve[knots[row]] += curves[row, pixel]
        mean, lowest, top = 0.0, np.inf, 0
        for n in range(count):
            curve[n] /= years[n]
            mean, lowest = mean + weights[n] * curve[n], min(lowest, curve[n])
            top = n if curve[n] > curve[top] else top
        out[0, pixel], out[1, pixel] = mean, lowest
        out[2, pixel], out[3, pixel] = curve[top], curve[top] - lowest
        if len(out) > 4:
            up, down = _season(curve, days, top, (curve[top] + lowest) / 2, is_cyclic)
            # The peak lies within the seasonal year, and the other days keep their distance from it.
            shift = _YEAR if days[top] > _YEAR else 0
            out[4, pixel], out[5, pixel] = up - shift, days[top] - shift
            out[6, pixel], out[7, pixel] = down - shift, down - up


@kernel
def _season(
    curve: np.ndarray, days: np.ndarray, top: int, half: float, is_cyclic: bool
) -> tuple[float, float]:
    """The days on which the curve crosses `half` before and after its peak at `top`.

    Only the longest time below `half` is outside the season, so mowing or a second crop is inside.
    """
    count, up, down = curve.size, days[top], days[top]
    if not is_cyclic and curve[top] > half:
        first, last = 0, count - 1
        while curve[first] < half:
            first += 1
        while curve[last] < half:
            last -= 1
        up = _crossing(curve, days, first - 1, half) if first else days[0]
        return up, _crossing(curve, days, last, half) if last < count - 1 else days[-1]
    longest, fall = 0.0, 0.0
    for n in range(top, top + count):
        is_above, next_is_above = curve[n % count] >= half, curve[(n + 1) % count] >= half
        if is_above and not next_is_above:
            fall = _crossing(curve, days, n, half)
        elif next_is_above and not is_above:
            rise = _crossing(curve, days, n, half)
            if rise - fall > longest:
                longest, up, down = rise - fall, rise - _YEAR, fall
    return up, down


@kernel
def _crossing(curve: np.ndarray, days: np.ndarray, n: int, level: float) -> float:
    """The day between knots n and n + 1 with this level. Knots past the last are in the next year."""
    first, second = n % curve.size, (n + 1) % curve.size
    start = days[first] + _YEAR * (n // curve.size)
    end = days[second] + _YEAR * ((n + 1) // curve.size)
    return start + (end - start) * (level - curve[first]) / (curve[second] - curve[first])
