"""Grows and prunes one C5.0 tree (Quinlan, C4.5: Programs for Machine Learning, 1993).

Cases have weights. One whose value is missing goes down both branches, in proportion.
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

_DEEPEST = 200


class Cases(NamedTuple):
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
        """As a leaf."""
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
        if splittable and depth < _DEEPEST and self._choose_split(node, cases):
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
        """The pessimistic errors. A subtree gives way to a leaf, or to its larger branch, if no worse."""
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
            node.feature, node.threshold, node.children = (
                larger.feature,
                larger.threshold,
                larger.children,
            )
            return self.prune(node, cases)
        return as_tree

    def _counts(self, cases: Cases) -> np.ndarray:
        return np.bincount(self.classes[cases.indices], cases.weights, self.class_count)

    def _choose_split(self, node: Node, cases: Cases) -> bool:
        """The best gain ratio, among the tests that gain enough."""
        values, total = self.values[:, cases.indices], float(node.counts.sum())
        gains, informations, thresholds = found = np.zeros((3, len(values)))
        order, classes = np.argsort(values, axis=1), self.classes[cases.indices]
        _best_cuts(
            np.ascontiguousarray(values),
            np.ascontiguousarray(order),
            classes,
            cases.weights,
            self.class_count,
            self.min_samples_leaf,
            found,
        )
        possible = gains > 1e-4
        if not possible.any():
            return False
        # Small data sets ask for the average gain; large ones only for the cost of naming the test.
        small = min(max((1000 - self.classes.size) / 500, 0), 1)
        least = small * gains[possible].mean() + (1 - small) * math.log2(possible.sum()) / total
        ratios = np.where(
            possible & (gains >= 0.999 * least), gains / np.maximum(informations, 1e-9), 0
        )
        node.feature = int(ratios.argmax())
        node.threshold = float(thresholds[node.feature])
        return bool(ratios.any())

    def _pessimistic(self, cases: float, errors: float) -> float:
        """The upper confidence bound on a leaf's errors."""
        if cases < 1e-6:
            return 0.0
        if errors < 0.9999:
            none = cases * (1 - self.confidence ** (1 / cases))
            return none + errors * (self._pessimistic(cases, 1) - none)
        if errors + 0.5 >= cases:
            return errors + 0.67 * (cases - errors)
        z2, seen = NormalDist().inv_cdf(1 - self.confidence) ** 2, errors + 0.5
        return (
            cases
            * (seen + z2 / 2 + math.sqrt(z2 * (seen * (1 - seen / cases) + z2 / 4)))
            / (cases + z2)
        )


def prune_globally(root: Node) -> None:
    """Cuts the subtrees that do least for their size, for one standard error more training errors."""

    def measure(node: Node, found: list[tuple[float, float, Node]]) -> tuple[float, int]:
        if not node.children:
            return node.errors, 1
        errors, leaves = map(sum, zip(*(measure(child, found) for child in node.children)))
        found.append(((node.errors - errors) / (leaves - 1), node.errors - errors, node))
        return errors, int(leaves)

    errors = measure(root, [])[0]
    budget = math.sqrt(max(errors * (1 - errors / root.counts.sum()), 0))
    while True:
        found: list[tuple[float, float, Node]] = []
        measure(root, found)
        affordable = [entry for entry in found if entry[1] <= budget]
        if not affordable or budget <= 0:
            return
        _, cost, weakest = min(affordable, key=lambda entry: entry[0])
        weakest.children, budget = [], budget - cost


@kernel
def _information(counts: np.ndarray) -> float:
    """Bits to name the class of every case."""
    total = bits = 0.0
    for count in counts:
        if count > 1e-9:
            total += count
            bits -= count * np.log2(count)
    return bits + total * np.log2(total) if total else 0.0


@kernel
def _best_cuts(
    values: np.ndarray,
    order: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    class_count: int,
    min_samples_leaf: int,
    out: np.ndarray,
) -> None:
    """For each feature: the best cut's gain, its split information and its threshold."""
    total, low, high, sides = (
        weights.sum(),
        np.zeros(class_count),
        np.zeros(class_count),
        np.zeros(3),
    )
    for feature in range(len(values)):
        own, ordered = values[feature], order[feature]
        known = ordered.size
        while known and np.isnan(own[ordered[known - 1]]):
            known -= 1
        low[:] = 0
        high[:] = 0
        for i in range(known):
            high[classes[ordered[i]]] += weights[ordered[i]]
        known_weight, before = high.sum(), _information(high)
        least = max(min(0.1 * known_weight / class_count, 25.0), min_samples_leaf) - 1e-6
        best, best_low, low_weight, tries = before, 0.0, 0.0, 0
        for i in range(known - 1):
            case = ordered[i]
            low[classes[case]] += weights[case]
            high[classes[case]] -= weights[case]
            low_weight += weights[case]
            if own[case] < own[ordered[i + 1]] and least <= low_weight <= known_weight - least:
                tries += 1
                after = _information(low) + _information(high)
                if after < best - 1e-9:
                    best, best_low = after, low_weight
                    out[2, feature] = (np.float64(own[case]) + own[ordered[i + 1]]) / 2
        if best_low:
            # A cut chosen among many pays for that choice.
            out[0, feature] = (before - best - np.log2(tries)) / total
            sides[0], sides[1], sides[2] = best_low, known_weight - best_low, total - known_weight
            out[1, feature] = _information(sides) / total
