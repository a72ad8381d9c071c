"""Gradient boosting of regression trees (Friedman, 2001), with splits found on histograms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels import kernel
from ..progress import Progress
from .regressor import Regressor, Rows
from .trees import Tree, Trees

_BINS = 256


@dataclass(frozen=True)
class GradientBoosting(Regressor):
    """Each tree is fitted to the errors left in a random `subsample` of the rows."""

    grid = {"depth": (2, 4, 6), "rate": (0.02, 0.06)}  # noqa: RUF012
    trees: int = 300
    rate: float = 0.03
    depth: int = 4
    leaf: int = 10
    subsample: float = 0.5

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Trees:
        cuts = [_cut_points(column) for column in rows.values]
        bins = np.empty((len(rows), len(cuts)), np.uint8)
        thresholds = np.zeros((len(cuts), _BINS))
        for index, (column, own) in enumerate(zip(rows.values, cuts)):
            progress.check()
            bins[:, index], thresholds[index, : own.size] = np.searchsorted(own, column), own
        sizes = np.array([own.size for own in cuts])
        random, start = np.random.default_rng(seed), rows.target.mean()
        errors, drawn = rows.target - start, max(round(self.subsample * len(rows)), 1)
        leaf = max(min(self.leaf, drawn // 6), 1)  # or a small table would never be split
        histograms = np.empty((self.depth + 1, len(cuts), _BINS, 2))
        trees = []
        for _ in range(self.trees):
            progress.check()
            chosen = np.flatnonzero(random.permutation(len(rows)) < drawn)
            nodes, means = _grow(bins, sizes, errors, chosen, histograms, leaf)
            _subtract(bins, nodes, self.rate * means, errors)
            feature, cut, left = nodes.T
            # `Trees` takes the mean of its trees, and boosting needs their sum.
            value = start + self.trees * self.rate * means
            trees.append(Tree(feature, thresholds[feature, cut], left, left + 1, value[:, None]))
        return Trees.join(trees, len(cuts))


def _cut_points(column: np.ndarray) -> np.ndarray:
    """Midway between neighbouring values: all of them, or those at evenly spaced ranks."""
    ordered = np.sort(column).astype(float)
    steps = np.flatnonzero(np.diff(ordered))
    if steps.size >= _BINS:
        ranks = np.arange(1, _BINS) * ordered.size // _BINS
        steps = np.unique(steps[np.searchsorted(steps, ranks).clip(max=steps.size - 1)])
    return (ordered[steps] + ordered[steps + 1]) / 2


@kernel
def _count(bins: np.ndarray, errors: np.ndarray, rows: np.ndarray, histogram: np.ndarray) -> None:
    histogram.reshape(-1)[:] = 0
    for row in rows:
        error, own = errors[row], bins[row]
        for feature in range(own.size):
            histogram[feature, own[feature], 0] += error
            histogram[feature, own[feature], 1] += 1


@kernel
def _best_split(
    histogram: np.ndarray, sizes: np.ndarray, total: float, count: int, leaf: int
) -> tuple[int, int]:
    best, best_feature, best_cut = total * total / count + 1e-12, -1, 0
    for feature in range(sizes.size):
        below, left = 0.0, 0.0
        for cut in range(sizes[feature]):
            below += histogram[feature, cut, 0]
            left += histogram[feature, cut, 1]
            right = count - left
            gain = below * below * right + (total - below) ** 2 * left
            if gain > best * left * right and left >= leaf and right >= leaf:
                best, best_feature, best_cut = gain / (left * right) * (1 + 1e-12), feature, cut
    return best_feature, best_cut


@kernel
def _grow(
    bins: np.ndarray,
    sizes: np.ndarray,
    errors: np.ndarray,
    rows: np.ndarray,
    histograms: np.ndarray,
    leaf: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes as (feature, last bin on the left, left child or -1), and their mean errors.

    The node at place n of the stack owns histograms[n]. Only the smaller child is counted: the
    other is what remains of its parent.
    """
    depth = len(histograms) - 1
    nodes = np.zeros((2 << depth, 3), np.int64)
    means, aside = np.zeros(len(nodes)), np.empty_like(rows)
    _count(bins, errors, rows, histograms[0])
    stack, made = [(0, 0, rows.size, 0)], 1
    while stack:
        node, first, stop, level = stack.pop()
        place, total = len(stack), 0.0
        for row in rows[first:stop]:
            total += errors[row]
        means[node], nodes[node, 2] = total / (stop - first), -1
        if level == depth or stop - first < 2 * leaf:
            continue
        feature, cut = _best_split(histograms[place], sizes, total, stop - first, leaf)
        if feature < 0:
            continue
        middle, others = first, 0
        for index in range(first, stop):
            rows[middle] = aside[others] = row = rows[index]
            low = bins[row, feature] <= cut
            middle, others = middle + low, others + 1 - low
        for index in range(others):
            rows[middle + index] = aside[index]
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = feature, cut, made
        large, small = (made, first, middle, level + 1), (made + 1, middle, stop, level + 1)
        if middle - first < others:
            large, small = small, large
        stack.append(large)
        stack.append(small)
        made += 2
        if level + 1 < depth:
            _count(bins, errors, rows[small[1] : small[2]], histograms[place + 1])
            remainder, counted = histograms[place].reshape(-1), histograms[place + 1].reshape(-1)
            for index in range(remainder.size):
                remainder[index] -= counted[index]
    return nodes[:made].copy(), means[:made].copy()


@kernel
def _subtract(bins: np.ndarray, nodes: np.ndarray, steps: np.ndarray, errors: np.ndarray) -> None:
    for row in range(errors.size):
        node = 0
        while nodes[node, 2] >= 0:
            node = nodes[node, 2] + (bins[row, nodes[node, 0]] > nodes[node, 1])
        errors[row] -= steps[node]
