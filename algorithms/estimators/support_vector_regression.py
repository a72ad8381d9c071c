"""Support vector regression with a Gaussian kernel (Drucker and others, 1997)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit
from .kernel_machine import KernelMachine

# libsvm cannot be cancelled, and its time grows with the features and the square of the rows.
_MAX_ROWS, _MAX_WORK = 2500, 60 * 2500**2


@dataclass(frozen=True)
class SupportVectorRegression(Estimator):
    """The kernel's coefficient is `gamma` divided by the features' total variance."""

    param_grid = {"cost": (0.3, 1, 5), "gamma": (0.25, 1)}  # noqa: RUF012
    cost: float = 1.0
    gamma: float = 0.5

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        from sklearn.svm import SVR

        features = len(samples.features)
        samples = samples.random_subset(min(_MAX_ROWS, int((_MAX_WORK / features) ** 0.5)), seed)
        gamma = self.gamma / max(float(samples.features.var(axis=1).sum()), 1)
        context.check()
        fitted = SVR(C=self.cost, gamma=gamma).fit(samples.features.T, samples.target)
        return Fit(KernelMachine.from_sklearn(fitted, np.zeros(features), np.ones(features)))
