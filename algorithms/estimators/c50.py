"""C5.0: a pruned gain-ratio tree, or a boosted committee of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import limits
from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import proportions
from ..stored import expect_array
from .c50_tree import C50TreeGrower, Cases, Node, prune_globally
from .trees import Tree, Trees


@dataclass(frozen=True, eq=False)
class Committee(Predictor):
    """Trees that accept missing values.

    A pixel whose value is missing goes down both branches of a split. `first_shares` holds, for
    each split, the proportion of its weight that goes to the first child.
    """

    kind = "committee"
    trees: Trees
    first_shares: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.first_shares, np.float32, self.trees.feature.shape, "shares")

    @property
    def shape(self) -> tuple[int, int]:
        return self.trees.shape

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        scores = self.trees.decision_function(values)
        incomplete = np.flatnonzero(np.isnan(values).any(axis=0))
        if incomplete.size:
            scores[:, incomplete] = self._scores_with_missing(values[:, incomplete])
        return proportions(scores)

    def _scores_with_missing(self, values: np.ndarray) -> np.ndarray:
        trees, all_pixels = self.trees, Cases(np.arange(values.shape[1]), np.ones(values.shape[1]))
        scores = np.zeros((self.shape[1], values.shape[1]))
        waiting = [(root, all_pixels) for root in trees.roots]
        while waiting:
            node, (pixels, weights) = waiting.pop()
            if node < 0:
                scores[:, pixels] += trees.leaves[~node, :, None] * weights
                continue
            value = values[trees.feature[node], pixels]
            first = np.where(
                np.isnan(value), self.first_shares[node], value <= trees.threshold[node]
            )
            for child, proportion in zip(trees.children[node], (first, 1 - first)):
                if proportion.any():
                    sent = proportion > 0
                    waiting.append((child, Cases(pixels[sent], (weights * proportion)[sent])))
        return scores


@dataclass(frozen=True)
class C50(Estimator):
    """The C5.0 classifier. More than one of `trials` turns boosting on.

    A lower `confidence` prunes more. A split needs `min_samples_leaf` samples on each side.
    """

    accepts_nan = True
    trials: int = 1
    confidence: float = 0.25
    min_samples_leaf: int = 2
    max_per_class: int = 3000

    def __post_init__(self) -> None:
        limits.require_range("The number of trials", self.trials, 1, limits.TRIALS)
        limits.require_range("The confidence factor", self.confidence, 0.001, 0.5)
        limits.require_range("The minimum samples per leaf", self.min_samples_leaf, 1, 100_000)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        samples = samples.thinned(self.max_per_class)
        values, classes = np.ascontiguousarray(samples.features), samples.target.astype(np.int64)
        class_count, min_leaf = len(samples.class_names), self.min_samples_leaf
        grower = C50TreeGrower(values, classes, class_count, min_leaf, self.confidence, context)
        roots = self._boost(grower, context)
        committee = _committee(roots, len(values), len(roots) > 1)
        if not explain:
            return Fit(committee)
        leaves = sum(not node.children for node in roots[0].walk())
        stopped = " (boosting stopped early, with nothing left to gain)"
        trees = f"{len(roots)}{stopped}" if len(roots) < self.trials else f"{len(roots)}"
        facts = {"Trees": trees, "Leaves of the first tree": f"{leaves:,}"}
        return Fit(committee, facts=facts, tree=roots[0], usage=_usage(grower, roots))

    def _boost(self, grower: C50TreeGrower, context: RunContext) -> list[Node]:
        count = grower.classes.size
        weights, votes = np.ones(count), np.zeros((grower.class_count, count))
        roots: list[Node] = []
        for trial in range(self.trials):
            context.advance(trial / self.trials)
            active = np.flatnonzero(weights)
            cases = Cases(active, weights[active] * active.size / weights.sum())
            root = grower.grow(cases)
            grower.prune(root, cases)
            if self.trials == 1:
                prune_globally(root)
            tree = _committee([root], len(grower.values), True).trees
            scores = tree.decision_function(grower.values)
            wrong = (scores.argmax(axis=0) != grower.classes) & (weights > 0)
            wrong_weight, correct_weight = weights[wrong].sum(), weights[~wrong].sum()
            if wrong_weight < correct_weight or not roots:
                roots.append(root)
            if not wrong.any() or wrong_weight >= correct_weight:
                break
            # Move halfway to equal weight on correct and wrong samples. The weight is added,
            # not multiplied, so that no sample comes to dominate.
            moved = (correct_weight - wrong_weight) / 4
            kept = np.maximum(weights * (1 - moved / correct_weight), 1e-3) * (weights > 0)
            weights = np.where(wrong, weights + moved / wrong.sum(), kept)
            # A sample that the remaining trials cannot correct is dropped as noise.
            votes += scores
            behind = votes.max(axis=0) - votes[grower.classes, np.arange(count)]
            weights[behind > self.trials - 1 - trial] = 0
            if not weights.any():
                break
        return roots


def _committee(roots: list[Node], features: int, voting: bool) -> Committee:
    """Join trees. A `voting` tree scores only its leaf's best class, and a single tree all classes."""
    trees, to_first = [], []
    for root in roots:
        nodes = list(root.walk())
        number = {node: index for index, node in enumerate(nodes)}
        links = np.array([[number[child] for child in node.children] or [-1, -1] for node in nodes])
        counts = np.array([node.counts for node in nodes])
        sizes = counts.sum(axis=1)
        best = counts.argmax(axis=1)[:, None] == np.arange(counts.shape[1])
        value = (counts + counts[0] / sizes[0] * (1 if voting else 1e-3)) / (sizes[:, None] + 1)
        tests = np.array([(node.feature, node.threshold) for node in nodes])
        value = value * best if voting else value
        trees.append(Tree(tests[:, 0], tests[:, 1], links[:, 0], links[:, 1], value))
        below = sizes[links[links[:, 0] >= 0]]
        to_first.append(below[:, 0] / below.sum(axis=1))
    return Committee(Trees.join(trees, features), np.concatenate(to_first).astype(np.float32))


def _usage(grower: C50TreeGrower, roots: list[Node]) -> np.ndarray:
    """For each feature, the proportion of the samples whose classification reads it."""
    used, count = np.zeros(grower.values.shape, bool), grower.classes.size
    waiting = [(root, Cases(np.arange(count), np.ones(count))) for root in roots]
    while waiting:
        node, cases = waiting.pop()
        if node.children:
            used[node.feature, cases.indices] = True
            waiting += zip(node.children, grower.split(node, cases))
    return (used & ~np.isnan(grower.values)).mean(axis=1)
