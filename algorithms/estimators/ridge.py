"""Ridge regression (Hoerl and Kennard, 1970)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..stored import expect, expect_array

PENALTIES = np.logspace(-2, 5, 15)


@dataclass(frozen=True, eq=False)
class WeightedSum(Predictor):
    """A linear model: weights · features + intercept."""

    kind = "weighted sum"
    weights: np.ndarray
    intercept: float = 0.0

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float64, (None,), "weights")
        expect(np.isfinite(self.weights).all(), "weights")

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights.size, 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        total = np.full(values.shape[1], float(self.intercept))
        # Not a matrix product, whose rounding depends on how many rows are given.
        for weight, column in zip(self.weights, values):
            total += weight * column.astype(float)
        return total.astype(np.float32)[None]


@dataclass(frozen=True)
class Ridge(Estimator):
    """The penalty is chosen by generalised cross-validation (Golub, Heath and Wahba, 1979)."""

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        means, products, moments = centred_products(samples, context)
        eigenvalues, axes = np.linalg.eigh(products)
        projected = axes.T @ moments
        shrinkage = 1 / (np.maximum(eigenvalues, 0) + PENALTIES[:, None])
        explained = (projected**2 * shrinkage * (2 - eigenvalues * shrinkage)).sum(axis=1)
        freedom = len(samples) - 1 - (eigenvalues * shrinkage).sum(axis=1)
        # With hardly a degree of freedom left, a perfect fit says nothing.
        squares = len(samples) * samples.target.var() - explained
        errors = np.where(freedom >= 1, squares / np.maximum(freedom, 1) ** 2, np.inf)
        weights = axes @ (projected * shrinkage[errors.argmin() if freedom[-1] >= 1 else -1])
        return Fit(WeightedSum(weights, float(samples.target.mean() - weights @ means)))


def centred_products(samples: Dataset, context: RunContext) -> tuple[np.ndarray, ...]:
    """The features' means, and their centred products with each other and with the target."""
    means = samples.features.mean(axis=1, dtype=float)
    products, moments = np.zeros((means.size, means.size)), np.zeros(means.size)
    step = max((1 << 22) // means.size, 1)
    for first in range(0, len(samples), step):
        context.check()
        batch = samples.features[:, first : first + step] - means[:, None]
        products += batch @ batch.T
        moments += batch @ samples.target[first : first + step]
    return means, products, moments
