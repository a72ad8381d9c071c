"""Regressions that combine others: the automatic blend, and the stack (Wolpert, 1992)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

from ..progress import Progress
from ..stored import expect
from .boosting import GradientBoosting
from .cat_boost import CatBoost
from .learner import Predictor
from .regression_forest import ExtraRegressionTrees
from .regressor import Regressor, Rows, predict
from .ridge import Ridge, WeightedSum
from .support_vector_regression import SupportVectorRegression
from .xg_boost import XgBoost

# With fewer rows, fitted weights are mostly noise, and the plain mean does as well.
_ROWS_FOR_WEIGHTS = 2000


@dataclass(frozen=True, eq=False)
class Blend(Predictor):
    """A weighted sum of its members. `correction` also reads them, and is added to that."""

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

    def scores(self, values: np.ndarray) -> np.ndarray:
        found = np.concatenate([member.scores(values) for member in self.members])
        return self.top.scores(found) + (self.correction.scores(found) if self.correction else 0)


@dataclass(frozen=True)
class AutomaticBlend(Regressor):
    """Gradient boosting, ridge, extra trees and SVR: their mean or, on a large table, a weighted sum."""

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Blend:
        large = len(rows) >= _ROWS_FOR_WEIGHTS
        boosting = GradientBoosting(rate=0.05, depth=5) if large else GradientBoosting()
        members = [boosting, Ridge(), ExtraRegressionTrees(trees=50), SupportVectorRegression()]
        weights = np.full(len(members), 1 / len(members))
        if large:
            held = next(rows.folds(4, seed))
            found = _held_out(members, rows, held, seed, progress)
            weights = _weights(found, rows.target[held])
        kept = np.flatnonzero(weights)
        fitted = tuple(members[index].fit(rows, seed, progress) for index in kept)
        return Blend(fitted, WeightedSum(weights[kept]))


@dataclass(frozen=True)
class Stack(Regressor):
    """CatBoost and gradient boosting under XGBoost.

    Left to itself, XGBoost turns two good predictions into a worse staircase. So it starts from
    their best weighted mean, and its shallow trees only correct that.
    """

    packages = ("XGBoost", "CatBoost")
    members: Sequence[Regressor] = (CatBoost(), GradientBoosting())

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Blend:
        found = np.empty((len(self.members), len(rows)), np.float32)
        for held in rows.folds(4, seed):
            found[:, held] = _held_out(self.members, rows, held, seed, progress)
        top = WeightedSum(_weights(found, rows.target))
        errors = Rows(found, rows.target - predict(top, found), rows.units, np.full(len(found), -1))
        corrector = XgBoost(trees=30, rate=0.03, depth=2, leaf=max(len(rows) // 10, 1), features=1)
        fitted = tuple(member.fit(rows, seed, progress) for member in self.members)
        return Blend(fitted, top, corrector.fit(errors, seed, progress))


def _held_out(
    members: Sequence[Regressor], rows: Rows, held: np.ndarray, seed: int, progress: Progress
) -> np.ndarray:
    training, values = rows.where(~held), rows.values[:, held]
    return np.array([predict(member.fit(training, seed, progress), values) for member in members])


def _weights(found: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares, with no weight negative and a sum of 1."""
    from scipy.optimize import nnls

    # With a sum of 1 the blend's error is the blend of the errors; the last row asks for that sum.
    errors = (found - target).T / np.sqrt(target.size)
    weights = nnls(np.vstack([errors, np.ones(len(found))]), np.append(np.zeros(target.size), 1))[0]
    return weights / weights.sum()
