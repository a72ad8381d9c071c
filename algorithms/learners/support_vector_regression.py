"""Support vector regression with a Gaussian kernel (Drucker and others, 1997)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import Progress
from ..stored import expect_array
from .learner import Predictor
from .regressor import Regressor, Rows

# libsvm's time grows with the square of the rows, and it cannot be cancelled.
_MOST_ROWS = 2500


@dataclass(frozen=True, eq=False)
class KernelSum(Predictor):
    kind = "kernel sum"
    vectors: np.ndarray
    weights: np.ndarray
    intercept: float
    gamma: float

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float64, (None,), "kernel weights")
        expect_array(self.vectors, np.float32, (self.weights.size, None), "support vectors")

    @property
    def shape(self) -> tuple[int, int]:
        return self.vectors.shape[1], 1

    def scores(self, values: np.ndarray) -> np.ndarray:
        vectors, values = self.vectors.astype(float), values.astype(float)
        distances = (
            (vectors**2).sum(axis=1)[:, None] + (values**2).sum(axis=0) - 2 * vectors @ values
        )
        return (self.weights @ np.exp(-self.gamma * distances) + self.intercept).astype(np.float32)[
            None
        ]


@dataclass(frozen=True)
class SupportVectorRegression(Regressor):
    """The kernel's coefficient is `gamma` over the features' total variance."""

    grid = {"cost": (0.3, 1, 5), "gamma": (0.25, 1)}  # noqa: RUF012
    cost: float = 1.0
    gamma: float = 0.5

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Predictor:
        from sklearn.svm import SVR

        rows = rows.thinned(_MOST_ROWS, seed)
        gamma = self.gamma / max(float(rows.values.var(axis=1).sum()), 1)
        progress.check()
        fitted = SVR(C=self.cost, gamma=gamma).fit(rows.values.T, rows.target)
        vectors = np.ascontiguousarray(rows.values.T[fitted.support_])
        return KernelSum(vectors, fitted.dual_coef_[0], float(fitted.intercept_[0]), gamma)
