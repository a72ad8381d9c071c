"""Selection of numeric fields by the Lasso (Tibshirani, 1996)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import limits
from ..context import RunContext
from ..estimators.ridge import centred_products
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset

_ALPHAS = (1, 0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.02, 0.01, 0.005, 0.003, 0.002, 0.001)
_FOLDS = 5


class LassoSelection(NamedTuple):
    alpha: float
    coefficients: np.ndarray
    kept: np.ndarray


@dataclass(frozen=True)
class Lasso:
    """Keeps the fields whose coefficient exceeds `threshold`. With no `alpha`, it is searched."""

    alpha: float | None = None
    threshold: float = 0.05

    def __post_init__(self) -> None:
        limits.require_range("The Lasso's threshold", self.threshold, 0, 1)
        if self.alpha is not None:
            limits.require_range("The Lasso's α", self.alpha, 0.0001, 10)

    def select(self, rows: Dataset, seed: int, context: RunContext) -> LassoSelection:
        """If no field passes, the one most correlated with the target is kept."""
        alpha = self.alpha or _best_alpha(rows, seed, context)
        coefficients = _path(rows, [*(a for a in _ALPHAS if a > alpha), alpha], context)[0][-1]
        kept = np.abs(coefficients) > self.threshold
        if not kept.any():
            kept[np.abs(rows.features @ rows.target).argmax()] = True
        return LassoSelection(alpha, coefficients, kept)


def _best_alpha(rows: Dataset, seed: int, context: RunContext) -> float:
    errors = np.zeros(len(_ALPHAS))
    for train, test in CrossValidator.of(rows, seed, _FOLDS).split():
        coefficients, intercepts = _path(rows.where(train), list(_ALPHAS), context)
        predicted = coefficients @ rows.features[:, test] + intercepts[:, None]
        errors += ((predicted - rows.target[test]) ** 2).sum(axis=1)
    return _ALPHAS[errors.argmin()]


def _path(rows: Dataset, alphas: list[float], context: RunContext) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients (alphas, features) and intercepts. Each fit starts from the one before."""
    from sklearn.linear_model import lasso_path

    (means, gram, moments), mean = centred_products(rows, context), rows.target.mean()
    values, target = (rows.features - means[:, None]).T, rows.target - mean
    options = {"precompute": gram, "Xy": moments, "max_iter": 50_000, "check_input": False}
    path = [np.zeros(means.size)]
    for alpha in alphas:
        context.check()
        step = lasso_path(values, target, alphas=[alpha], coef_init=path[-1].copy(), **options)
        path.append(step[1][:, 0].copy())
    coefficients = np.array(path[1:])
    return coefficients, mean - coefficients @ means
