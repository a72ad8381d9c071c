"""Iteratively reweighted multivariate alteration detection (IR-MAD), after Nielsen (2007).

Canonical correlation analysis finds the combinations of each image's bands that agree best. Their
differences, the MAD variates, do not depend on either image's gains or offsets. Pixels with large
differences lose weight, and the analysis is repeated.

Nielsen's weights shrink the variances further in every iteration. These are Gaussian weights
instead, whose effect on the variances is known and is undone, so that a difference can be judged
against the noise even if nothing changed.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features.pca import principal_axes

_MAX_COMPONENTS = 13
# The search for the unchanged pixels starts in each of 4 × 4 blocks and from six halves of the
# pixels. It uses a part of the sample.
_BLOCKS, _SPLIT_AXES, _SEARCH_PIXELS = 4, 3, 2000
_SEARCH_ITERATIONS, _FINAL_ITERATIONS = 10, 12
_ENOUGH_UNCHANGED, _PIXEL_BONUS = 0.45, 0.4
# A difference under 2 % of a variate's standard deviation is never a change.
_MIN_VARIANCE = 0.02**2
# In standard deviations. Larger gaps between a band's values are real, and not from rounding.
_MAX_ROUNDING_STEP = 0.6
# Tried on either image, since a picture has a gamma curve and reflectance has none.
_EXPONENTS = (0.8, 0.65, 0.45, 0.25, 0.05)
_MIN_EXPONENT_GAIN = 0.1
# Pixels within this distance are alike. A group of more than this proportion is down-weighted.
_ALIKE, _MAX_PROPORTION, _ANCHORS = 0.15, 0.03, 200


@dataclass(frozen=True)
class Variates:
    """One image's canonical variates: `axes` · (values ** `exponent` − `means`)."""

    exponent: float
    means: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True)
class Mad:
    """What two images have in common where nothing changed.

    `variances` are those of the MAD variates on unchanged pixels, and `floors` their lower limits.
    `weights` has the weight of each pixel of the sample, which is near 0 where it changed, and
    `priors` the weight that it would have if it had not.
    """

    first: Variates
    second: Variates
    variances: np.ndarray
    floors: np.ndarray
    weights: np.ndarray
    priors: np.ndarray

    @property
    def correlations(self) -> np.ndarray:
        return np.clip(1 - self.variances / 2, 1e-3, 1)


def powered(values: np.ndarray, exponent: float) -> np.ndarray:
    """The values to a power, with their signs kept."""
    return values if exponent == 1 else np.copysign(np.abs(values) ** exponent, values)


def weight_rate(variates: float) -> float:
    """A pixel's weight is exp(−rate · χ² / 2). This shrinks a variance by the factor 1 + rate."""
    return min(3 / variates, (1.5 / variates) ** 0.5)


def fit_mad(first: np.ndarray, second: np.ndarray, positions: np.ndarray) -> Mad:
    """Fit on pixels (bands, pixels) in random order. No band may be constant or have a NaN.

    `positions` holds the pixels' rows and columns. Change comes in patches, so some block of the
    image is mostly unchanged even if most of the image is not. The fit that starts there wins.
    """
    whole = _Problem(_Standardised(first), _Standardised(second))
    priors, few = whole.priors(), np.s_[..., :_SEARCH_PIXELS]
    best = _search(first[few], second[few], positions[few], priors[few])
    exponents = best.first.exponent, best.second.exponent
    if exponents != (1, 1):
        whole = _Problem(*map(_Standardised, (first, second), exponents))
    start = np.pad(best.weights, (0, priors.size - best.weights.size))
    return whole.refine(start, priors, _FINAL_ITERATIONS)[1]


def _search(
    first: np.ndarray, second: np.ndarray, positions: np.ndarray, priors: np.ndarray
) -> Mad:
    """The best fit from several starts, with a gamma curve if that is clearly better."""
    images = _Standardised(first), _Standardised(second)
    problem, offsets = _Problem(*images), positions - positions.min(axis=1, keepdims=True)
    down, across = offsets * _BLOCKS // (offsets.max(axis=1, keepdims=True) + 1)
    blocks = [down * _BLOCKS + across == block for block in range(_BLOCKS**2)]
    parts = [*blocks, *problem.halves()]
    starts = [priors * part for part in parts if part.sum() >= 3 * len(problem.values)]
    fits = [problem.refine(start, priors, _SEARCH_ITERATIONS) for start in (priors, *starts)]
    score, linear = max(fits, key=lambda fit: fit[0])
    best, needed = linear, score + _MIN_EXPONENT_GAIN * linear.variances.size
    for curves_first in (True, False):
        previous = score
        for exponent in _EXPONENTS:
            curved = _Standardised(first if curves_first else second, exponent)
            problem = _Problem(curved, images[1]) if curves_first else _Problem(images[0], curved)
            found, fit = problem.refine(linear.weights, priors, _SEARCH_ITERATIONS)
            if found < previous:
                break
            if found > needed:
                needed, best = found, fit
            previous = found
    return best


