"""Classifiers that compare a pixel with each class's mean: by distance, by box or by angle."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..kernels import kernel
from ..learning.dataset import Dataset
from ..learning.decision import decide
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import by_class, class_means, feature_scales, proportions
from ..stored import expect_array


@dataclass(frozen=True, eq=False)
class NearestCentre(Predictor):
    """Scores fall with the squared distance to `centres`, after each feature is divided by `units`.

    A class is ruled out if a feature differs from its centre by more than `reaches`, or if the
    distance is over `limit` (0 for none). With `by_angle`, pixels are first scaled to length 1.
    """

    kind = "nearest centre"
    centres: np.ndarray
    units: np.ndarray
    reaches: np.ndarray
    limit: float = 0.0
    by_angle: bool = False

    def __post_init__(self) -> None:
        expect_array(self.centres, np.float64, (None, self.units.size), "centres")
        expect_array(self.units, np.float64, (None,), "units")
        expect_array(self.reaches, np.float64, self.centres.shape, "boxes")

    @classmethod
    def of(
        cls, centres: np.ndarray, units: np.ndarray, limit: float = 0, by_angle: bool = False
    ) -> NearestCentre:
        return cls(centres, units, np.full(centres.shape, np.inf), limit, by_angle)

    @property
    def shape(self) -> tuple[int, int]:
        return self.units.size, len(self.centres)

    @property
    def rejects(self) -> bool:
        return bool(self.limit or self.by_angle or np.isfinite(self.reaches).any())

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return proportions(self._nearness(values))

    def predict(self, values: np.ndarray) -> np.ndarray:
        return decide(self._nearness(values)).classes

    def _nearness(self, values: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.centres), values.shape[1]), np.float32)
        arrays = map(np.ascontiguousarray, (values, self.centres, self.units, self.reaches))
        _closeness(*arrays, float(self.limit or np.inf) ** 2, self.by_angle, out)
        return out


@dataclass(frozen=True)
class MinimumDistance(Estimator):
    """Assigns the class with the nearest mean, unless it is further than `limit` (0 for none)."""

    standardise: bool | None = None
    limit: float = 0.0

    def __post_init__(self) -> None:
        limits.require_range("The distance limit", self.limit, 0, math.inf)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        centres = class_means(by_class(samples))
        return Fit(NearestCentre.of(centres, feature_scales(samples, self.standardise), self.limit))


@dataclass(frozen=True)
class Parallelepiped(Estimator):
    """Boxes of mean ± `deviations` standard deviations. Where they overlap, the nearest mean wins."""

    deviations: float = 2.0
    standardise: bool | None = None

    def __post_init__(self) -> None:
        limits.require_range("The number of standard deviations", self.deviations, 0.1, 100)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        members = by_class(samples)
        spreads = [v.std(axis=1, ddof=1) if v.shape[1] > 1 else np.zeros(len(v)) for v in members]
        scales = feature_scales(samples, self.standardise)
        return Fit(NearestCentre(class_means(members), scales, self.deviations * np.array(spreads)))


@dataclass(frozen=True)
class SpectralAngle(Estimator):
    """The spectral angle mapper. `limit` is the maximum angle in degrees, or 0 for none."""

    limit: float = 0.0

    def __post_init__(self) -> None:
        limits.require_range("The angle limit, in degrees,", self.limit, 0, 180)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        if len(samples.features) < 2:
            raise CanopyError("A spectral angle needs at least two bands.")
        means = class_means(by_class(samples))
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        directions = means / np.where(np.isfinite(lengths) & (lengths > 0), lengths, 1)
        # Between points on the unit sphere, the chord grows with the angle.
        chord = 2 * math.sin(math.radians(self.limit) / 2)
        return Fit(NearestCentre.of(directions, np.ones(len(samples.features)), chord, True))


@kernel
def _closeness(
    values: np.ndarray,
    centres: np.ndarray,
    units: np.ndarray,
    reaches: np.ndarray,
    limit: float,
    by_angle: bool,
    out: np.ndarray,
) -> None:
    factor, nearest = np.ones(256), np.ones(256)
    squares = np.zeros((len(centres), factor.size))
    for start in range(0, values.shape[1], factor.size):
        count = min(factor.size, values.shape[1] - start)
        if by_angle:
            factor[:] = 0
            for feature in range(len(values)):
                line = values[feature, start:]
                for i in range(count):
                    factor[i] += np.float64(line[i]) ** 2
            for i in range(count):
                factor[i] = 1 / np.sqrt(factor[i])
        nearest[:] = np.inf
        for index in range(len(centres)):
            total = squares[index]
            total[:] = 1e-200
            for feature in range(len(values)):
                line, centre = values[feature, start:], centres[index, feature]
                reach, weight = reaches[index, feature], 1 / units[feature] ** 2
                for i in range(count):
                    difference = abs(line[i] * factor[i] - centre)
                    total[i] += difference * difference * weight if difference <= reach else np.inf
            for i in range(count):
                total[i] = total[i] if total[i] <= limit else np.inf
                nearest[i] = min(nearest[i], total[i])
        for index in range(len(centres)):
            total, closeness = squares[index], out[index, start:]
            for i in range(count):
                closeness[i] = nearest[i] / total[i] if total[i] < np.inf else 0
