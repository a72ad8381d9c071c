"""Random forest (Breiman, 2001)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..progress import Progress
from ..raster import runner
from .learner import Fit, Learner
from .tree_growing import TreeGrower
from .trees import Tree, Trees

if TYPE_CHECKING:
    from ..samples.table import Samples

_TREES_A_TASK = 5


@dataclass(frozen=True)
class RandomForest(Learner):
    """Each tree sees a bootstrap sample, and √features at each split.

    With `extra`, it cuts at random places (Geurts and others, 2006).
    """

    trees: int = 200
    balanced: bool = False
    smallest_leaf: int = 1
    per_class: int = 5000
    per_site: int | None = None
    extra: bool = False

    def __post_init__(self) -> None:
        limits.require_range("The number of trees", self.trees, 1, limits.TREES)

    def fit(self, samples: Samples, seed: int, progress: Progress, explain: bool = False) -> Fit:
        samples = samples.thinned(self.per_class, self.per_site)
        count, classes = len(samples), samples.classes
        weights = 1 / samples.class_counts[classes] if self.balanced else np.ones(count)
        tries = math.isqrt(len(samples.names))
        grower = TreeGrower(
            samples.values, classes, np.ones(count), tries, self.smallest_leaf, self.extra
        )

        def grow(number: int) -> tuple[Tree, np.ndarray, np.ndarray]:
            progress.check()
            random = np.random.default_rng([seed, number])
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            grown = grower.grow(drawn * weights, len(samples.class_names), random)
            return (*grown, drawn == 0)

        numbers = range(self.trees)
        tasks = [numbers[first : first + _TREES_A_TASK] for first in numbers[::_TREES_A_TASK]]
        batches = runner.run(lambda task: [grow(number) for number in task], tasks, progress)
        trees, importances, unseen = zip(*(grown for batch in batches for grown in batch))
        predictor = Trees.join(trees, len(samples.names))
        if not explain:
            return Fit(predictor)
        facts = {"Trees": f"{self.trees}", "Pixels trained on": f"{count:,}"}
        error = _out_of_bag_error(predictor, unseen, samples, progress)
        return Fit(predictor, np.mean(importances, axis=0), error, facts)


def _out_of_bag_error(
    forest: Trees, unseen: tuple[np.ndarray, ...], samples: Samples, progress: Progress
) -> float | None:
    votes = np.zeros((len(samples.class_names), len(samples)), np.float32)
    values = np.ascontiguousarray(samples.values)
    for tree, left_out in enumerate(unseen):
        progress.check()
        votes += forest.leaves[forest.leaves_reached(values, tree)].T * left_out
    voted = votes.any(axis=0)
    return float(np.mean((votes.argmax(axis=0) != samples.classes)[voted])) if voted.any() else None
