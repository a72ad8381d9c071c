"""An accuracy figure with the doubt that belongs to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .confusion import Confusion

# Folds train on each other's units, so their errors vary more than they seem to.
_SHARED_TRAINING = 1.5


@dataclass(frozen=True)
class AccuracyEstimate:
    """`units` counts the polygons or blocks held out, which are the independent observations.

    `by_unit` holds their right pixels and all their pixels.
    """

    confusion: Confusion
    interval: tuple[float, float]
    units: int
    fold_accuracies: Sequence[float] = ()
    by_unit: np.ndarray = field(default_factory=lambda: np.zeros((2, 0)), compare=False, repr=False)

    def clearly_beats(self, other: AccuracyEstimate) -> bool:
        """A paired test at 5 %, for two estimates on the same units."""
        (right, sizes), theirs = self.by_unit, other.by_unit[0]
        if sizes.size < 2:
            return False
        doubt = math.sqrt(_jackknife_variance(right - theirs, sizes) * _SHARED_TRAINING)
        return bool((right - theirs).sum() / sizes.sum() > _students_t(sizes) * doubt + 1e-12)


def estimate(
    names: Sequence[str],
    mapped: np.ndarray,
    reference: np.ndarray,
    weights: np.ndarray,
    unit: np.ndarray,
    fold: np.ndarray | None = None,
    single_place_classes: Sequence[int] = (),
) -> AccuracyEstimate:
    """`fold` is given for cross-validation.

    `single_place_classes` were tested on parts of the very polygon that they were trained on.
    """
    right = (mapped == reference) * weights
    unit = np.unique(unit, return_inverse=True)[1]
    by_unit = np.array([np.bincount(unit, right), np.bincount(unit, weights)])
    confusion, count = Confusion.tally(names, mapped, reference, weights), by_unit.shape[1]
    if fold is None:
        return AccuracyEstimate(confusion, cluster_interval(*by_unit), count, (), by_unit)
    by_fold = [float(right[fold == f].sum() / weights[fold == f].sum()) for f in np.unique(fold)]
    # Parts of one polygon say nothing of how the next polygon would fare.
    right_apart, sizes_apart = by_unit[
        :, np.unique(unit[~np.isin(reference, single_place_classes)])
    ]
    interval = cluster_interval(right_apart, sizes_apart, confusion.overall, _SHARED_TRAINING)
    return AccuracyEstimate(confusion, interval, count, by_fold, by_unit)


def cluster_interval(
    right: np.ndarray, sizes: np.ndarray, share: float | None = None, inflation: float = 1
) -> tuple[float, float]:
    """A 95 % Wilson interval about `share`, for as many independent pixels as the units are worth.

    Pixels of one polygon are right or wrong together, so the variance comes from leaving out one
    unit at a time, and is widened by Student's t for the few units that there are.
    """
    if sizes.size < 2:
        return 0.0, 1.0
    share = right.sum() / sizes.sum() if share is None else share
    variance = inflation * _jackknife_variance(right, sizes)
    # No error in a few polygons does not show that the next one would have none.
    worth = min(sizes.sum(), 4 * _equal_units(sizes))
    if variance > 1e-20:
        worth = max(min(worth, share * (1 - share) / variance), 1)
    reach = _students_t(sizes) ** 2 / worth
    half = math.sqrt(reach * share * (1 - share) + reach**2 / 4) / (1 + reach)
    middle = (share + reach / 2) / (1 + reach)
    # Nor does one bad polygon show that others would have errors, so the top is not drawn in.
    return max(float(middle - half), 0.0), min(float(max(middle, share) + half), 1.0)


def _jackknife_variance(right: np.ndarray, sizes: np.ndarray) -> float:
    return float((sizes.size - 1) * np.var((right.sum() - right) / (sizes.sum() - sizes)))


def _equal_units(sizes: np.ndarray) -> float:
    """How many units of equal size would tell as much."""
    return float(sizes.sum() ** 2 / (sizes**2).sum())


def _students_t(sizes: np.ndarray) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(_equal_units(sizes) - 1, 2), 0.975))
