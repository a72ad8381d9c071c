"""Gradient boosting of regression trees (Friedman, 2001), with splits found on histograms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..context import RunContext, current_context
from ..kernels import kernel
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit
from .trees import Tree, Trees

_BINS = 256


@dataclass(frozen=True)
class GradientBoosting(Estimator):
    """Each tree is fitted to the residuals of a random `subsample` of the rows."""

    param_grid = {"depth": (2, 4, 6), "rate": (0.02, 0.06)}  # noqa: RUF012
    trees: int = 300
    rate: float = 0.03
    depth: int = 4
    leaf: int = 10
    subsample: float = 0.5

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        grower = HistogramTreeGrower(samples.features, self.depth)
        random = np.random.default_rng(seed)
        start, trees = samples.target.mean(), []
        residuals, drawn = samples.target - start, max(round(self.subsample * len(samples)), 1)
        for _ in range(self.trees):
            context.check()
            chosen = np.flatnonzero(random.permutation(len(samples)) < drawn)
            tree, leaves = grower.grow(residuals, chosen, self.leaf)
            residuals -= (self.rate * tree.value)[leaves]
            # `Trees` takes the mean of its trees, and boosting needs their sum.
            trees.append(tree._replace(value=start + self.trees * self.rate * tree.value[:, None]))
        return Fit(Trees.join(trees, len(samples.features)))


class HistogramTreeGrower:
    """Grows many regression trees on the same features, which it bins once."""

    def __init__(self, features: np.ndarray, max_depth: int) -> None:
        self._bins = np.empty(features.shape[::-1], np.uint8)
        self._thresholds = np.zeros((len(features), _BINS))
        self._sizes = np.zeros(len(features), int)
        for index, column in enumerate(features):
            current_context().check()
            thresholds = _bin_thresholds(column)
            self._bins[:, index] = np.searchsorted(thresholds, column)
            self._sizes[index] = thresholds.size
            self._thresholds[index, : thresholds.size] = thresholds
        self._histograms = np.empty((max_depth + 1, len(features), _BINS, 2))

    def grow(
        self, target: np.ndarray, chosen: np.ndarray, min_samples_leaf: int
    ) -> tuple[Tree, np.ndarray]:
        """A tree that is fitted to the `chosen` samples, and the leaf that each sample reaches."""
        # A small table needs smaller leaves, or it would never be split.
        min_leaf = max(min(min_samples_leaf, chosen.size // 6), 1)
        nodes, means = _grow(self._bins, self._sizes, target, chosen, self._histograms, min_leaf)
        feature, cut, left = nodes.T
        tree = Tree(feature, self._thresholds[feature, cut], left, left + 1, means)
        return tree, _leaves(self._bins, nodes)


def _bin_thresholds(column: np.ndarray) -> np.ndarray:
    """Midway between neighbouring values: all of them, or those at evenly spaced ranks."""
    ordered = np.sort(column).astype(float)
    steps = np.flatnonzero(np.diff(ordered))
    if steps.size >= _BINS:
        ranks = np.arange(1, _BINS, dtype=np.int64) * ordered.size // _BINS
        steps = np.unique(steps[np.searchsorted(steps, ranks).clip(max=steps.size - 1)])
    return (ordered[steps] + ordered[steps + 1]) / 2


@kernel
def _fill_histogram(
    bins: np.ndarray, residuals: np.ndarray, rows: np.ndarray, histogram: np.ndarray
) -> None:
    histogram.reshape(-1)[:] = 0
    for row in rows:
        error, row_bins = residuals[row], bins[row]
        for feature in range(row_bins.size):
            histogram[feature, row_bins[feature], 0] += error
            histogram[feature, row_bins[feature], 1] += 1


@kernel
def _best_split(
    histogram: np.ndarray, sizes: np.ndarray, total: float, count: int, min_leaf: int
) -> tuple[int, int]:
    best, best_feature, best_cut = total * total / count + 1e-12, -1, 0
    for feature in range(sizes.size):
        below, left = 0.0, 0.0
        for cut in range(sizes[feature]):
            below += histogram[feature, cut, 0]
            left += histogram[feature, cut, 1]
            right = count - left
            gain = below * below * right + (total - below) ** 2 * left
            if gain > best * left * right and left >= min_leaf and right >= min_leaf:
                best, best_feature, best_cut = gain / (left * right) * (1 + 1e-12), feature, cut
    return best_feature, best_cut


@kernel
def _grow(
    bins: np.ndarray,
    sizes: np.ndarray,
    residuals: np.ndarray,
    rows: np.ndarray,
    histograms: np.ndarray,
    min_leaf: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes as (feature, last bin on the left, left child or -1), and their mean residuals.

    The node at position n of the stack owns histograms[n]. Only the smaller child is counted: the
    other is what remains of its parent.
    """
    depth = len(histograms) - 1
    nodes = np.zeros((2 << depth, 3), np.int64)
    means, right_rows = np.zeros(len(nodes)), np.empty_like(rows)
    _fill_histogram(bins, residuals, rows, histograms[0])
    stack, node_count = [(0, 0, rows.size, 0)], 1
    while stack:
        node, first, stop, level = stack.pop()
        slot, total = len(stack), 0.0
        for row in rows[first:stop]:
            total += residuals[row]
        means[node], nodes[node, 2] = total / (stop - first), -1
        if level == depth or stop - first < 2 * min_leaf:
            continue
        feature, cut = _best_split(histograms[slot], sizes, total, stop - first, min_leaf)
        if feature < 0:
            continue
        middle, others = first, 0
        for index in range(first, stop):
            rows[middle] = right_rows[others] = row = rows[index]
            low = bins[row, feature] <= cut
            middle, others = middle + low, others + 1 - low
        for index in range(others):
            rows[middle + index] = right_rows[index]
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = feature, cut, node_count
        large = node_count, first, middle, level + 1
        small = node_count + 1, middle, stop, level + 1
        if middle - first < others:
            large, small = small, large
        stack.append(large)
        stack.append(small)
        node_count += 2
        if level + 1 < depth:
            _fill_histogram(bins, residuals, rows[small[1] : small[2]], histograms[slot + 1])
            remainder, counted = histograms[slot].reshape(-1), histograms[slot + 1].reshape(-1)
            for index in range(remainder.size):
                remainder[index] -= counted[index]
    return nodes[:node_count].copy(), means[:node_count].copy()


@kernel
def _leaves(bins: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """All samples go down one level at a time, which avoids unpredictable branches."""
    reached, moved = np.zeros(len(bins), np.int64), True
    while moved:
        moved = False
        for row in range(reached.size):
            node = reached[row]
            child = nodes[node, 2] + (bins[row, max(nodes[node, 0], 0)] > nodes[node, 1])
            reached[row] = child if nodes[node, 2] >= 0 else node
            moved |= nodes[reached[row], 2] >= 0
    return reached
