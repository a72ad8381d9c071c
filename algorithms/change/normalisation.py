"""Relative radiometric normalisation on unchanged pixels, after Canty and Nielsen (2008)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..mapping.writing import write_tiles
from ..raster import runner
from ..raster.bands import Band, date_in, without_dates
from ..raster.window import Window
from ..raster.writer import Layout
from ..samples.region import Crop
from .band_pairs import band_list, pair_bands
from .mad import powered
from .magnitude import fit_change_model
from .pair import ImagePair

_WEAK_CORRELATION = 0.5


@dataclass(frozen=True)
class BandFit:
    """target ** `exponents[1]` = `gain` × source ** `exponents[0]` + `offset`.

    The exponents are 1 unless one image has a gamma curve.
    """

    gain: float
    offset: float
    exponents: tuple[float, float]
    correlation: float

    @classmethod
    def fit(
        cls,
        source: np.ndarray,
        target: np.ndarray,
        weights: np.ndarray,
        exponents: tuple[float, float],
    ) -> BandFit:
        """Fit the reduced major axis. Least squares would flatten the contrast of a noisy image."""
        values = np.array(
            [powered(v.astype(float), e) for v, e in zip((source, target), exponents)]
        )
        known = ~np.isnan(values).any(axis=0)
        if not known.any():
            return cls(np.nan, np.nan, exponents, np.nan)
        values, weights = values[:, known], weights[known]
        means = np.average(values, axis=1, weights=weights)
        covariance = np.cov(values, aweights=weights, bias=True)
        spreads = np.sqrt(np.diag(covariance))
        if not np.ptp(values, axis=1).all() or not spreads.all():
            return cls(0.0, float(means[1]), exponents, np.nan)
        gain, correlation = spreads[1] / spreads[0], covariance[0, 1] / spreads.prod()
        return cls(float(gain), float(means[1] - gain * means[0]), exponents, float(correlation))

    def apply(self, source: np.ndarray) -> np.ndarray:
        line = self.gain * powered(source.astype(np.float64), self.exponents[0]) + self.offset
        return powered(line, 1 / self.exponents[1]).astype(np.float32)


@dataclass(frozen=True)
class MatchedBand:
    """A band of the image, and the band of the reference that it is matched to.

    `fit` is None for a categorical band, which is copied. `unchanged` is (2, pixels): the values of
    both bands on the sampled pixels that did not change.
    """

    source: Band
    target: Band
    fit: BandFit | None
    unchanged: np.ndarray

    @property
    def errors(self) -> tuple[float, float]:
        """The root mean square difference on unchanged pixels, before and after normalisation."""
        source, target = self.unchanged
        if not self.fit or not source.size:
            return np.nan, np.nan
        before, after = ((own - target).astype(float) for own in (source, self.fit.apply(source)))
        return float(np.sqrt(np.mean(before**2))), float(np.sqrt(np.mean(after**2)))

    @property
    def result(self) -> Band:
        """The output band. It keeps its date, but is named as in the reference, so models find it."""
        source, target = self.source, self.target
        label = target.label or target.colour
        if not label or without_dates(label) == without_dates(source.label):
            label = source.label
        elif date_in(label):
            label = without_dates(label)
        return replace(target, label=label, date=source.date, categories=source.categories)


@dataclass(frozen=True)
class Normalisation:
    """The matched bands in the reference's order, and the proportion of the pixels that is unchanged."""

    bands: list[MatchedBand]
    unchanged: float

    @property
    def errors(self) -> tuple[float, float]:
        """The root mean square difference of all bands, before and after normalisation."""
        before, after = np.sqrt(np.nanmean(np.square([band.errors for band in self.bands]), axis=0))
        return float(before), float(after)


def fit_normalisation(pair: ImagePair, by_position: bool, context: RunContext) -> Normalisation:
    """Match each band of the pair's first image to the same band of the second, the reference."""
    image, reference = pair.first, pair.second
    pairs = pair_bands(reference.bands, image.bands, image.name, by_position, context)
    _check_pairs(pair, pairs, context)
    model, sample = fit_change_model(pair, context)
    unchanged = model.sample_magnitude(sample) <= model.threshold
    exponents = model.mad.first.exponent, model.mad.second.exponent
    matched = []
    for target, source in pairs:
        fit, values = None, np.zeros((2, 0), np.float32)
        if source in pair.first_bands and target in pair.second_bands:
            values = sample.values[list(pair.rows_of(source, target))]
            fit = BandFit.fit(values[0], values[1], model.mad.weights, exponents)
            values = values[:, unchanged & ~np.isnan(values).any(axis=0)]
        matched.append(MatchedBand(source, target, fit, values))
    _check_fits(matched, context)
    result = Normalisation(matched, float(unchanged.mean()))
    before, after = result.errors
    context.info(
        f"{result.unchanged:.0%} of the pixels are unchanged. On them, the root mean square "
        f"difference from '{reference.name}' was {before:.4g}, and is now {after:.4g}."
    )
    return result


def write_normalised(
    pair: ImagePair, normalisation: Normalisation, path: str | None, crop: Crop, context: RunContext
) -> None:
    """Write the pair's first image, also where the reference has no data."""
    bands = normalisation.bands
    name_of = {entry.band.number: name for name, entry in pair.scene.bands.items()}
    names = [name_of[band.source.number] for band in bands]

    def compute(tile: Window) -> list[np.ndarray]:
        block = pair.scene.read(names, tile)
        for values, band in zip(block, bands):
            if band.fit:
                values[...] = band.fit.apply(values)
        return [block]

    tiles = runner.tiles(crop.window, 12 * len(bands) + 32)
    layout = Layout([band.result for band in bands])
    for _ in write_tiles(compute, tiles, [(path, layout)], crop, context):
        pass


def _check_pairs(pair: ImagePair, pairs: list[tuple[Band, Band]], context: RunContext) -> None:
    image, reference = pair.first, pair.second
    if not any(a in pair.second_bands and b in pair.first_bands for a, b in pairs):
        remedy = "Use 'Stack bands' to give both images the same bands in the same order"
        if len(image.bands) == len(reference.bands):
            remedy = "If they are the same bands in the same order, tick 'Match bands by position'"
        raise CanopyError(
            f"The bands of '{image.name}' ({band_list(image.bands)}) cannot be matched to those of "
            f"'{reference.name}' ({band_list(reference.bands)}). {remedy}."
        )
    for raster, other, used in zip((reference, image), (image, reference), zip(*pairs)):
        if lacking := [band for band in raster.bands if band not in used]:
            context.warn(
                f"These bands of '{raster.name}' have no match in '{other.name}', and are not in "
                f"the result: {band_list(lacking)}."
            )


def _check_fits(bands: list[MatchedBand], context: RunContext) -> None:
    fits = {band.source.name: band.fit for band in bands if band.fit}
    if empty := [name for name, fit in fits.items() if np.isnan(fit.gain)]:
        context.warn(
            f"These bands have no pixel with a value in both images, and are nodata in the result: "
            f"{comma_list(empty)}."
        )
    if weak := [name for name, fit in fits.items() if fit.correlation < _WEAK_CORRELATION]:
        context.warn(
            f"These bands hardly correlate with the reference on unchanged pixels: "
            f"{comma_list(weak)}. Check that both images have the same bands and the same season."
        )
