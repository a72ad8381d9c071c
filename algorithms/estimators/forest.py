"""Random forest (Breiman, 2001) and extra trees (Geurts and others, 2006)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .. import limits
from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit
from ..raster import runner
from .tree_growing import TreeGrower
from .trees import Tree, Trees

_TREES_PER_TASK = 5


@dataclass(frozen=True)
class RandomForest(Estimator):
    """Each tree is fitted on a bootstrap sample, and tries √features at each split.

    With `extra`, the thresholds are drawn at random (Geurts and others, 2006). With `balanced`,
    every class has the same total weight. A `max_depth` of 0 sets no limit.
    """

    trees: int = 200
    balanced: bool = False
    min_samples_leaf: int = 1
    max_per_class: int = 5000
    max_per_site: int | None = None
    extra: bool = False
    max_depth: int = 0

    def __post_init__(self) -> None:
        limits.require_range("The number of trees", self.trees, 1, limits.TREES)
        limits.require_range("The minimum samples per leaf", self.min_samples_leaf, 1, math.inf)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        samples = samples.thinned(self.max_per_class, self.max_per_site)
        count, classes = len(samples), samples.target
        weights = 1 / samples.class_counts[classes] if self.balanced else np.ones(count)
        settings = math.isqrt(len(samples.feature_names)), self.min_samples_leaf, self.extra
        grower = TreeGrower(samples.features, classes, np.ones(count), *settings, self.max_depth)

        def grow(number: int) -> tuple[Tree, np.ndarray, np.ndarray]:
            context.check()
            generator = np.random.default_rng([seed, number])
            drawn = np.bincount(generator.integers(count, size=count), minlength=count)
            grown = grower.grow(drawn * weights, len(samples.class_names), generator)
            return (*grown, drawn == 0)

        numbers = range(self.trees)
        tasks = [numbers[first : first + _TREES_PER_TASK] for first in numbers[::_TREES_PER_TASK]]
        batches = runner.run(lambda task: [grow(number) for number in task], tasks, context)
        trees, importances, out_of_bag = zip(*(grown for batch in batches for grown in batch))
        predictor = Trees.join(trees, len(samples.feature_names))
        if not explain:
            return Fit(predictor)
        facts = {"Trees": f"{self.trees}", "Pixels trained on": f"{count:,}"}
        error = _out_of_bag_error(predictor, out_of_bag, samples, context)
        return Fit(predictor, np.mean(importances, axis=0), error, facts)


def _out_of_bag_error(
    forest: Trees, out_of_bag: tuple[np.ndarray, ...], samples: Dataset, context: RunContext
) -> float | None:
    votes = np.zeros((len(samples.class_names), len(samples)), np.float32)
    values = np.ascontiguousarray(samples.features)
    for tree, left_out in enumerate(out_of_bag):
        context.check()
        votes += forest.leaves[forest.leaves_reached(values, tree)].T * left_out
    voted = votes.any(axis=0)
    return float(np.mean((votes.argmax(axis=0) != samples.target)[voted])) if voted.any() else None


# More would make a single tree slow to cancel, and a model large, for little gain.
_ROWS_PER_TREE = 8000


@dataclass(frozen=True)
class RegressionForest(Estimator):
    """A random forest regressor.

    `leaf` is the minimum number of samples per leaf, and `features` is the proportion of the
    features that each split tries. A `depth` of 0 sets no limit.
    """

    param_grid = {"leaf": (2, 8), "features": (0.33, 0.7)}  # noqa: RUF012
    extra: ClassVar[bool] = False
    trees: int = 100
    leaf: int = 3
    features: float = 0.33
    depth: int = 0

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        count, features, trees = len(samples), len(samples.features), []
        settings = math.ceil(self.features * features), self.leaf, self.extra
        grower = TreeGrower(
            samples.features, np.zeros(count), samples.target, *settings, self.depth
        )
        for number in range(self.trees):
            context.check()
            generator = np.random.default_rng([seed, number])
            drawn = generator.choice(count, min(count, _ROWS_PER_TREE), replace=not self.extra)
            trees.append(grower.grow(np.bincount(drawn, minlength=count), 1, generator)[0])
        return Fit(Trees.join(trees, features))


@dataclass(frozen=True)
class ExtraRegressionTrees(RegressionForest):
    """An extra trees regressor: thresholds are random, and rows are drawn without replacement."""

    extra = True
    features: float = 0.7
