"""Feature scales and class means, for the estimators that measure distances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .dataset import Dataset


def spreads(values: np.ndarray) -> np.ndarray:
    """Each feature's standard deviation, or 1 where it is constant."""
    deviations = values.std(axis=1, dtype=np.float64)
    return np.where(deviations > 0, deviations, 1.0)


def feature_scales(samples: Dataset, standardise: bool | None) -> np.ndarray:
    """What to divide the features by. None standardises unless all are the image's own bands."""
    wanted = not samples.bands_only if standardise is None else standardise
    return spreads(samples.features) if wanted else np.ones(len(samples.features))


def by_class(samples: Dataset) -> list[np.ndarray]:
    """Each class's values (features, n) in float64; n may be 0."""
    classes = range(len(samples.class_names))
    return [samples.features[:, samples.target == index].astype(np.float64) for index in classes]


def class_means(members: list[np.ndarray]) -> np.ndarray:
    """(classes, features). A class with no samples lies infinitely far away."""
    far = np.full(len(members[0]), np.inf)
    return np.array([values.mean(axis=1) if values.size else far for values in members])


def proportions(weights: np.ndarray) -> np.ndarray:
    """Scale each pixel's weights (classes, n), in place, to sum to 1. Weights that are all 0 stay 0."""
    total = np.zeros(weights.shape[1], weights.dtype)
    for row in weights:  # np.sum adds in an order that depends on the array's shape
        total += row
    weights /= np.where(total > 0, total, 1)
    return weights
