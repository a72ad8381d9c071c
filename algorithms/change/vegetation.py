"""Distinguishes vegetation loss from vegetation gain, among the pixels that changed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..features.roles import roles_of
from ..legend import NO_CHANGE, Legend, MapClass
from ..raster.bands import Band
from ..raster.source import Raster
from .band_pairs import pair_bands
from .magnitude import ChangeModel
from .normalisation import BandFit
from .pair import ImagePair, PairSample, continuous_bands

DIRECTIONS = Legend(
    (
        NO_CHANGE,
        MapClass(1, "Vegetation loss", "#d55e00"),
        MapClass(2, "Vegetation gain", "#009e73"),
        MapClass(3, "Other change", "#7f3c8d"),
    )
)
_LOSS, _GAIN, _OTHER = 1, 2, 3
_INDEX_NAME = re.compile(r"(?i)(?<![a-z])(ndvi|evi2?|m?savi|ndre|gndvi|lai)(?![a-z])")
# Vegetation lies above these values in reflectance. Haze in raw numbers lowers both indices.
_NDVI, _GREEN_RED = "NDVI", "the green-red index"
_VEGETATED = {_NDVI: 0.3, _GREEN_RED: 0.02}
# The index must move by this many standard deviations of unchanged pixels, and by this part of its range.
_DEVIATIONS, _MIN_STEP = 1.5, 0.05


@dataclass(frozen=True)
class Greenness:
    """A vegetation index of both dates, with the second date in the units of the first.

    `rows` has each band's row in `ImagePair.read`, on both dates. There are two bands for a
    normalised difference, and one for a ready-made index. A loss is a fall of more than `step` from
    a value above `vegetated`. A gain is a rise of more than `step` to such a value.
    """

    name: str
    rows: list[tuple[int, int]]
    fits: list[BandFit]
    step: float = 0.0
    vegetated: float = 0.0

    def indices(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        before = [values[first] for first, _ in self.rows]
        after = [fit.apply(values[second]) for fit, (_, second) in zip(self.fits, self.rows)]
        return _index(before), _index(after)

    def directions(self, values: np.ndarray) -> np.ndarray:
        """Indices into `DIRECTIONS` for changed pixels (bands, pixels)."""
        before, after = self.indices(values)
        lost = (before - after > self.step) & (before > self.vegetated)
        gained = (after - before > self.step) & (after > self.vegetated)
        return np.select([lost, gained], [_LOSS, _GAIN], _OTHER)


def vegetation_bands(
    pair: ImagePair, red: int = 0, nir: int = 0
) -> tuple[str, list[tuple[Band, Band]]]:
    """The index that both images allow, and its bands in each. The list is empty if there is none.

    `red` and `nir` are band numbers in both images, or 0 to have the bands found.
    """
    sides = pair.first_bands, pair.second_bands
    first, second = map(roles_of, sides)
    # An image without names shares the roles of the other, if it has as many bands.
    pairs = pair_bands(*sides, "", False, RunContext())
    second = {**{role: b for a, b in pairs for role in first if first[role] == a}, **second}
    first = {**{role: a for a, b in pairs for role in second if second[role] == b}, **first}
    for role, number in (("red", red), ("nir", nir)):
        if number:
            first[role], second[role] = (_numbered(r, number) for r in (pair.first, pair.second))
    for name, wanted in ((_NDVI, ("nir", "red")), (_GREEN_RED, ("green", "red"))):
        if all(role in first and role in second for role in wanted):
            return name, [(first[role], second[role]) for role in wanted]
    indices = [
        [band for band in bands if _INDEX_NAME.search(band.label or _lone_name(raster))]
        for bands, raster in zip(sides, (pair.first, pair.second))
    ]
    if all(indices):
        return "the images' own vegetation index", [(indices[0][0], indices[1][0])]
    return "", []


def fit_greenness(
    name: str, rows: list[tuple[int, int]], model: ChangeModel, sample: PairSample
) -> Greenness | None:
    """Learn from the unchanged pixels how much the index varies. None if its bands are empty."""
    values, weights = sample.values, model.mad.weights
    exponents = model.mad.second.exponent, model.mad.first.exponent
    fits = [
        BandFit.fit(values[after], values[before], weights, exponents) for before, after in rows
    ]
    greenness = Greenness(name, rows, fits)
    indices = np.array(greenness.indices(values))
    known = ~np.isnan(indices).any(axis=0)
    if not known.any():
        return None
    deviation = np.sqrt(np.average((indices[0] - indices[1])[known] ** 2, weights=weights[known]))
    low, high = np.percentile(indices[:, known], [2, 98])
    vegetated = _VEGETATED.get(name, _VEGETATED[_NDVI])
    if np.nanpercentile(np.abs(values[rows[0][0]]), 90) > 1.5:  # not reflectance or a plain index
        middle = (low + high) / 2
        vegetated = min(vegetated, middle) if len(rows) > 1 else low + 0.4 * (high - low)
    step = max(_DEVIATIONS * deviation, _MIN_STEP * (high - low))
    return replace(greenness, step=float(step), vegetated=float(vegetated))


def _numbered(raster: Raster, number: int) -> Band:
    for band in continuous_bands(raster):
        if band.number == number:
            return band
    raise CanopyError(f"'{raster.name}' has no band {number} to use as red or near infrared.")


def _lone_name(raster: Raster) -> str:
    return raster.layer_name if len(raster.bands) == 1 else ""


def _index(bands: list[np.ndarray]) -> np.ndarray:
    if len(bands) == 1:
        return bands[0]
    high, low = (np.maximum(band, 0) for band in bands)
    return (high - low) / np.maximum(high + low, np.float32(1e-12))
