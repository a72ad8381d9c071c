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

_TREES_A_TASK = 5


@dataclass(frozen=True)
class RandomForest(Estimator):
    """Each tree sees a bootstrap sample, and √features at each split.

    With `extra`, it cuts at random places (Geurts and others, 2006).
    """

    trees: int = 200
    balanced: bool = False
    min_samples_leaf: int = 1
    max_per_class: int = 5000
    max_per_site: int | None = None
    extra: bool = False

    def __post_init__(self) -> None:
        limits.require_range("The number of trees", self.trees, 1, limits.TREES)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        samples = samples.thinned(self.max_per_class, self.max_per_site)
        count, classes = len(samples), samples.target
        weights = 1 / samples.class_counts[classes] if self.balanced else np.ones(count)
        tries = math.isqrt(len(samples.feature_names))
        grower = TreeGrower(
            samples.features, classes, np.ones(count), tries, self.min_samples_leaf, self.extra
        )

        def grow(number: int) -> tuple[Tree, np.ndarray, np.ndarray]:
            context.check()
            random = np.random.default_rng([seed, number])
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            grown = grower.grow(drawn * weights, len(samples.class_names), random)
            return (*grown, drawn == 0)

        numbers = range(self.trees)
        tasks = [numbers[first : first + _TREES_A_TASK] for first in numbers[::_TREES_A_TASK]]
        batches = runner.run(lambda task: [grow(number) for number in task], tasks, context)
        trees, importances, unseen = zip(*(grown for batch in batches for grown in batch))
        predictor = Trees.join(trees, len(samples.feature_names))
        if not explain:
            return Fit(predictor)
        facts = {"Trees": f"{self.trees}", "Pixels trained on": f"{count:,}"}
        error = _out_of_bag_error(predictor, unseen, samples, context)
        return Fit(predictor, np.mean(importances, axis=0), error, facts)


def _out_of_bag_error(
    forest: Trees, unseen: tuple[np.ndarray, ...], samples: Dataset, context: RunContext
) -> float | None:
    votes = np.zeros((len(samples.class_names), len(samples)), np.float32)
    values = np.ascontiguousarray(samples.features)
    for tree, left_out in enumerate(unseen):
        context.check()
        votes += forest.leaves[forest.leaves_reached(values, tree)].T * left_out
    voted = votes.any(axis=0)
    return float(np.mean((votes.argmax(axis=0) != samples.target)[voted])) if voted.any() else None


# More would make a single tree slow to cancel, and a model large, for little gain.
_ROWS_PER_TREE = 8000


@dataclass(frozen=True)
class RegressionForest(Estimator):
    """Each split chooses among a share of the `features`."""

    param_grid = {"leaf": (2, 8), "features": (0.33, 0.7)}  # noqa: RUF012
    random_cuts: ClassVar[bool] = False
    trees: int = 100
    leaf: int = 3
    features: float = 0.33

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        count, features, trees = len(samples), len(samples.features), []
        tries = math.ceil(self.features * features)
        grower = TreeGrower(
            samples.features, np.zeros(count), samples.target, tries, self.leaf, self.random_cuts
        )
        for number in range(self.trees):
            context.check()
            generator = np.random.default_rng([seed, number])
            drawn = generator.choice(
                count, min(count, _ROWS_PER_TREE), replace=not self.random_cuts
            )
            trees.append(grower.grow(np.bincount(drawn, minlength=count), 1, generator)[0])
        return Fit(Trees.join(trees, features))


@dataclass(frozen=True)
class ExtraRegressionTrees(RegressionForest):
    """Cuts are drawn at random, and rows without replacement."""

    random_cuts = True
    features: float = 0.7
