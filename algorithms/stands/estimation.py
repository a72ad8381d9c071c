"""The model-assisted estimator: a map's mean, corrected by its errors at the field plots."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

# A compartment needs this many plots, or clusters of plots, to be corrected by them alone.
ENOUGH_PLOTS = 6
_PLOTS_FOR_SLOPE = 10
# The proportions of the error variance that may lie between compartments, and the powers of the
# area by which that variance may fall. All are averaged over.
_CORRELATIONS, _AREA_POWERS = ((np.arange(20) + 0.5) / 20) ** 1.5, (0, 0.5)
# (z⁴ + 2z² − 3) / 18 at z = 1.96, from the Edgeworth expansion of a two-sided t interval.
_SKEWNESS_FACTOR, _MAX_SKEWNESS = 1.08, 2


class Sample(NamedTuple):
    """For each plot: the map's value, the field value minus that, its compartment and its cluster.

    A plot outside every compartment has the compartment -1.
    """

    mapped: np.ndarray
    residual: np.ndarray
    compartment: np.ndarray
    cluster: np.ndarray


class Estimate(NamedTuple):
    """Means per hectare, with their variances, degrees of freedom and the residuals' skewness."""

    mean: np.ndarray
    variance: np.ndarray
    freedom: np.ndarray
    skewness: float = 0.0

    @property
    def margin(self) -> np.ndarray:
        """Half of the 95 % confidence interval. Student's t alone is too narrow for skewed errors."""
        widening = 1 + _SKEWNESS_FACTOR * self.skewness**2 / (self.freedom + 1)
        return stdtrit(self.freedom, 0.975) * widening * np.sqrt(self.variance)


class Estimates(NamedTuple):
    """`is_direct` marks the compartments that were corrected by their own plots alone."""

    compartments: Estimate
    whole: Estimate
    is_direct: np.ndarray


def estimate_means(sample: Sample, map_means: np.ndarray, areas: np.ndarray) -> Estimates:
    """Estimate the mean of each compartment, and that of all together. Every area must be positive.

    Each compartment with enough plots is a stratum, and the others form one more stratum. The
    whole is the sum of the strata, so the compartments' totals add up to it.
    """
    count, inside = areas.size, sample.compartment >= 0
    weights = areas / areas.sum()
    direct, clusters = _mean_residuals(sample, sample.compartment, count)
    enough = min(ENOUGH_PLOTS, np.unique(sample.cluster).size)
    is_direct = clusters >= enough
    correction, variance, freedom = (part.copy() for part in direct[:3])
    strata = [weights[is_direct], *(part[is_direct] for part in direct[:3])]
    covariance = 0.0
    if (few := ~is_direct).any():
        proportions = np.where(few, areas, 0) / areas[few].sum()
        modelled, together = _small_areas(sample, map_means, areas, proportions)
        in_rest = np.where(inside & few[sample.compartment], 0, -1)
        rest, rest_clusters = _mean_residuals(sample, in_rest, 1)
        if rest_clusters[0] < enough:
            # The model's correction then comes largely from the plots of the other strata.
            rest, borrowed = together, clusters[is_direct] / np.unique(sample.cluster).size
            covariance = weights[few].sum() * np.sum(borrowed * strata[0] * strata[2])
        shift = rest.mean[0] - together.mean[0]
        correction[few] = modelled.mean[few] + shift
        variance[few], freedom[few] = modelled.variance[few] + shift**2, modelled.freedom[few]
        strata = [np.append(*pair) for pair in zip(strata, (weights[few].sum(), *rest[:3]))]
    parts = strata[0] ** 2 * strata[2]
    # Satterthwaite's degrees of freedom.
    pooled = 1 / np.sum((parts / parts.sum()) ** 2 / strata[3]) if parts.any() else strata[3].sum()
    skewness = _skewness(sample.residual)
    each = Estimate(map_means + correction, variance, freedom, skewness)
    whole = Estimate(weights @ each.mean, parts.sum() + 2 * covariance, pooled, skewness)
    return Estimates(each, whole, is_direct)


def _skewness(values: np.ndarray) -> float:
    """The absolute skewness, up to a limit."""
    deviation = max(float(values.std()), 1e-30)
    return min(abs(float(np.mean(((values - values.mean()) / deviation) ** 3))), _MAX_SKEWNESS)


