"""Accuracy and error-adjusted areas from a stratified random sample.

These are the ratio estimators of Stehman (2014). Where the strata are the map's classes, they
equal those of Olofsson and others (2014). No interval is narrower than Wilson's for points with
no error.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .confusion import Confusion

_Z = 1.96


class Proportion(NamedTuple):
    """A proportion, and half the width of its 95 % interval."""

    value: float
    half_width: float

    @property
    def interval(self) -> tuple[float, float]:
        return max(self.value - self.half_width, 0.0), min(self.value + self.half_width, 1.0)


@dataclass(frozen=True)
class AreaAdjustedAccuracy:
    """Area-weighted accuracies. `confusion` and `areas` hold proportions of the map's area.

    `users`, `producers` and `areas` have one entry per class.
    """

    confusion: Confusion
    overall: Proportion
    users: Sequence[Proportion]
    producers: Sequence[Proportion]
    areas: Sequence[Proportion]


def adjust(
    names: Sequence[str],
    mapped: np.ndarray,
    reference: np.ndarray,
    stratum: np.ndarray,
    sizes: np.ndarray,
) -> AreaAdjustedAccuracy:
    """Estimate accuracies and areas from the classes and the stratum of each point.

    `sizes` are the areas of the strata, in any unit. A point whose `mapped` is -1 lies off the map,
    and shows how much of its stratum does. A stratum with no point adds to no class's area.
    """
    counts = np.bincount(stratum, minlength=sizes.size)
    weights = sizes[stratum] / counts[stratum]
    on_map = mapped >= 0

    def proportion(part: np.ndarray, whole: np.ndarray) -> Proportion:
        total = weights @ whole
        if not total:
            return Proportion(math.nan, math.nan)
        value = weights @ part / total
        errors = part - value * whole
        means = np.bincount(stratum, errors, sizes.size) / np.maximum(counts, 1)
        squares = np.bincount(stratum, (errors - means[stratum]) ** 2, sizes.size)
        # One point gives no variance, so its stratum gets the largest possible one.
        worst_case = np.bincount(stratum, whole, sizes.size) / 4
        variances = np.where(counts > 1, squares / np.maximum(counts - 1, 1), worst_case)
        variance = sizes**2 @ (variances / np.maximum(counts, 1))
        return Proportion(float(value), float(_Z * math.sqrt(variance) / total))

    def undetected(members: np.ndarray) -> float:
        """The error rate that these points could all miss: Wilson's bound at Kish's sample size."""
        chosen = weights[members]
        return (
            float(_Z**2 / (chosen.sum() ** 2 / (chosen @ chosen) + _Z**2)) if chosen.size else 0.0
        )

    def accuracy(members: np.ndarray) -> Proportion:
        # Points that are all correct have no variance, but do not show that the map has no errors.
        value, half_width = proportion(correct & members, members)
        return Proportion(value, max(half_width, undetected(members)))

    def area(index: int) -> Proportion:
        value, half_width = proportion(truths[index], on_map)
        members = truths[index] | (mapped == index)
        least = undetected(members) * float(weights @ members / (weights @ on_map))
        return Proportion(sampled * value, sampled * max(half_width, least))

    correct, classes = mapped == reference, range(len(names))
    truths = [(reference == index) & on_map for index in classes]
    sampled = sizes[counts > 0].sum() / sizes.sum()
    proportions = weights[on_map] / weights[on_map].sum()
    return AreaAdjustedAccuracy(
        Confusion.tally(names, mapped[on_map], reference[on_map], proportions),
        accuracy(on_map),
        [accuracy(mapped == index) for index in classes],
        [accuracy(members) for members in truths],
        [area(index) for index in classes],
    )
