"""A fitted regression, with its prediction interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Optional

import numpy as np

from ..learning.estimator import Predictor
from ..stored import Stored, expect, expect_array
from .fields import FieldScaling
from .fitted import FittedEstimator
from .training_record import TrainingRecord

COVERAGE = 0.9
_ROWS_PER_BIN, _MAX_BINS = 150, 8


@dataclass(frozen=True, eq=False)
class Interval(Stored):
    """A prediction interval: the offsets `below` and `above` for predictions of the sizes `at`."""

    kind = "interval"
    at: np.ndarray
    below: np.ndarray
    above: np.ndarray

    def __post_init__(self) -> None:
        for part in (self.at, self.below, self.above):
            expect_array(part, np.float64, (max(self.at.size, 1),), "interval")

    @classmethod
    def fit(cls, predicted: np.ndarray, observed: np.ndarray) -> Interval:
        """Conformal quantiles of the errors, in bins of the prediction, since errors grow with it."""
        count = min(max(predicted.size // _ROWS_PER_BIN, 1), _MAX_BINS)
        bins = []
        for rows in np.array_split(np.argsort(predicted, kind="stable"), count):
            errors = np.sort(observed[rows] - predicted[rows])
            tail = max(math.floor((rows.size + 1) * (1 - COVERAGE) / 2 + 1e-9), 1)
            bins.append(
                [np.median(predicted[rows]), min(errors[tail - 1], 0), max(errors[-tail], 0)]
            )
        return cls(*np.array(bins, float).T.copy())

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = (np.interp(predicted, self.at, side) for side in (self.below, self.above))
        return predicted + low, predicted + high


class IntervalPredictions(NamedTuple):
    """NaN for a row with no predictor at all. `outside` is (fields, rows)."""

    predicted: np.ndarray
    low: np.ndarray
    high: np.ndarray
    outside: np.ndarray


@dataclass(frozen=True, eq=False)
class Regression(FittedEstimator):
    """The predictor gives (target − `mean`) / `deviation`.

    A target that was never negative in training, such as a volume, is not predicted below 0.
    """

    kind = "regression"
    outputs = ("interval", "applicability")
    target: str
    scaling: FieldScaling
    predictor: Predictor
    mean: float
    deviation: float
    never_negative: bool
    interval: Optional[Interval] = None
    training: Optional[TrainingRecord] = None

    def __post_init__(self) -> None:
        expect(self.predictor.shape == (self.scaling.categories.size, 1), "predictor")

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.scaling.fields]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict the target from float64 values (fields, rows)."""
        scaled = self.predictor.predict_values(self.scaling.features(values))
        return self._clipped(self.mean + self.deviation * scaled)

    def estimate(self, values: np.ndarray) -> IntervalPredictions:
        """Predict the target with its interval, and flag the values outside the training range."""
        known = ~np.isnan(values).all(axis=0)
        predicted = np.full(known.size, np.nan)
        predicted[known] = self.predict(values[:, known])
        return IntervalPredictions(predicted, *self.bounds(predicted), self.scaling.outside(values))

    def bounds(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.interval.around(predicted) if self.interval else (predicted * np.nan,) * 2
        return self._clipped(low), high

    def _clipped(self, values: np.ndarray) -> np.ndarray:
        return np.maximum(values, 0) if self.never_negative else values
