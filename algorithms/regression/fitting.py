"""One fit, from raw values to a regression. A fold repeats all of it, so nothing leaks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import CanopyError
from ..learners.regressor import Rows
from ..model.fields import Field, Scaling
from ..model.regression import Regression
from ..progress import Progress
from .selection import Lasso, Selected
from .tuning import Tuning, described

SIGMAS = 3
_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Observations:
    """`values` is float64 (fields, rows). Rows of one unit are held out together."""

    target_name: str
    fields: Sequence[Field]
    values: np.ndarray
    target: np.ndarray
    units: np.ndarray

    def __len__(self) -> int:
        return self.target.size

    @property
    def numeric(self) -> np.ndarray:
        return np.array([not field.levels for field in self.fields])

    def where(self, chosen: np.ndarray) -> Observations:
        values = self.values.compress(chosen, axis=1)
        return replace(self, values=values, target=self.target[chosen], units=self.units[chosen])

    def with_fields(self, chosen: np.ndarray) -> Observations:
        fields = [field for field, kept in zip(self.fields, chosen) if kept]
        return replace(self, fields=fields, values=self.values[chosen])

    def values_for(self, regression: Regression) -> np.ndarray:
        return self.values[[field in regression.scaling.fields for field in self.fields]]

    def outliers(self) -> np.ndarray:
        """Rows with a number, or the target, over three standard deviations from its mean."""
        found = np.zeros(len(self), bool)
        for column in (self.target, *self.values[self.numeric]):
            known = column[~np.isnan(column)]
            if known.size and np.ptp(known):
                found |= np.abs(column - known.mean()) > SIGMAS * known.std()
        return found


@dataclass(frozen=True)
class Fitted:
    """`selected` is about the numeric fields, in order."""

    regression: Regression
    settings: str
    selected: Selected | None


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

    def fit(self, seen: Observations, seed: int, progress: Progress) -> Fitted:
        if self.drop_outliers:
            seen = seen.where(~seen.outliers())
        if len(seen) < _FEWEST_ROWS:
            raise CanopyError(
                f"Only {len(seen)} rows are left to train on. Hold out fewer, or keep the outliers."
            )
        kept, selected = seen.numeric | self.categories, None
        if self.lasso and seen.numeric.any():
            selected = self.lasso.select(_scaled(seen.with_fields(seen.numeric))[1], seed, progress)
            kept[seen.numeric] = selected.kept
        scaling, rows = _scaled(seen.with_fields(kept))
        learner = self.tuning.tuned(self.learner, rows, seed, progress)
        predictor = learner.fit(rows, seed, progress)
        regression = Regression(
            seen.target_name,
            scaling,
            predictor,
            *_spread(seen.target),
            bool(seen.target.min() >= 0),
        )
        return Fitted(regression, described(learner), selected)


def _spread(target: np.ndarray) -> tuple[float, float]:
    return float(target.mean()), float(target.std()) if np.ptp(target) else 1.0


def _scaled(seen: Observations) -> tuple[Scaling, Rows]:
    scaling, (mean, deviation) = Scaling.fit(seen.fields, seen.values), _spread(seen.target)
    target = (seen.target - mean) / deviation
    return scaling, Rows(scaling.features(seen.values), target, seen.units, scaling.categories)
