"""Cross-validation that never divides a group of similar samples between training and testing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from .dataset import Dataset
from .estimator import Estimator

# Folds are numbered from 1. These mark samples that are never tested, and never trained on.
ALWAYS_TRAINED, TEST = 0, -1
_ALMOST_ALL = 0.9


@dataclass(frozen=True)
class CrossValidator:
    """Each sample's `fold`, and the group that it is held out with.

    The `single_group_classes` lay almost wholly in one group, which was divided into blocks. A fold
    without that group would train on slivers, and say nothing about the model.
    """

    fold: np.ndarray
    groups: np.ndarray
    single_group_classes: Sequence[int] = ()

    @classmethod
    def of(cls, samples: Dataset, seed: int, n_splits: int = 5) -> CrossValidator:
        """Like scikit-learn's `GroupKFold` or, for classes, its `StratifiedGroupKFold`."""
        groups = samples.groups.copy()
        if not samples.class_names:
            groups = groups if np.ptp(groups) else np.arange(len(samples))
            return cls(assign_folds(groups, n_splits, seed), groups)
        positions = samples.positions
        if positions is None:
            positions = np.arange(len(samples))[None]
        single = []
        for index in np.flatnonzero(samples.class_counts).tolist():
            in_class = samples.target == index
            numbers, group = np.unique(groups[in_class], return_inverse=True)
            sizes = np.bincount(group, samples.weights[in_class])
            if sizes.max() > _ALMOST_ALL * sizes.sum():
                members = in_class & (groups == numbers[sizes.argmax()])
                groups[members] = groups.max() + 1 + spatial_blocks(positions[:, members], n_splits)
                single.append(index)
        fold = assign_folds(groups, n_splits, seed, samples.target)
        fold[samples.class_counts[samples.target] == 1] = ALWAYS_TRAINED
        return cls(fold, groups, single)

    @property
    def numbers(self) -> list[int]:
        return np.unique(self.fold[self.tested]).tolist()

    @property
    def tested(self) -> np.ndarray:
        return self.fold != ALWAYS_TRAINED

    def split(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each of `numbers`, the masks of the training samples and of the test samples."""
        return [((self.fold != n) & (self.fold != TEST), self.fold == n) for n in self.numbers]

    def predict_values(
        self, regressor: Estimator, samples: Dataset, seed: int, context: RunContext
    ) -> np.ndarray:
        """Like `cross_val_predict`: each sample's value from a fit without its fold, or NaN."""
        predicted = np.full(len(samples), np.nan)
        for train, test in self.split():
            predictor = regressor.fit(samples.where(train), seed, context).predictor
            predicted[test] = predictor.predict_values(samples.features[:, test])
        return predicted


def assign_folds(
    groups: np.ndarray, n_splits: int, seed: int, classes: np.ndarray | None = None
) -> np.ndarray:
    """Each sample's fold. Whole groups go, one by one, to the fold with the fewest samples.

    The largest groups go first. With `classes`, the groups of the rarest classes go first instead,
    and each goes to a fold in which its classes have the fewest groups.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    generator, fold = np.random.default_rng(seed), np.empty(sizes.size, np.int64)
    has_class = np.zeros((sizes.size, 1 if classes is None else classes.max() + 1), bool)
    if classes is None:
        order = generator.permutation(sizes.size)
        if sizes.max() <= sizes.min() + 1:
            fold[order] = np.arange(sizes.size) % n_splits
            return 1 + fold[group]
        order = order[np.argsort(-sizes[order], kind="stable")]
    else:
        has_class[group, classes] = True
        rarity = np.where(has_class, has_class.sum(axis=0), np.inf).min(axis=1)
        order = np.lexsort((generator.random(sizes.size), rarity))
    weights = has_class / np.maximum(has_class.sum(axis=0), 1) ** 2
    groups_in, samples_in = np.zeros((n_splits, has_class.shape[1])), np.zeros(n_splits)
    for index in order:
        fold[index] = best = np.lexsort((samples_in, groups_in @ weights[index]))[0]
        groups_in[best] += has_class[index]
        samples_in[best] += sizes[index]
    return 1 + fold[group]


def spatial_blocks(positions: np.ndarray, count: int) -> np.ndarray:
    """Block numbers for `positions` (2, n): compact blocks of about equal size, by repeated halving."""
    block = np.zeros(positions.shape[1], np.int64)
    count = min(count, block.size)
    if count > 1:
        axis = np.ptp(positions, axis=1).argmax()
        order = np.lexsort((positions[axis - 1], positions[axis]))
        low, high = np.split(order, [block.size * (count // 2) // count])
        block[low] = spatial_blocks(positions[:, low], count // 2)
        block[high] = count // 2 + spatial_blocks(positions[:, high], count - count // 2)
    return block
