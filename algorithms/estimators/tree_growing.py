"""Grows the trees of a forest, for both classification and regression.

Gini impurity is the variance of one-hot classes, so one rule serves both. Nothing is sorted in a
node: its samples are counted into buckets between its own extremes, which get finer as nodes shrink.
scikit-learn's trees are as accurate, but take several times as long and hold the GIL between fits.
"""

from __future__ import annotations

import numpy as np

from ..context import current_context
from ..kernels import kernel
from .trees import Tree

_BUCKETS = 256


class TreeGrower:
    """Grows trees in which sample i adds `targets[i]` to the score number `outputs[i]`.

    A leaf holds the mean scores of its samples. Each split is the best on `max_features` random
    features. With `random_thresholds`, each of those offers one random threshold (Geurts and
    others, 2006). A `max_depth` of 0 sets no limit. `grow` is thread-safe.
    """

    def __init__(
        self,
        values: np.ndarray,
        outputs: np.ndarray,
        targets: np.ndarray,
        max_features: int,
        min_samples_leaf: int,
        random_thresholds: bool,
        max_depth: int = 0,
    ) -> None:
        values = np.nan_to_num(np.ascontiguousarray(values, np.float32))
        # Buckets of ranks, since one outlier would crowd all others into a single bucket.
        keys = values if random_thresholds else np.array([*map(_ranks, values)])
        self._samples = keys, values, outputs.astype(np.uint32), targets.astype(np.float64)
        self._settings = (
            int(max_features),
            int(min_samples_leaf),
            bool(random_thresholds),
            int(max_depth),
        )

    def grow(
        self, weights: np.ndarray, scores: int, random: np.random.Generator
    ) -> tuple[Tree, np.ndarray]:
        """A tree of the samples that have a weight, and the impurity-based feature importances."""
        rows, gains = np.flatnonzero(weights).astype(np.uint32), np.zeros(len(self._samples[0]))
        state = random.integers(2**64, size=1, dtype=np.uint64)
        feature, threshold, left, value = _grow(
            *self._samples, weights.astype(np.float64), rows, scores, *self._settings, state, gains
        )
        return Tree(feature, threshold, left, left + 1, value), gains / (gains.sum() or 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    current_context().check()
    return np.unique(values, return_inverse=True)[1].astype(np.float32)


@kernel
def _random(state: np.ndarray) -> float:
    """From 0 up to 1, by Knuth's MMIX generator. numba's own is shared, and may change."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) / 2.0**53


@kernel
def _gather(keys: np.ndarray, rows: np.ndarray, out: np.ndarray) -> tuple[float, float]:
    """The rows' keys, and their extremes."""
    low = high = keys[rows[0]]
    for i in range(rows.size):
        out[i] = key = keys[rows[i]]
        low, high = key if key < low else low, key if key > high else high
    return np.float64(low), np.float64(high)


@kernel
def _best_split(
    bucket: np.ndarray,
    buckets: int,
    slot: np.ndarray,
    terms: np.ndarray,
    totals: np.ndarray,
    weight: float,
    min_samples_leaf: int,
    histogram: np.ndarray,
) -> tuple[float, int]:
    """The highest Σ sum² / weight over both sides, and the last bucket on the left (-1 if none).

    A row of `histogram` holds a count, a weight and the sums. It is all 0 before and after.
    """
    for i in range(bucket.size):
        row = bucket[i]
        histogram[row, 0] += 1
        histogram[row, 1] += terms[i, 0]
        histogram[row, slot[i]] += terms[i, 1]
    best, last, count, left = -np.inf, -1, 0.0, 0.0
    for index in range(buckets):
        if histogram[index, 0] == 0:
            continue
        count, left = count + histogram[index, 0], left + histogram[index, 1]
        histogram[index, 0] = histogram[index, 1] = below = above = 0.0
        for k in range(2, totals.size):
            histogram[_BUCKETS, k] = total = histogram[_BUCKETS, k] + histogram[index, k]
            histogram[index, k] = 0
            below, above = below + total * total, above + (totals[k] - total) ** 2
        if min_samples_leaf <= count <= bucket.size - min_samples_leaf:
            merit = below / left + above / (weight - left)
            if merit > best:
                best, last = merit, index
    for k in range(totals.size):
        histogram[_BUCKETS, k] = 0
    return best, last


@kernel
def _partition(
    rows: np.ndarray, bucket: np.ndarray, last: int, values: np.ndarray, scratch: np.ndarray
) -> tuple[np.int64, float, float]:
    """Moves the rows up to the `last` bucket to the front. Their count, and the gap between the sides."""
    left = right = np.uint64(0)
    below, above = np.float32(-np.inf), np.float32(np.inf)
    for i in range(rows.size):
        rows[left] = scratch[right] = row = rows[i]
        low, value = bucket[i] <= last, values[row]
        below = value if low & (value > below) else below
        above = value if ~low & (value < above) else above
        left, right = left + np.uint64(low), right + np.uint64(~low)
    for i in range(right):
        rows[left + np.uint64(i)] = scratch[i]
    return np.int64(left), np.float64(below), np.float64(above)


@kernel
def _grow(
    keys: np.ndarray,
    values: np.ndarray,
    outputs: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    scores: int,
    max_features: int,
    min_samples_leaf: int,
    random_thresholds: bool,
    max_depth: int,
    state: np.ndarray,
    gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's feature, threshold, first child (-1 at a leaf) and mean scores."""
    size = rows.size
    feature, left = np.empty(2 * size, np.int32), np.empty(2 * size, np.int32)
    threshold, span = np.empty(2 * size), np.empty((2 * size, 2), np.int32)
    node_keys, terms = np.empty(size, np.float32), np.empty((size, 2))
    slot = np.empty(size, np.uint32)
    bucket, chosen, scratch = np.empty_like(slot), np.empty_like(slot), np.empty_like(rows)
    histogram, totals = np.zeros((_BUCKETS + 1, scores + 2)), np.zeros(scores + 2)
    slot_of, order = np.zeros(scores, np.uint32), np.empty(len(keys), np.int32)
    for index in range(order.size):
        order[index] = index
    span[0, 0], span[0, 1], nodes = 0, size, 1
    depth, next_level = 0, 1
    for node in range(2 * size):
        if node == nodes:
            break
        if node == next_level:  # nodes are numbered level by level
            depth, next_level = depth + 1, nodes
        feature[node], threshold[node], left[node] = 0, 0, -1
        members = rows[span[node, 0] : span[node, 1]]
        count = members.size
        if count < 2 * min_samples_leaf or 0 < max_depth <= depth:
            continue
        # Only the scores that this node holds get a slot, since deep nodes hold few classes.
        for score in range(scores):
            slot_of[score] = 0
        slots, weight, squares, merit = 2, 0.0, 0.0, 0.0
        for i in range(count):
            row = members[i]
            if slot_of[outputs[row]] == 0:
                slot_of[outputs[row]], totals[slots] = slots, 0
                slots += 1
            slot[i], weighted = slot_of[outputs[row]], weights[row] * targets[row]
            terms[i, 0], terms[i, 1] = weights[row], weighted
            totals[slot[i]] += weighted
            weight, squares = weight + weights[row], squares + weighted * targets[row]
        for k in range(2, slots):
            merit += totals[k] ** 2 / weight
        if squares - merit <= 1e-9 * squares:
            continue
        best, best_last, best_threshold, varied = -np.inf, -1, 0.0, False
        for tried in range(order.size):
            if tried >= max_features and varied:
                break
            other = tried + int(_random(state) * (order.size - tried))
            order[tried], order[other] = order[other], order[tried]
            low, high = _gather(keys[order[tried]], members, node_keys)
            if low == high:
                continue
            varied, buckets = True, 2 if random_thresholds else min(4 * count, _BUCKETS)
            width = (high - low) * (1 - _random(state) if random_thresholds else 1 / buckets)
            for i in range(count):
                bucket[i] = min((node_keys[i] - low) * (1 / width), buckets - 1.0)
            keyed, sums = bucket[:count], totals[:slots]
            tried_merit, last = _best_split(
                keyed, buckets, slot, terms, sums, weight, min_samples_leaf, histogram
            )
            if tried_merit > best:
                best, best_last, best_threshold = tried_merit, last, low + width
                feature[node] = order[tried]
                bucket, chosen = chosen, bucket
        if best_last < 0:
            continue
        middle, below, above = _partition(
            members, chosen, best_last, values[feature[node]], scratch
        )
        drawn = random_thresholds and below <= best_threshold < above
        threshold[node], left[node] = best_threshold if drawn else (below + above) / 2, nodes
        gains[feature[node]] += max(best - merit, 0.0)
        span[nodes, 0], span[nodes + 1, 1] = span[node, 0], span[node, 1]
        span[nodes, 1] = span[nodes + 1, 0] = span[node, 0] + middle
        nodes += 2
    value = np.zeros((nodes, scores), np.float32)
    for node in range(nodes):
        if left[node] < 0:
            weight = 0.0
            for score in range(scores):
                totals[score] = 0
            for row in rows[span[node, 0] : span[node, 1]]:
                totals[outputs[row]] += weights[row] * targets[row]
                weight += weights[row]
            for score in range(scores):
                value[node, score] = totals[score] / weight
    return (feature[:nodes].copy(), threshold[:nodes].copy(), left[:nodes].copy(), value)
