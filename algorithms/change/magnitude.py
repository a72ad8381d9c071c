"""The magnitude of change: how many times a pixel's difference exceeds that of unchanged pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..features.pca import project
from ..kernels import kernel
from .mad import Mad, fit_mad, powered, weight_rate
from .pair import ImagePair, PairSample
from .saturation import Saturation

# The pixels that `ChangeModel.magnitude` needs around a tile.
MARGIN = 2
# Without smoothing, 0.2 % of normally distributed noise would exceed the threshold.
_NORMAL_QUANTILE = 2.878
# Real differences, such as a shift or a shadow, are never spread evenly over many variates.
_MAX_DEGREES = 4
# A Gaussian with a standard deviation of 0.7 pixels.
_SMOOTHING = np.exp(-((np.indices((3, 3)) - 1) ** 2).sum(axis=0) / (2 * 0.7**2)).astype(np.float32)
# A neighbour counts as at most this many thresholds, so a strong change does not spread.
_NEIGHBOUR_LIMIT = 1.6
_NOISE_ITERATIONS = 10
# Even without contrast, a pixel is allowed this part of the average squared difference.
_MIN_NOISE = 0.6
_WEAK_CORRELATION = 0.6


@dataclass(frozen=True)
class ChangeModel:
    """How two images differ where nothing changed.

    `rows` has the bands of each image that are compared, as rows of `ImagePair.read`. The expected
    squared difference is `noise` · (1, local contrast, distance from the mean). Contrast allows for
    images that are shifted by a part of a pixel. Distance allows for very bright or dark surfaces.
    """

    rows: tuple[np.ndarray, np.ndarray]
    mad: Mad
    saturation: tuple[Saturation, Saturation]
    noise: np.ndarray

    @property
    def degrees_of_freedom(self) -> float:
        correlations = self.mad.correlations
        return float(correlations.sum() ** 2 / (correlations**2).sum())

    @property
    def threshold(self) -> float:
        """The magnitude that noise alone almost never reaches."""
        # Wilson and Hilferty's approximation of a quantile of χ².
        variance = 2 / (9 * min(self.degrees_of_freedom, _MAX_DEGREES))
        return round((1 - variance + _NORMAL_QUANTILE * variance**0.5) ** 1.5, 2)

    def magnitude(self, block: np.ndarray) -> np.ndarray:
        """float32 (rows, columns) for a block of the pair, less `MARGIN` pixels on each side."""
        own = self._against_noise(self._terms(block))
        smoothed = np.empty((own.shape[0] - 2, own.shape[1] - 2), np.float32)
        _smooth(own, _SMOOTHING, np.float32(_NEIGHBOUR_LIMIT * self.threshold), smoothed)
        return smoothed

    def sample_magnitude(self, sample: PairSample) -> np.ndarray:
        """The magnitude of each pixel of a sample, without smoothing."""
        return self._against_noise(self.sample_terms(sample))

    def sample_terms(self, sample: PairSample) -> np.ndarray:
        side_by_side = sample.patches.reshape(len(sample.patches), 3, -1)
        return self._terms(side_by_side)[:, 0, ::3]

    def _against_noise(self, terms: np.ndarray) -> np.ndarray:
        difference, contrast, distance = terms
        constant, per_contrast, per_distance = self.noise.astype(np.float32)
        return np.sqrt(difference / (constant + per_contrast * contrast + per_distance * distance))

    def _terms(self, block: np.ndarray) -> np.ndarray:
        """The squared difference, contrast and distance (3, rows, columns), less 1 pixel a side."""
        # Variates are weighted by correlation. An uncorrelated one shows rare surfaces, not change.
        shares = self.mad.correlations / self.mad.correlations.sum()
        scales = np.sqrt(shares / self.mad.variances)[:, None]
        pixels, shape = block.reshape(len(block), -1), (len(scales), *block.shape[1:])
        images = _compared(pixels, self.rows, self.mad)
        first, second = (
            project(limits.restored(values, other), own.means, own.axes * scales).reshape(shape)
            for limits, values, other, own in zip(
                self.saturation, images, images[::-1], (self.mad.first, self.mad.second)
            )
        )
        terms = np.empty((3, block.shape[1] - 2, block.shape[2] - 2), np.float32)
        _sum_terms(first, second, terms)
        return terms


def fit_change_model(pair: ImagePair, context: RunContext) -> tuple[ChangeModel, PairSample]:
    """Learn how the pair differs where nothing changed. `model.mad.weights` go with the sample."""
    sample = pair.sample(context)
    rows = _usable_rows(pair, sample.values, context)
    sample = sample.where(np.flatnonzero(~np.isnan(sample.values[np.hstack(rows)]).any(axis=0)))
    pair.require_pixels(sample.positions.shape[1])
    mad = fit_mad(sample.values[rows[0]], sample.values[rows[1]], sample.positions)
    if mad.correlations.max() < _WEAK_CORRELATION:
        context.warn(
            f"'{pair.first.name}' and '{pair.second.name}' hardly resemble each other: their "
            f"correlation is only {mad.correlations.max():.2f}, so the result is unreliable. Check "
            "that they line up, and that clouds are masked."
        )
    first, second = _compared(sample.values, rows, mad)
    limits = Saturation.fit(first, second, mad.weights), Saturation.fit(second, first, mad.weights)
    model = ChangeModel(rows, mad, limits, np.zeros(3))
    noise = _fit_noise(model, model.sample_terms(sample).astype(np.float64))
    return replace(model, noise=noise), sample


def _compared(
    pixels: np.ndarray, rows: tuple[np.ndarray, np.ndarray], mad: Mad
) -> list[np.ndarray]:
    """Each image's compared bands, without the difference in their gamma curves."""
    return [powered(pixels[own], side.exponent) for own, side in zip(rows, (mad.first, mad.second))]


