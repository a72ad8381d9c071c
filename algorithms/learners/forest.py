"""Random forest (Breiman, 2001)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import limits
from ..progress import Progress
from ..raster import runner
from .learner import Fit, Learner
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
        """Grows scikit-learn's trees one by one: its own forest cannot be cancelled."""
        from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

        samples = samples.thinned(self.per_class, self.per_site)
        rows, count, classes = np.asfortranarray(samples.values.T), len(samples), samples.classes
        weights = 1 / samples.class_counts[classes] if self.balanced else np.ones(count)

        def grow(number: int) -> tuple[Tree, np.ndarray, np.ndarray]:
            progress.check()
            random = np.random.default_rng([seed, number])
            drawn = np.bincount(random.integers(count, size=count), minlength=count)
            estimator = (ExtraTreeClassifier if self.extra else DecisionTreeClassifier)(
                max_features="sqrt",
                min_samples_leaf=self.smallest_leaf,
                random_state=int(random.integers(2**31)),
            )
            estimator.fit(rows, classes, drawn * weights, check_input=False)
            tree = class_tree(estimator, len(samples.class_names))
            return tree, estimator.tree_.compute_feature_importances(), drawn == 0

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


def class_tree(estimator: Any, classes: int) -> Tree:
    """A fitted scikit-learn tree, with the share of each of `classes` in every node."""
    found = estimator.tree_.value[:, 0]
    shares = np.zeros((len(found), classes), np.float32)
    shares[:, estimator.classes_.astype(int)] = found / found.sum(axis=1, keepdims=True)
    return Tree.from_sklearn(estimator, shares)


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
