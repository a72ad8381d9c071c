"""An accuracy with its confidence interval."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .confusion import Confusion

# Folds share training groups, so the variance of their errors is larger than it appears.
_VARIANCE_INFLATION = 1.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


@dataclass(frozen=True)
class AccuracyEstimate:
    """A confusion matrix, and the 95 % interval of its overall accuracy.

    `units` is the number of held-out groups, which are the independent observations. `by_group` (2,
    groups) holds the number of correct pixels and of all pixels in each group.
    """

    confusion: Confusion
    interval: tuple[float, float]
    units: int
    fold_accuracies: Sequence[float] = ()
    by_group: np.ndarray = field(
        default_factory=lambda: np.zeros((2, 0)), compare=False, repr=False
    )

    def clearly_beats(self, other: AccuracyEstimate) -> bool:
        """A paired test at 5 %, for two estimates on the same groups."""
        (correct, sizes), other_correct = self.by_group, other.by_group[0]
        if sizes.size < 2:
            return False
        lead = correct - other_correct
        standard_error = math.sqrt(_jackknife_variance(lead, sizes) * _VARIANCE_INFLATION)
        return bool(lead.sum() / sizes.sum() > _students_t(sizes) * standard_error + 1e-12)


def estimate(
    names: Sequence[str],
    mapped: np.ndarray,
    reference: np.ndarray,
    weights: np.ndarray,
    group: np.ndarray,
    fold: np.ndarray | None = None,
    single_group_classes: Sequence[int] = (),
) -> AccuracyEstimate:
    """Estimate the accuracy from the mapped and the reference class of each sample.

    `fold` is given for cross-validation. The `single_group_classes` were tested on parts of the
    same polygon that they were trained on.
    """
    correct = (mapped == reference) * weights
    group = np.unique(group, return_inverse=True)[1]
    by_group = np.array([np.bincount(group, correct), np.bincount(group, weights)])
    confusion, count = Confusion.tally(names, mapped, reference, weights), by_group.shape[1]
    if fold is None:
        return AccuracyEstimate(confusion, cluster_interval(*by_group), count, (), by_group)
    by_fold = [float(correct[fold == f].sum() / weights[fold == f].sum()) for f in np.unique(fold)]
    # Parts of one polygon do not show how accurate another polygon would be.
    apart = by_group[:, np.unique(group[~np.isin(reference, single_group_classes)])]
    interval = cluster_interval(apart[0], apart[1], confusion.overall, _VARIANCE_INFLATION)
    return AccuracyEstimate(confusion, interval, count, by_fold, by_group)


def cluster_interval(
    correct: np.ndarray, sizes: np.ndarray, proportion: float | None = None, inflation: float = 1
) -> tuple[float, float]:
    """A 95 % Wilson interval around `proportion`, for the effective sample size of the groups.

    `correct` and `sizes` count the pixels of each group. The errors within a polygon are
    correlated, so the variance comes from a jackknife over the groups. Student's t allows for their
    small number.
    """
    if sizes.size < 2:
        return 0.0, 1.0
    proportion = correct.sum() / sizes.sum() if proportion is None else proportion
    variance = inflation * _jackknife_variance(correct, sizes)
    # No error in a few polygons does not show that the next one would have none.
    effective_size = min(sizes.sum(), 4 * _effective_groups(sizes))
    if variance > 1e-20:
        effective_size = max(min(effective_size, proportion * (1 - proportion) / variance), 1)
    ratio = _students_t(sizes) ** 2 / effective_size
    half_width = math.sqrt(ratio * proportion * (1 - proportion) + ratio**2 / 4) / (1 + ratio)
    middle = (proportion + ratio / 2) / (1 + ratio)
    # One bad polygon does not show that others have errors, so the upper bound is at least
    # half a width above the proportion itself.
    low, high = middle - half_width, max(middle, proportion) + half_width
    return max(float(low), 0.0), min(float(high), 1.0)


def _jackknife_variance(correct: np.ndarray, sizes: np.ndarray) -> float:
    return float((sizes.size - 1) * np.var((correct.sum() - correct) / (sizes.sum() - sizes)))


def _effective_groups(sizes: np.ndarray) -> float:
    """The number of equally large groups that would carry the same information."""
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _students_t(sizes: np.ndarray) -> float:
    return t_quantile(max(_effective_groups(sizes) - 1, 2))


def t_quantile(freedom: float) -> float:
    """The 97.5th percentile of Student's t, for one or more degrees of `freedom`.

    Newton's method solves for it, and Gauss-Legendre quadrature integrates the density.
    """
    power, quantile = (freedom + 1) / 2, 1.96
    peak = math.exp(math.lgamma(power) - math.lgamma(freedom / 2)) / math.sqrt(math.pi * freedom)
    for _ in range(9):
        positions = quantile * np.append((_NODES + 1) / 2, 1)
        density = peak * np.exp(-power * np.log1p(positions**2 / freedom))
        quantile += (0.475 - quantile / 2 * (density[:-1] @ _WEIGHTS)) / density[-1]
    return float(quantile)