def _usable_rows(
    pair: ImagePair, values: np.ndarray, context: RunContext
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's bands, without those that are constant or mostly nodata."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    varies = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    found = []
    for raster, bands, start in (
        (pair.first, pair.first_bands, 0),
        (pair.second, pair.second_bands, len(pair.first_bands)),
    ):
        rows = start + np.arange(len(bands))
        usable = varies[rows] & (counts[rows] >= counts[rows].max() / 2)
        if not usable.any():
            raise CanopyError(
                f"'{raster.name}' has the same value everywhere that the two images overlap, so "
                "they cannot be compared."
            )
        if not usable.all():
            names = comma_list(band.name for band, used in zip(bands, usable) if not used)
            context.warn(
                f"These bands of '{raster.name}' are constant or mostly nodata, and were not used "
                f"to find change: {names}."
            )
        found.append(rows[usable])
    return found[0], found[1]


def _fit_noise(model: ChangeModel, terms: np.ndarray) -> np.ndarray:
    """A robust regression of the squared difference on 1, the contrast and the distance."""
    mad, degrees = model.mad, model.degrees_of_freedom
    difference, predictors = terms[0], np.array([np.ones(terms.shape[1]), *terms[1:]])
    lowest = max(np.average(mad.floors / mad.variances, weights=mad.correlations), _MIN_NOISE)
    rate, noise = weight_rate(degrees), np.array([1.0, 0, 0])
    for _ in range(_NOISE_ITERATIONS):
        expected = noise @ predictors
        roots = mad.priors * np.exp(-rate / 4 * degrees * difference / expected) / expected
        weighted, used = predictors * roots, np.ones(3, bool)
        products, target = weighted @ weighted.T, weighted @ (difference * roots) * (1 + rate)
        for _ in used:  # a predictor with a negative coefficient is dropped
            noise = np.linalg.pinv(products * np.outer(used, used)) @ target * used
            used &= noise > 0
        noise[0] = max(noise[0], lowest)
    return noise


@kernel
def _sum_terms(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Contrast and distance are the minimum of both dates, so a change does not raise its own noise."""
    width, zero = out.shape[2], np.float32(0)
    contrasts, distances = np.empty((2, width), np.float32), np.empty((2, width), np.float32)
    for row in range(out.shape[1]):
        difference = out[0, row]
        difference[:], contrasts[:], distances[:] = 0, 0, 0
        for variate in range(len(first)):
            before, after = first[variate, row + 1, 1:], second[variate, row + 1, 1:]
            for i in range(width):
                difference[i] += (before[i] - after[i]) * (before[i] - after[i])
            for date in range(2):
                image = second[variate] if date else first[variate]
                own, contrast, distance = image[row + 1, 1:], contrasts[date], distances[date]
                for i in range(width):
                    distance[i] += own[i] * own[i]
                for down, across in ((0, 1), (1, 0), (1, 2), (2, 1)):
                    neighbours = image[row + down, across:]
                    for i in range(width):
                        square = (neighbours[i] - own[i]) * (neighbours[i] - own[i])
                        contrast[i] += square if square > zero else zero  # not for nodata
        for i in range(width):
            out[1, row, i] = min(contrasts[0, i], contrasts[1, i])
            out[2, row, i] = min(distances[0, i], distances[1, i])


@kernel
def _smooth(values: np.ndarray, weights: np.ndarray, limit: float, out: np.ndarray) -> None:
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            own = values[row + 1, column + 1]
            highest, total, weight = max(own, limit), np.float32(0), np.float32(0)
            for down in range(3):
                for across in range(3):
                    value = values[row + down, column + across]
                    if not np.isnan(value):
                        total += weights[down, across] * min(value, highest)
                        weight += weights[down, across]
            out[row, column] = own if np.isnan(own) else total / weight