class _Standardised:
    """An image's pixels, centred and scaled. Many bands are reduced to principal components.

    `rounding` is the variance that rounding to the stored numbers gives each row of `values`.
    """

    def __init__(self, image: np.ndarray, exponent: float = 1) -> None:
        values = powered(image.astype(np.float64), exponent)
        ordered = np.sort(values[:, :_SEARCH_PIXELS], axis=1)
        low, centres, high = (ordered[:, int(at * ordered.shape[1])] for at in (0.02, 0.5, 0.98))
        scales = np.where(high > low, (high - low) / 4, values.std(axis=1) + 1e-30)
        gaps = np.diff(ordered, axis=1) / scales[:, None]
        steps = np.minimum(np.where(gaps > 0, gaps, np.inf).min(axis=1), _MAX_ROUNDING_STEP)
        values, basis = (values - centres[:, None]) / scales[:, None], np.eye(len(values))
        if len(values) > _MAX_COMPONENTS:
            basis = principal_axes(np.cov(np.clip(values, -5, 5)), _MAX_COMPONENTS)[1]
            values = basis @ values
        self.values, self.exponent, self.centres = values, exponent, centres
        self.from_bands, self.to_bands = basis / scales, basis.T * scales[:, None]
        self.rounding = basis**2 @ steps**2 / 12


class _Problem:
    """The fitting problem. `values` has the first image's bands, and then the second's."""

    def __init__(self, first: _Standardised, second: _Standardised) -> None:
        self._images, self._split = (first, second), len(first.values)
        self.values = np.concatenate([first.values, second.values])
        self._rounding = np.concatenate([first.rounding, second.rounding])

    def priors(self) -> np.ndarray:
        """Weights that keep a large, uniform cover such as the sea from setting the noise alone."""
        values = np.clip(self.values, -100, 100).astype(np.float32)
        anchors, squares = values[:, :_ANCHORS], (values**2).sum(axis=0)
        limits = (squares[:_ANCHORS] - len(values) * _ALIKE**2) / 2
        near = anchors.T @ values - squares / 2 > limits[:, None]
        return _MAX_PROPORTION / np.maximum(near.sum(axis=0) / len(near), _MAX_PROPORTION)

    def halves(self) -> list[np.ndarray]:
        """The pixels on either side of the main axes of the residuals of a plain regression.

        One half is mostly unchanged if many small patches changed alike, as in a harvest.
        """
        first, second = np.split(self.values - self.values.mean(axis=1)[:, None], [self._split])
        residuals = second - second @ first.T @ np.linalg.pinv(first @ first.T) @ first
        axes = principal_axes(residuals @ residuals.T, min(len(second), _SPLIT_AXES))[1]
        below = axes @ residuals < 0
        return [*below, *~below]

    def refine(self, weights: np.ndarray, priors: np.ndarray, iterations: int) -> tuple[float, Mad]:
        """Iterate from these weights. Returns the fit's score, and the fit."""
        split = self._split
        count = min(split, len(self.values) - split)
        rate = weight_rate(count)
        for iteration in range(iterations):
            means = self.values @ weights / weights.sum()
            centred = self.values - means[:, None]
            covariance = (centred * weights) @ centred.T / weights.sum()
            *axes, correlations = _canonical(covariance + np.diag(self._rounding), split)
            both = np.hstack([axes[0], -axes[1]])
            floors = np.maximum(both**2 @ self._rounding, _MIN_VARIANCE)
            shrinkage = 1 + rate if iteration else 1
            variances = np.maximum(2 * (1 - correlations) * shrinkage, floors)
            chi_squared = (1 / variances) @ (both @ centred) ** 2
            weights = priors * np.exp(-np.minimum(rate / 2 * chi_squared, 50))
        sides = (
            Variates(image.exponent, image.centres + image.to_bands @ mean, own @ image.from_bands)
            for image, mean, own in zip(self._images, np.split(means, [split]), axes)
        )
        mad = Mad(next(sides), next(sides), variances, floors, weights, priors)
        unchanged = min(weights.sum() / priors.sum() * (1 + rate) ** (count / 2), 1)
        return _score(mad, unchanged), mad


def _score(mad: Mad, unchanged: float) -> float:
    """The mutual information of the unchanged pixels, reduced if they are a minority.

    A fit can also hide a large, uniform change such as a fire, by ignoring the bands that show it.
    It then explains more pixels but has less information, so a majority counts for little more.
    """
    information = -np.log1p(-(mad.correlations**2)).sum() / 2
    return float(information * min(unchanged / _ENOUGH_UNCHANGED, 1) + _PIXEL_BONUS * unchanged)


def _canonical(covariance: np.ndarray, split: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's canonical axes, one in each row, and their correlations in decreasing order."""
    first, second = _whitening(covariance[:split, :split]), _whitening(covariance[split:, split:])
    left, correlations, right = np.linalg.svd(first.T @ covariance[:split, split:] @ second, False)
    return left.T @ first.T, right @ second.T, correlations


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """The small ridge lets one band repeat another."""
    variances, directions = np.linalg.eigh(covariance)
    return directions / np.sqrt(np.maximum(variances, 0) + 1e-6 * variances[-1] + 1e-12)