def _mean_residuals(sample: Sample, group: np.ndarray, count: int) -> tuple[Estimate, np.ndarray]:
    """Each group's mean residual, and its number of clusters. Group -1 is left out."""
    used = group >= 0
    group, residual = group[used], sample.residual[used]
    plots = np.maximum(np.bincount(group, minlength=count), 1)
    mean = np.bincount(group, residual, count) / plots
    unit_group, unit = _units(group, sample.cluster[used])
    clusters = np.bincount(unit_group, minlength=count)
    squares = np.bincount(unit_group, np.bincount(unit, residual - mean[group]) ** 2, count)
    freedom = np.maximum(clusters - 1, 1)
    variance = squares * clusters / freedom / plots**2
    # A few equal residuals, as on a clearing, do not show that the map has no error there.
    is_constant = variance <= 1e-12 * sample.residual.var()
    variance = np.where(is_constant, sample.residual.var() / np.maximum(clusters, 1), variance)
    return Estimate(mean, variance, freedom.astype(float)), clusters


def _units(group: np.ndarray, cluster: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A unit is the part of a cluster in one group. Returns each unit's group and each plot's unit."""
    span = cluster.max(initial=0) + 1
    keys, unit = np.unique(group * span + cluster, return_inverse=True)
    return keys // span, unit


def _small_areas(
    sample: Sample, map_means: np.ndarray, areas: np.ndarray, proportions: np.ndarray
) -> tuple[Estimate, Estimate]:
    """Predict each compartment's mean residual, and their mean weighted by `proportions`.

    The model is residual = a + b × map + compartment's effect + noise. Few plots say little about
    the effects' variance, so its possible values are weighted by their restricted likelihood.
    """
    count = proportions.size + 1  # the last group holds the plots outside every compartment
    group, unit = _units(sample.compartment % count, sample.cluster)
    mapped, y = (np.bincount(unit, part) / np.bincount(unit) for part in sample[:2])
    x, targets = np.ones((y.size, 1)), np.ones((count, 1))
    if y.size >= _PLOTS_FOR_SLOPE and mapped.std() > 1e-6 * np.abs(mapped).max():
        x = np.column_stack([x, (mapped - mapped.mean()) / mapped.std()])
        scaled = np.append((map_means - mapped.mean()) / mapped.std(), 0)
        targets = np.column_stack([targets, scaled])
    sizes, freedom = np.bincount(group, minlength=count), y.size - x.shape[1]
    both = np.column_stack([x, y])
    means = np.column_stack([np.bincount(group, c, count) for c in both.T])
    means /= np.maximum(sizes, 1)[:, None]
    likelihoods, predictions, variances = [], [], []
    relative_areas = np.append(areas / np.average(areas, weights=areas), 1)
    for correlation, power in product(_CORRELATIONS, _AREA_POWERS):
        ratio = correlation / (1 - correlation) / relative_areas**power
        shrinkage = sizes * ratio / (1 + sizes * ratio)
        products = both.T @ both - (means.T * shrinkage * sizes) @ means
        inverse = np.linalg.inv(products[:-1, :-1])
        coefficients = inverse @ products[:-1, -1]
        squares = max(products[-1, -1] - coefficients @ products[:-1, -1], 1e-30)
        determinant = np.log1p(sizes * ratio).sum() - np.linalg.slogdet(inverse)[1]
        likelihoods.append(-(determinant + freedom * np.log(squares)) / 2)
        contrasts = (targets - shrinkage[:, None] * means[:, :-1])[:-1]
        predicted = contrasts @ coefficients + (shrinkage * means[:, -1])[:-1]
        contrasts = np.vstack([contrasts, proportions @ contrasts])
        effects = (ratio * (1 - shrinkage))[:-1]
        spread = np.append(effects, proportions**2 @ effects)
        spread += np.sum(contrasts @ inverse * contrasts, axis=1)
        predictions.append(np.append(predicted, proportions @ predicted))
        variances.append(squares / freedom * spread)
    weights = np.exp(np.array(likelihoods) - max(likelihoods))
    mean = np.average(predictions, 0, weights)
    variance = np.average(np.array(variances) + (np.array(predictions) - mean) ** 2, 0, weights)
    freedoms = np.full(count, float(freedom))
    each = Estimate(mean[:-1], variance[:-1], freedoms[:-1])
    return each, Estimate(mean[-1:], variance[-1:], freedoms[-1:])
