"""The default classifier: a weighted vote of three "views", which read different features.

Linear discriminants and one forest read the pixel itself, and a second forest its surroundings.
The surroundings separate stands well, but they erase small objects and overfit a few polygons.
The two views of the pixel therefore keep most of the vote.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Optional, cast

import numpy as np

from ..context import RunContext
from ..learning.calibration import FLOOR, Calibration
from ..learning.dataset import FEW_SITES, Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import spreads
from ..stored import expect
from .discriminant import Discriminants
from .forest import RandomForest
from .trees import Trees

_PIXEL_WEIGHT, _CONTEXT_WEIGHT = 0.4, 0.4
_PRIOR_DAMPING = 0.3


@dataclass(frozen=True, eq=False)
class Views(Predictor):
    """`linear` reads the first features, which are bands. The trees also read its discriminants."""

    kind = "views"
    linear: Discriminants
    pixel: Trees
    context: Optional[Trees]
    linear_weight: float
    pixel_weight: float
    context_weight: float

    def __post_init__(self) -> None:
        expect(self.shape[0] >= self.linear.means.size, "views")
        expect(self.shape[1] == len(self.linear.centres), "views")
        expect(self.context is None or self.context.shape == self.pixel.shape, "views")

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixel.shape[0] - len(self.linear.axes), self.pixel.shape[1]

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return self.guided_scores(values)[0]

    def guided_scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        discriminants = self.linear.transform(values[: self.linear.means.size])
        values = np.concatenate([values, discriminants])
        pixel_scores = self.pixel.decision_function(values)
        scores = np.float32(self.linear_weight) * self.linear.decision_function(discriminants)
        scores += np.float32(self.pixel_weight) * pixel_scores
        if self.context:
            scores += np.float32(self.context_weight) * self.context.decision_function(values)
        return scores, pixel_scores


@dataclass(frozen=True)
class ViewsClassifier(Estimator):
    """The first `bands` features are bands. `pixel` and `context` are the columns that each forest reads."""

    bands: int
    pixel: Sequence[int]
    context: Sequence[int] = ()
    trees: int = 64
    max_per_class: int = 1200
    max_leaf: int = 4
    shrinkage: float = 0.003
    linear_weight: float = 0.2

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        samples, count = samples.thinned(self.max_per_class), len(samples.feature_names)
        bands = samples.with_features(range(self.bands))
        linear = Discriminants.fit(bands, self.shrinkage)
        axes = range(count, count + len(linear.axes))
        values = np.concatenate([samples.features, linear.transform(bands.features)])
        extended = replace(
            samples, features=values, feature_names=[*samples.feature_names, *map(str, axes)]
        )
        # Larger leaves make the pixel's scores flat where colour says little, so that smoothing
        # runs freely there and stops only at real edges.
        leaf = int(np.clip(np.median(samples.class_counts) // 20, 1, self.max_leaf))
        forests, importance, error = [], np.zeros(len(values)), None
        for number, features in enumerate(filter(None, (self.pixel, self.context))):
            columns, part = [*features, *axes], context.part(number / 2, (number + 1) / 2)
            forest = RandomForest(self.trees, True, 1 if number else leaf, extra=True)
            fit = forest.fit(extended.with_features(columns), seed + number, part, explain)
            trees = cast(Trees, fit.predictor)
            renumbered = np.array(columns, np.int32)[trees.feature]
            forests.append(replace(trees, features=len(values), feature=renumbered))
            importance[columns] += 0 if fit.feature_importances is None else fit.feature_importances
            error = fit.out_of_bag_error
        surroundings, weight = (forests[1], _CONTEXT_WEIGHT) if self.context else (None, 0)
        weights = np.array([self.linear_weight, _PIXEL_WEIGHT, weight])
        views = Views(linear, forests[0], surroundings, *(weights / weights.sum()).tolist())
        # A discriminant's importance is divided among the bands, in proportion to their loadings.
        loadings = np.abs(linear.axes * spreads(bands.features)) + 1e-300
        loadings /= loadings.sum(axis=1, keepdims=True)
        importance[: self.bands] += importance[count:] @ loadings
        description = f"Linear discriminants and {self.trees} extra trees"
        if self.context:
            description += " on the pixel, and as many trees on its surroundings"
        facts = {"Classifier": description, "Pixels trained on": f"{len(samples):,}"}
        return Fit(views, importance[:count], error, facts)


@dataclass(frozen=True)
class SeriesClassifier(ViewsClassifier):
    """The default classifier for a long series of dates.

    Many dates would overfit the sites, so the discriminants nearly ignore their correlations.
    Classes that are rare in the image also get lower priors, or they would be mapped too widely.
    """

    needs_unlabelled = True
    shrinkage: float = 0.9

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        fit = super().fit(samples, seed, context, explain)
        # With only one or two groups per class, the mapped proportions are too uncertain.
        if samples.unlabelled is None or samples.group_counts.max() < FEW_SITES:
            return fit
        mapped = fit.predictor.decision_function(samples.unlabelled).mean(axis=1) + FLOOR
        priors = (mapped / mapped.max()) ** _PRIOR_DAMPING
        return replace(fit, after=(Calibration(1.0, priors.astype(np.float32)),))
