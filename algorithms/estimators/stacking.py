"""Regressions that combine others: the automatic blend, and the stack (Wolpert, 1992)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Optional

import numpy as np

from ..context import RunContext
from ..learning.cross_validation import ALWAYS_TRAINED, CrossValidator
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..stored import expect
from .boosting import GradientBoosting
from .cat_boost import CatBoost
from .forest import ExtraRegressionTrees
from .ridge import Ridge, WeightedSum
from .support_vector_regression import SupportVectorRegression
from .xg_boost import XgBoost

# With fewer rows, fitted weights are mostly noise, and the plain mean does as well.
_ROWS_FOR_WEIGHTS = 2000


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """The weighted sum `top` of the members' predictions, plus a `correction` that reads them too."""

    kind = "blend"
    members: tuple[Predictor, ...]
    top: WeightedSum
    correction: Optional[Predictor] = None

    def __post_init__(self) -> None:
        expect({member.shape for member in self.members} == {self.shape}, "blend members")
        for part in (self.top, self.correction or self.top):
            expect(part.shape == (len(self.members), 1), "blend")

    @property
    def shape(self) -> tuple[int, int]:
        return self.members[0].shape[0], 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        predictions = np.concatenate([member.decision_function(values) for member in self.members])
        correction = self.correction.decision_function(predictions) if self.correction else 0
        return self.top.decision_function(predictions) + correction


@dataclass(frozen=True)
class AutomaticBlend(Estimator):
    """Gradient boosting, ridge, extra trees and SVR: their mean or, on a large table, a weighted sum."""

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        large = len(samples) >= _ROWS_FOR_WEIGHTS
        boosting = GradientBoosting(rate=0.05, depth=5) if large else GradientBoosting()
        members = [boosting, Ridge(), ExtraRegressionTrees(trees=50), SupportVectorRegression()]
        weights = np.full(len(members), 1 / len(members))
        if large:
            folds = CrossValidator.of(samples, seed, 4)
            one_fold = replace(folds, fold=np.where(folds.fold == 1, 1, ALWAYS_TRAINED))
            predictions = np.array(
                [one_fold.predict_values(m, samples, seed, context) for m in members]
            )
            weights = _weights(predictions[:, one_fold.tested], samples.target[one_fold.tested])
        kept = np.flatnonzero(weights)
        fitted = tuple(members[index].fit(samples, seed, context).predictor for index in kept)
        return Fit(Blend(fitted, WeightedSum(weights[kept])))


@dataclass(frozen=True)
class Stack(Estimator):
    """CatBoost and gradient boosting, with XGBoost as the final estimator.

    On its own, XGBoost turns two good predictions into a worse step function. So it starts from
    their best weighted mean, and its shallow trees only correct that.
    """

    members: Sequence[Estimator] = (CatBoost(), GradientBoosting())

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        folds = CrossValidator.of(samples, seed, 4)
        predictions = np.array(
            [folds.predict_values(m, samples, seed, context) for m in self.members], "f4"
        )
        top = WeightedSum(_weights(predictions, samples.target))
        errors = Dataset.of(predictions, samples.target - top.predict_values(predictions))
        leaf = max(len(samples) // 10, 1)
        corrector = XgBoost(trees=30, rate=0.03, depth=2, leaf=leaf, features=1)
        fitted = tuple(member.fit(samples, seed, context).predictor for member in self.members)
        return Fit(Blend(fitted, top, corrector.fit(errors, seed, context).predictor))


def _weights(predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares, with no weight negative and a sum of 1."""
    from scipy.optimize import nnls

    # With a sum of 1 the blend's error is the blend of the errors; the last row asks for that sum.
    errors = (predictions - target).T / np.sqrt(target.size)
    system = np.vstack([errors, np.ones(len(predictions))])
    weights = nnls(system, np.append(np.zeros(target.size), 1))[0]
    return weights / weights.sum()
