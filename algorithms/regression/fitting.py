"""One fit, from raw values to a regression. A fold repeats all of it, so nothing leaks."""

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
_FEWEST_ROWS = 4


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
        found = np.zeros(len(self), bool)
        for column in (self.target, *self.features[self.numeric]):
            known = column[~np.isnan(column)]
            if known.size and np.ptp(known):
                found |= np.abs(column - known.mean()) > SIGMAS * known.std()
        return found


@dataclass(frozen=True)
class FittedProcedure:
    """`selected` is about the numeric fields, in order."""

    regression: Regression
    settings: str
    selected: LassoSelection | None


@dataclass(frozen=True)
class Procedure:
    """All that is done to the training rows."""

    learner: str = "automatic"
    categories: bool = True
    drop_outliers: bool = False
    lasso: Lasso | None = None
    tuning: Tuning = field(default_factory=Tuning)

    @property
    def title(self) -> str:
        return self.learner + ("" if self.categories else ", without categories")

    def fit(self, seen: Observations, seed: int, context: RunContext) -> FittedProcedure:
        if self.drop_outliers:
            seen = seen.where(~seen.outliers())
        if len(seen) < _FEWEST_ROWS:
            raise CanopyError(
                f"Only {len(seen)} rows are left to train on. Hold out fewer, or keep the outliers."
            )
        kept, selected = seen.numeric | self.categories, None
        if self.lasso and seen.numeric.any():
            selected = self.lasso.select(_scaled(seen.with_fields(seen.numeric))[1], seed, context)
            kept[seen.numeric] = selected.kept
        scaling, rows = _scaled(seen.with_fields(kept))
        learner = self.tuning.tuned(self.learner, rows, seed, context)
        predictor = learner.fit(rows, seed, context).predictor
        regression = Regression(
            seen.target_name,
            scaling,
            predictor,
            *_spread(seen.target),
            bool(seen.target.min() >= 0),
        )
        return FittedProcedure(regression, described(self.learner, learner), selected)


def _spread(target: np.ndarray) -> tuple[float, float]:
    return float(target.mean()), float(target.std()) if np.ptp(target) else 1.0


def _scaled(seen: Observations) -> tuple[FieldScaling, Dataset]:
    scaling, (mean, deviation) = FieldScaling.fit(seen.fields, seen.features), _spread(seen.target)
    target = (seen.target - mean) / deviation
    features, categories = scaling.features(seen.features), scaling.categories
    return scaling, Dataset.of(features, target, groups=seen.groups, categories=categories)
