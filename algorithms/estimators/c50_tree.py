"""Grows and prunes one C5.0 tree (Quinlan, C4.5: Programs for Machine Learning, 1993).

Quinlan calls the samples "cases". They have weights. One whose value is missing goes down
both branches, in proportion.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..kernels import kernel

_MAX_DEPTH = 200


class Cases(NamedTuple):
    """The indices and weights of the samples that reach a node."""

    indices: np.ndarray
    weights: np.ndarray


@dataclass(eq=False)
class Node:
    """`counts` is the weight of each class. Cases at or under `threshold` go to the first child."""

    counts: np.ndarray
    feature: int = -1
    threshold: float = 0.0
    children: list[Node] = field(default_factory=list)

    @property
    def errors(self) -> float:
        """The weight of the samples that it would misclassify as a leaf."""
        return float(self.counts.sum() - self.counts.max())

    def walk(self) -> Iterator[Node]:
        """Parents before their children."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += node.children[::-1]


@dataclass(frozen=True)
class C50TreeGrower:
    """Grows and prunes trees on `values` (features, samples)."""

    values: np.ndarray
    classes: np.ndarray
    class_count: int
    min_samples_leaf: int
    confidence: float
    context: RunContext

    def grow(self, cases: Cases, depth: int = 0) -> Node:
        self.context.check()
        node = Node(self._counts(cases))
        splittable = node.errors > 1e-3 and node.counts.sum() >= 2 * self.min_samples_leaf
        if splittable and depth < _MAX_DEPTH and self._choose_split(node, cases):
            node.children = [self.grow(part, depth + 1) for part in self.split(node, cases)]
            if sum(leaf.errors for leaf in node.walk() if not leaf.children) >= 0.999 * node.errors:
                node.children = []
        return node

    def split(self, node: Node, cases: Cases) -> list[Cases]:
        values = self.values[node.feature, cases.indices]
        sides, missing = (values <= node.threshold, values > node.threshold), np.isnan(values)
        if not missing.any():
            return [Cases(cases.indices[side], cases.weights[side]) for side in sides]
        known = [cases.weights[side].sum() + 1e-9 for side in sides]
        shared = (cases.weights * np.where(missing, weight / sum(known), 1) for weight in known)
        return [Cases(cases.indices[s | missing], w[s | missing]) for s, w in zip(sides, shared)]

    def prune(self, node: Node, cases: Cases, change: bool = True) -> float:
        """Return the pessimistic error of a subtree and, with `change`, prune it.

        A subtree is replaced by a leaf, or by its larger branch, if that is no worse.
        """
        self.context.check()
        counts = self._counts(cases)
        as_leaf = self._pessimistic(float(counts.sum()), float(counts.sum() - counts.max()))
        if change and counts.any():
            node.counts = counts
        if not node.children:
            return as_leaf
        parts = self.split(node, cases)
        as_tree = sum(self.prune(child, part, change) for child, part in zip(node.children, parts))
        if not change:
            return as_tree
        larger = max(node.children, key=lambda child: child.counts.sum())
        as_branch = self.prune(larger, cases, False) if larger.children else math.inf
        if as_leaf <= min(as_tree, as_branch) + 0.1:
            node.children = []
            return as_leaf
        if as_branch <= as_tree + 0.1:
            node.feature, node.threshold = larger.feature, larger.threshold
            node.children = larger.children
            return self.prune(node, cases)
        return as_tree

    def _counts(self, cases: Cases) -> np.ndarray:
        return np.bincount(self.classes[cases.indices], cases.weights, self.class_count)

    def _choose_split(self, node: Node, cases: Cases) -> bool:
        """The best gain ratio, among the tests that gain enough."""
        values, total = self.values[:, cases.indices], float(node.counts.sum())
        gains, informations, thresholds = best = np.zeros((3, len(values)))
        values, classes = np.ascontiguousarray(values), self.classes[cases.indices]
        order, min_leaf = np.argsort(values, axis=1), self.min_samples_leaf
        _best_splits(values, order, classes, cases.weights, self.class_count, min_leaf, best)
        possible = gains > 1e-4
        if not possible.any():
            return False
        # A small data set requires the average gain, and a large one only the test's coding cost.
        small = min(max((1000 - self.classes.size) / 500, 0), 1)
        min_gain = small * gains[possible].mean() + (1 - small) * math.log2(possible.sum()) / total
        eligible = possible & (gains >= 0.999 * min_gain)
        ratios = np.where(eligible, gains / np.maximum(informations, 1e-9), 0)
        node.feature = int(ratios.argmax())
        node.threshold = float(thresholds[node.feature])
        return bool(ratios.any())

    def _pessimistic(self, cases: float, errors: float) -> float:
        """The upper confidence bound on a leaf's errors."""
        if cases < 1e-6:
            return 0.0
        if errors < 0.9999:
            error_free = cases * (1 - self.confidence ** (1 / cases))
            return error_free + errors * (self._pessimistic(cases, 1) - error_free)
        if errors + 0.5 >= cases:
            return errors + 0.67 * (cases - errors)
        z2, corrected = NormalDist().inv_cdf(1 - self.confidence) ** 2, errors + 0.5
        margin = math.sqrt(z2 * (corrected * (1 - corrected / cases) + z2 / 4))
        return cases * (corrected + z2 / 2 + margin) / (cases + z2)


