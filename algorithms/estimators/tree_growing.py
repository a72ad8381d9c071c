"""Grows the trees of a forest, for classes and for amounts alike.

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
    """Sample i adds `amounts[i]` to the score `outputs[i]`; a leaf holds its samples' mean scores.

    Each split is the best on `tries` random features. With `random_cuts`, each of those offers
    one cut at a random place (Geurts and others, 2006). Any thread may grow.
    """

    def __init__(
        self,
        values: np.ndarray,
        outputs: np.ndarray,
        amounts: np.ndarray,
        tries: int,
        min_samples_leaf: int,
        random_cuts: bool,
    ) -> None:
        values = np.nan_to_num(np.ascontiguousarray(values, np.float32))
        # Buckets of ranks, since one freak value would crowd all others into a single bucket.
        keys = values if random_cuts else np.array([*map(_ranks, values)])
        self._samples = keys, values, outputs.astype(np.uint32), amounts.astype(np.float64)
        self._settings = int(tries), int(min_samples_leaf), bool(random_cuts)

    def grow(
        self, weights: np.ndarray, scores: int, random: np.random.Generator
    ) -> tuple[Tree, np.ndarray]:
        """A tree of the samples that have a weight, and each feature's share of its fall in impurity."""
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
def _best_cut(
    bucket: np.ndarray,
    buckets: int,
    place: np.ndarray,
    proportions: np.ndarray,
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
        histogram[row, 1] += proportions[i, 0]
        histogram[row, place[i]] += proportions[i, 1]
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
    rows: np.ndarray, bucket: np.ndarray, last: int, values: np.ndarray, aside: np.ndarray
) -> tuple[np.int64, float, float]:
    """Moves the rows up to the `last` bucket to the front. Their count, and the gap between the sides."""
    left = right = np.uint64(0)
    below, above = np.float32(-np.inf), np.float32(np.inf)
    for i in range(rows.size):
        rows[left] = aside[right] = row = rows[i]
        low, value = bucket[i] <= last, values[row]
        below = value if low & (value > below) else below
        above = value if ~low & (value < above) else above
        left, right = left + np.uint64(low), right + np.uint64(~low)
    for i in range(right):
        rows[left + np.uint64(i)] = aside[i]
    return np.int64(left), np.float64(below), np.float64(above)


@kernel
def _grow(
    keys: np.ndarray,
    values: np.ndarray,
    outputs: np.ndarray,
    amounts: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    scores: int,
    tries: int,
    min_samples_leaf: int,
    random_cuts: bool,
    state: np.ndarray,
    gains: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's feature, threshold, first child (-1 at a leaf) and mean scores."""
    size = rows.size
    feature, left = np.empty(2 * size, np.int32), np.empty(2 * size, np.int32)
    threshold, span = np.empty(2 * size), np.empty((2 * size, 2), np.int32)
    own, proportions, place = (
        np.empty(size, np.float32),
        np.empty((size, 2)),
        np.empty(size, np.uint32),
    )
    bucket, chosen, aside = np.empty_like(place), np.empty_like(place), np.empty_like(rows)
    histogram, totals = np.zeros((_BUCKETS + 1, scores + 2)), np.zeros(scores + 2)
    place_of, order = np.zeros(scores, np.uint32), np.empty(len(keys), np.int32)
    for index in range(order.size):
        order[index] = index
    span[0, 0], span[0, 1], made = 0, size, 1
    for node in range(2 * size):
        if node == made:
            break
        feature[node], threshold[node], left[node] = 0, 0, -1
        members = rows[span[node, 0] : span[node, 1]]
        count = members.size
        if count < 2 * min_samples_leaf:
            continue
        # Only the scores that this node holds get a place, since deep nodes hold few classes.
        for score in range(scores):
            place_of[score] = 0
        places, weight, squares, merit = 2, 0.0, 0.0, 0.0
        for i in range(count):
            row = members[i]
            if place_of[outputs[row]] == 0:
                place_of[outputs[row]], totals[places] = places, 0
                places += 1
            place[i], share = place_of[outputs[row]], weights[row] * amounts[row]
            proportions[i, 0], proportions[i, 1] = weights[row], share
            totals[place[i]] += share
            weight, squares = weight + weights[row], squares + share * amounts[row]
        for k in range(2, places):
            merit += totals[k] ** 2 / weight
        if squares - merit <= 1e-9 * squares:
            continue
        best, best_last, best_cut, varied = -np.inf, -1, 0.0, False
        for tried in range(order.size):
            if tried >= tries and varied:
                break
            other = tried + int(_random(state) * (order.size - tried))
            order[tried], order[other] = order[other], order[tried]
            low, high = _gather(keys[order[tried]], members, own)
            if low == high:
                continue
            varied, buckets = True, 2 if random_cuts else min(4 * count, _BUCKETS)
            width = (high - low) * (1 - _random(state) if random_cuts else 1 / buckets)
            for i in range(count):
                bucket[i] = min((own[i] - low) * (1 / width), buckets - 1.0)
            found, last = _best_cut(
                bucket[:count],
                buckets,
                place,
                proportions,
                totals[:places],
                weight,
                min_samples_leaf,
                histogram,
            )
            if found > best:
                best, best_last, best_cut, feature[node] = found, last, low + width, order[tried]
                bucket, chosen = chosen, bucket
        if best_last < 0:
            continue
        middle, below, above = _partition(members, chosen, best_last, values[feature[node]], aside)
        drawn = random_cuts and below <= best_cut < above
        threshold[node], left[node] = best_cut if drawn else (below + above) / 2, made
        gains[feature[node]] += max(best - merit, 0.0)
        span[made, 0], span[made + 1, 1] = span[node, 0], span[node, 1]
        span[made, 1] = span[made + 1, 0] = span[node, 0] + middle
        made += 2
    value = np.zeros((made, scores), np.float32)
    for node in range(made):
        if left[node] < 0:
            weight = 0.0
            for score in range(scores):
                totals[score] = 0
            for row in rows[span[node, 0] : span[node, 1]]:
                totals[outputs[row]] += weights[row] * amounts[row]
                weight += weights[row]
            for score in range(scores):
                value[node, score] = totals[score] / weight
    return feature[:made].copy(), threshold[:made].copy(), left[:made].copy(), value
