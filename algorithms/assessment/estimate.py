"""An accuracy figure with the doubt that belongs to it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .confusion import Confusion


@dataclass(frozen=True)
class Estimate:
    """`units` counts the polygons or blocks held out, which are the independent observations."""

    confusion: Confusion
    interval: tuple[float, float]
    units: int
    fold_accuracies: Sequence[float] = ()


def estimate(
    names: Sequence[str],
    mapped: np.ndarray,
    reference: np.ndarray,
    weights: np.ndarray,
    unit: np.ndarray,
    fold: np.ndarray | None = None,
) -> Estimate:
    right = (mapped == reference) * weights
    unit = np.unique(unit, return_inverse=True)[1]
    interval = cluster_interval(np.bincount(unit, right), np.bincount(unit, weights))
    by_fold = []
    if fold is not None:
        by_fold = [
            float(right[fold == f].sum() / weights[fold == f].sum()) for f in np.unique(fold)
        ]
    confusion = Confusion.tally(names, mapped, reference, weights)
    return Estimate(confusion, interval, int(unit.max()) + 1, by_fold)


def cluster_interval(right: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """A 95 % Wilson interval, for as many independent pixels as the units are worth.

    Pixels of one polygon are right or wrong together, so the variance comes from leaving out one
    unit at a time, and is widened by Student's t for the few units that there are.
    """
    from scipy.special import stdtrit

    if sizes.size < 2:
        return 0.0, 1.0
    total, share = sizes.sum(), right.sum() / sizes.sum()
    without_each = (right.sum() - right) / (total - sizes)
    variance = (sizes.size - 1) * np.var(without_each)
    equal_units = total**2 / (sizes**2).sum()
    # No error in a few polygons does not show that the next one would have none.
    worth = min(total, 4 * equal_units)
    if variance > 0:
        worth = max(min(worth, share * (1 - share) / variance), 1)
    reach = stdtrit(max(equal_units - 1, 2), 0.975) ** 2 / worth
    half = math.sqrt(reach * share * (1 - share) + reach**2 / 4)
    low, high = ((share + reach / 2 + side * half) / (1 + reach) for side in (-1, 1))
    return max(float(low), 0.0), min(float(high), 1.0)
