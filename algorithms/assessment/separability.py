"""Each class's signature, and how well pairs of classes can be told apart."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..context import current_context
from ..learning.dataset import Dataset

# With more bands than these, any two small classes would seem wholly separable.
MAX_BANDS = 15
COMPONENTS = 10
# Jeffries-Matusita distances, from 0 to 2, under which classes are confused and overlap.
POOR, GOOD = 1.5, 1.9


@dataclass(frozen=True)
class Signature:
    """The statistics of one class, with one value per band. All are NaN without pixels."""

    name: str
    pixels: int
    sites: int
    mean: np.ndarray
    deviation: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    def for_bands(self, bands: list[int]) -> Signature:
        statistics = np.array([self.mean, self.deviation, self.lowest, self.highest])
        return Signature(self.name, self.pixels, self.sites, *statistics[:, bands])


class Pair(NamedTuple):
    """Two class indices. Both measures run from 0 (identical) to 2 (fully separable)."""

    first: int
    second: int
    transformed_divergence: float
    jeffries_matusita: float

    @property
    def verdict(self) -> str:
        distance = self.jeffries_matusita
        return "poor" if distance < POOR else "fair" if distance < GOOD else "good"


def signatures(samples: Dataset) -> list[Signature]:
    """The weighted statistics of each class."""
    results = []
    for index, (name, sites) in enumerate(zip(samples.class_names, samples.group_counts)):
        members = samples.target == index
        values, weights = samples.features[:, members].astype(float), samples.weights[members]
        if not members.any():
            results.append(Signature(name, 0, 0, *np.full((4, len(values)), np.nan)))
            continue
        mean = np.average(values, 1, weights)
        variance = np.average((values - mean[:, None]) ** 2, 1, weights) * _bessel(weights.size)
        spread = np.sqrt(variance), values.min(axis=1), values.max(axis=1)
        results.append(Signature(name, round(weights.sum()), int(sites), mean, *spread))
    return results


def separability(samples: Dataset) -> list[Pair]:
    """Every pair of classes that have pixels, the least separable first."""
    present = np.flatnonzero(samples.class_counts).tolist()
    if len(present) < 2:
        return []
    max_axes = COMPONENTS if len(samples.feature_names) > MAX_BANDS else MAX_BANDS
    values = independent_axes(samples.features, max_axes)
    means, covariances = {}, {}
    for index in present:
        members = samples.target == index
        pixels, weights = values[:, members], samples.weights[members]
        means[index] = np.average(pixels, 1, weights)
        centred = pixels - means[index][:, None]
        covariances[index] = (centred * weights) @ centred.T / weights.sum() * _bessel(weights.size)
    pooled = np.mean([*covariances.values()], axis=0) + 1e-9 * np.eye(len(values))
    for index, covariance in covariances.items():
        # A singular covariance is shrunk towards the pooled one, by one pixel's weight per band.
        if np.linalg.eigvalsh(covariance)[0] < 1e-9:
            borrowed = len(values) / (len(values) + samples.class_counts[index] - 1)
            covariances[index] = (1 - borrowed) * covariance + borrowed * pooled
    pairs = []
    for first, second in combinations(present, 2):
        current_context().check()
        step = means[first] - means[second]
        pairs.append(Pair(first, second, *distances(step, covariances[first], covariances[second])))
    return sorted(pairs, key=lambda pair: pair.jeffries_matusita)


def distances(difference: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Transformed divergence and Jeffries-Matusita, from the means' difference and two covariances."""
    inverses, middle = np.linalg.inv([first, second]), (first + second) / 2
    divergence = np.trace((first - second) @ (inverses[1] - inverses[0])) / 2
    divergence += difference @ inverses.sum(axis=0) @ difference / 2
    logarithms = np.linalg.slogdet([middle, first, second])[1]
    bhattacharyya = difference @ np.linalg.solve(middle, difference) / 8
    bhattacharyya += logarithms @ [0.5, -0.25, -0.25]
    measures = -2 * np.expm1(-np.maximum([divergence / 8, bhattacharyya], 0))
    return float(measures[0]), float(measures[1])


def independent_axes(values: np.ndarray, max_axes: int) -> np.ndarray:
    """The first principal components of the standardised bands, each with variance 1.

    Constant and duplicate bands drop out. Neither measure changes under such a transformation.
    """
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    centred /= np.where(np.ptp(values, axis=1) > 0, centred.std(axis=1), np.inf)[:, None]
    variances, axes = np.linalg.eigh(centred @ centred.T / centred.shape[1])
    kept = np.flatnonzero(variances > 1e-9)[::-1][:max_axes]
    if not kept.size:
        return np.zeros((1, centred.shape[1]))
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ centred


def _bessel(count: int) -> float:
    """Bessel's correction, which makes a variance unbiased."""
    return count / max(count - 1, 1)
