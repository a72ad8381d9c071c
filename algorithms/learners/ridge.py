"""Ridge regression (Hoerl and Kennard, 1970)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import Progress
from ..stored import expect, expect_array
from .learner import Predictor
from .regressor import Regressor, Rows


@dataclass(frozen=True, eq=False)
class WeightedSum(Predictor):
    kind = "weighted sum"
    weights: np.ndarray
    intercept: float = 0.0

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float64, (None,), "weights")
        expect(np.isfinite(self.weights).all(), "weights")

    @property
    def shape(self) -> tuple[int, int]:
        return self.weights.size, 1

    def scores(self, values: np.ndarray) -> np.ndarray:
        total = np.full(values.shape[1], float(self.intercept))
        # Not a matrix product, whose rounding depends on how many rows are given.
        for weight, column in zip(self.weights, values):
            total += weight * column.astype(float)
        return total.astype(np.float32)[None]


@dataclass(frozen=True)
class Ridge(Regressor):
    """The penalty is chosen by leave-one-out error."""

    def fit(self, rows: Rows, seed: int, progress: Progress) -> WeightedSum:
        from sklearn.linear_model import RidgeCV

        fitted = RidgeCV(alphas=np.logspace(-2, 5, 15)).fit(
            rows.values.T.astype(float), rows.target
        )
        return WeightedSum(fitted.coef_, float(fitted.intercept_))
