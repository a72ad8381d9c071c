"""Fits a regression from raw values. Each fold repeats every step, so that no test data leak."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..learning.dataset import Dataset
from ..model.fields import Field, FieldScaling
from ..model.regression import Regression
from .selection import Lasso, LassoSelection
from .tuning import Tuning, described

SIGMAS = 3
_MIN_ROWS = 4


@dataclass(frozen=True)
class Observations(Dataset):
    """The rows of a table, before scaling: `features` is float64, with a row for each of `fields`."""

    target_name: str = ""
    fields: Sequence[Field] = ()

    @property
    def numeric(self) -> np.ndarray:
        return np.array([not field.levels for field in self.fields])

    def with_fields(self, chosen: np.ndarray) -> Observations:
        fields = [field for field, kept in zip(self.fields, chosen) if kept]
        return replace(self, fields=fields, features=self.features[chosen])

    def values_for(self, regression: Regression) -> np.ndarray:
        return self.features[[field in regression.scaling.fields for field in self.fields]]

    def outliers(self) -> np.ndarray:
        """Rows with a number, or the target, over three standard deviations from its mean."""
        is_outlier = np.zeros(len(self), bool)
        for column in (self.target, *self.features[self.numeric]):
            known = column[~np.isnan(column)]
            if known.size and np.ptp(known):
                is_outlier |= np.abs(column - known.mean()) > SIGMAS * known.std()
        return is_outlier


@dataclass(frozen=True)
class FittedProcedure:
    """A regression, its hyperparameters as text, and the Lasso's selection of the numeric fields."""

    regression: Regression
    settings: str
    selected: LassoSelection | None


@dataclass(frozen=True)
class Procedure:
    """The steps of one fit: outlier removal, field selection, tuning, and the regressor's name."""

    learner: str = "automatic"
    categories: bool = True
    drop_outliers: bool = False
    lasso: Lasso | None = None
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def title(self) -> str:
        return self.learner + ("" if self.categories else ", without categories")

    def fit(self, data: Observations, seed: int, context: RunContext) -> FittedProcedure:
        if self.drop_outliers:
            data = data.where(~data.outliers())
        if len(data) < _MIN_ROWS:
            raise CanopyError(
                f"Only {len(data)} rows are left to train on. Hold out fewer, or keep the outliers."
            )
        kept, selected = data.numeric | self.categories, None
        if self.lasso and data.numeric.any():
            selected = self.lasso.select(_scaled(data.with_fields(data.numeric))[1], seed, context)
            kept[data.numeric] = selected.kept
        scaling, rows = _scaled(data.with_fields(kept))
        regressor = self.tuning.tuned(self.learner, rows, seed, context)
        predictor = regressor.fit(rows, seed, context).predictor
        (mean, std), never_negative = _mean_and_std(data.target), bool(data.target.min() >= 0)
        regression = Regression(data.target_name, scaling, predictor, mean, std, never_negative)
        return FittedProcedure(regression, described(self.learner, regressor), selected)


def _mean_and_std(target: np.ndarray) -> tuple[float, float]:
    return float(target.mean()), float(target.std()) if np.ptp(target) else 1.0


def _scaled(data: Observations) -> tuple[FieldScaling, Dataset]:
    scaling = FieldScaling.fit(data.fields, data.features)
    mean, deviation = _mean_and_std(data.target)
    target = (data.target - mean) / deviation
    features, categories = scaling.features(data.features), scaling.categories
    return scaling, Dataset.of(features, target, groups=data.groups, categories=categories)