def prune_globally(root: Node) -> None:
    """Prune the least useful subtrees, until the training error has risen by one standard error."""

    def measure(node: Node, subtrees: list[tuple[float, float, Node]]) -> tuple[float, int]:
        if not node.children:
            return node.errors, 1
        errors, leaves = map(sum, zip(*(measure(child, subtrees) for child in node.children)))
        subtrees.append(((node.errors - errors) / (leaves - 1), node.errors - errors, node))
        return errors, int(leaves)

    errors = measure(root, [])[0]
    budget = math.sqrt(max(errors * (1 - errors / root.counts.sum()), 0))
    while True:
        subtrees: list[tuple[float, float, Node]] = []
        measure(root, subtrees)
        affordable = [entry for entry in subtrees if entry[1] <= budget]
        if not affordable or budget <= 0:
            return
        _, cost, weakest = min(affordable, key=lambda entry: entry[0])
        weakest.children, budget = [], budget - cost


@kernel
def _entropy(counts: np.ndarray) -> float:
    """The entropy of the classes in bits, times the number of samples."""
    total = bits = 0.0
    for count in counts:
        if count > 1e-9:
            total += count
            bits -= count * np.log2(count)
    return bits + total * np.log2(total) if total else 0.0


@kernel
def _best_splits(
    values: np.ndarray,
    order: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    class_count: int,
    min_samples_leaf: int,
    out: np.ndarray,
) -> None:
    """For each feature: the best split's gain, its split information and its threshold."""
    total, sides = weights.sum(), np.zeros(3)
    low, high = np.zeros(class_count), np.zeros(class_count)
    for feature in range(len(values)):
        column, ordered = values[feature], order[feature]
        known = ordered.size
        while known and np.isnan(column[ordered[known - 1]]):
            known -= 1
        low[:] = 0
        high[:] = 0
        for i in range(known):
            high[classes[ordered[i]]] += weights[ordered[i]]
        known_weight, before = high.sum(), _entropy(high)
        min_weight = max(min(0.1 * known_weight / class_count, 25.0), min_samples_leaf) - 1e-6
        best, best_low, low_weight, candidates = before, 0.0, 0.0, 0
        for i in range(known - 1):
            case = ordered[i]
            low[classes[case]] += weights[case]
            high[classes[case]] -= weights[case]
            low_weight += weights[case]
            if (
                column[case] < column[ordered[i + 1]]
                and min_weight <= low_weight <= known_weight - min_weight
            ):
                candidates += 1
                after = _entropy(low) + _entropy(high)
                if after < best - 1e-9:
                    best, best_low = after, low_weight
                    out[2, feature] = (np.float64(column[case]) + column[ordered[i + 1]]) / 2
        if best_low:
            # The gain is penalised for the number of thresholds that were tried.
            out[0, feature] = (before - best - np.log2(candidates)) / total
            sides[0], sides[1], sides[2] = best_low, known_weight - best_low, total - known_weight
            out[1, feature] = _entropy(sides) / total
