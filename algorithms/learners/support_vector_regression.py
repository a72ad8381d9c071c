"""Support vector regression with a Gaussian kernel (Drucker and others, 1997)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..progress import Progress
from .kernel_machine import KernelMachine
from .regressor import Regressor, Rows

# libsvm cannot be cancelled, and its time grows with the features and the square of the rows.
_MOST_ROWS, _MOST_WORK = 2500, 60 * 2500**2


@dataclass(frozen=True)
class SupportVectorRegression(Regressor):
    """The kernel's coefficient is `gamma` over the features' total variance."""

    grid = {"cost": (0.3, 1, 5), "gamma": (0.25, 1)}  # noqa: RUF012
    cost: float = 1.0
    gamma: float = 0.5

    def fit(self, rows: Rows, seed: int, progress: Progress) -> KernelMachine:
        from sklearn.svm import SVR

        features = len(rows.values)
        rows = rows.thinned(min(_MOST_ROWS, int((_MOST_WORK / features) ** 0.5)), seed)
        gamma = self.gamma / max(float(rows.values.var(axis=1).sum()), 1)
        progress.check()
        fitted = SVR(C=self.cost, gamma=gamma).fit(rows.values.T, rows.target)
        return KernelMachine.from_sklearn(fitted, np.zeros(features), np.ones(features))
