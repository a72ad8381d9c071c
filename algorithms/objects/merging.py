"""Region merging by Ward's criterion, in rounds of neighbours that choose each other."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels import kernel


class MergeRules(NamedTuple):
    """When two regions may be merged. Lengths are in pixels.

    Attributes
    ----------
    max_cost
        A merge may cost this much, unless one of the regions has under `min_pixels`.
    max_span
        No region is higher or wider than this.
    compactness
        The weight of a pixel's row and column, which count as two more features.
    """

    max_cost: float
    min_pixels: int
    max_span: int
    compactness: float


class Merged(NamedTuple):
    """`labels` number the regions from 1, with 0 for nodata. `costs` has one value for each merge
    that `max_cost` could have prevented.
    """

    labels: np.ndarray
    costs: np.ndarray


def merge_regions(features: np.ndarray, rules: MergeRules) -> Merged:
    """Divide float32 `features` (rows, columns, features) into 4-connected regions.

    A pixel whose first feature is NaN belongs to no region. The cost of a merge is the rise in the
    sum of squared deviations from the regions' means, divided by the root of their common border.
    """
    labels, count = _seeds(features, min(max(rules.min_pixels // 2, 1), 6))
    means, boxes, edges = _graph(features, labels, count, np.float32(rules.compactness))
    numbers, costs = _merge(
        means, boxes, edges, np.float32(rules.max_cost), rules.min_pixels, rules.max_span
    )
    return Merged(numbers.take(labels), costs)


@kernel
def _seeds(features: np.ndarray, max_pixels: int) -> tuple[np.ndarray, int]:
    """Join each pixel to its most similar neighbour, which is much faster than a round on a graph."""
    height, width, depth = features.shape
    pixels = features.reshape(-1, depth)
    nearest = np.arange(height * width).astype(np.int32)
    distances = np.full(height * width, np.inf, np.float32)
    for row in range(height):
        for column in range(width):
            at = row * width + column
            for step, inside in ((1, column + 1 < width), (width, row + 1 < height)):
                if inside:
                    distance = np.float32(0)
                    for index in range(depth):
                        distance += (pixels[at, index] - pixels[at + step, index]) ** 2
                    for own, other in ((at, at + step), (at + step, at)):
                        nearer = distance < distances[own]
                        nearest[own] = other if nearer else nearest[own]
                        distances[own] = distance if nearer else distances[own]
    # A root holds minus its size, and is the first pixel of its region.
    parent = np.full(height * width, -1, np.int32)
    for at in range(parent.size):
        first, second = at, nearest[at]
        while parent[first] >= 0:
            first = parent[first]
        while parent[second] >= 0:
            second = parent[second]
        if first != second and -(parent[first] + parent[second]) <= max_pixels:
            parent[min(first, second)] = parent[first] + parent[second]
            parent[max(first, second)] = min(first, second)
    count = 0
    for at in range(parent.size):
        if parent[at] >= 0:
            parent[at] = parent[parent[at]]
        elif np.isnan(pixels[at, 0]):
            parent[at] = 0
        else:
            count += 1
            parent[at] = count
    return parent.reshape(height, width), count


@kernel
def _graph(
    features: np.ndarray, labels: np.ndarray, count: int, compactness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each region's size and means, its box (-top, -left, bottom, right), and the edges.

    An edge is (lower region, higher region, length of the border). Region 0 has no pixel.
    """
    height, width, depth = features.shape
    means = np.zeros((count + 1, depth + 3), np.float32)
    boxes = np.full((count + 1, 4), -(2**15), np.int16)
    edges, used = np.empty((2 * labels.size + 1, 3), np.int32), 0
    for row in range(height):
        for column in range(width):
            region = labels[row, column]
            if not region:
                continue
            means[region, 0] += 1
            means[region, 1] += compactness * row
            means[region, 2] += compactness * column
            for index in range(depth):
                means[region, index + 3] += features[row, column, index]
            for side, position in enumerate((-row, -column, row + 1, column + 1)):
                boxes[region, side] = max(boxes[region, side], position)
            for other in (labels[max(row - 1, 0), column], labels[row, max(column - 1, 0)]):
                edges[used, 0], edges[used, 1] = min(region, other), max(region, other)
                edges[used, 2] = 1
                used += (other != region) & (other != 0)
    for region in range(1, count + 1):
        for index in range(1, depth + 3):
            means[region, index] /= means[region, 0]
    return means, boxes, edges[:used]


@kernel
def _combine_edges(edges: np.ndarray, regions: int) -> np.ndarray:
    """Add up, in place, the edges that join the same two regions."""
    ends = np.zeros(regions + 1, np.int32)
    for edge in range(len(edges)):
        ends[edges[edge, 0] + 1] += 1
    for region in range(regions):
        ends[region + 1] += ends[region]
    ordered = np.empty((len(edges), 3), np.int32)
    for edge in range(len(edges)):
        at = ends[edges[edge, 0]]
        ends[edges[edge, 0]] += 1
        for part in range(3):
            ordered[at, part] = edges[edge, part]
    latest, latest_low, used = np.zeros(regions, np.int32), np.zeros(regions, np.int32), 0
    for edge in range(len(ordered)):
        low, high, length = ordered[edge, 0], ordered[edge, 1], ordered[edge, 2]
        is_new = latest_low[high] != low
        at = used if is_new else latest[high]
        edges[used, 2] = 0
        edges[at, 0], edges[at, 1], edges[at, 2] = low, high, edges[at, 2] + length
        latest[high], latest_low[high] = at, low
        used += is_new
    return edges[:used]


@kernel
def _choose_partners(
    means: np.ndarray,
    boxes: np.ndarray,
    edges: np.ndarray,
    max_cost: float,
    min_pixels: int,
    max_span: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each region's cheapest allowed merge: the other region, or 0, and the cost."""
    partners, lowest = np.zeros(len(means), np.int32), np.full(len(means), np.inf, np.float32)
    for edge in range(len(edges)):
        low, high = edges[edge, 0], edges[edge, 1]
        cost = np.float32(0)
        for index in range(1, means.shape[1]):
            cost += (means[low, index] - means[high, index]) ** 2
        first, second = means[low, 0], means[high, 0]
        cost *= first * second / ((first + second) * np.sqrt(np.float32(edges[edge, 2])))
        rows = max(boxes[low, 0], boxes[high, 0]) + max(boxes[low, 2], boxes[high, 2])
        columns = max(boxes[low, 1], boxes[high, 1]) + max(boxes[low, 3], boxes[high, 3])
        allowed = (cost <= max_cost) | (min(first, second) < min_pixels)
        allowed &= max(rows, columns) <= max_span
        for own, other in ((low, high), (high, low)):
            better = allowed & (cost < lowest[own])
            partners[own] = other if better else partners[own]
            lowest[own] = cost if better else lowest[own]
    return partners, lowest


@kernel
def _merge(
    means: np.ndarray,
    boxes: np.ndarray,
    edges: np.ndarray,
    max_cost: float,
    min_pixels: int,
    max_span: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The final number of each region, and the costs of the merges that were not forced."""
    count, costs, merges = len(means), np.empty(len(means), np.float32), 0
    rounds = []
    while True:
        edges = _combine_edges(edges, count)
        partners, lowest = _choose_partners(
            means[:count], boxes, edges, max_cost, min_pixels, max_span
        )
        numbers, kept = np.zeros(count, np.int32), 1
        for region in range(1, count):
            other = partners[region] if partners[partners[region]] == region else region
            if other < region:
                numbers[region] = numbers[other]
                continue
            first, second = means[region, 0], means[other, 0]
            costs[merges] = lowest[region]
            merges += (other != region) & (min(first, second) >= min_pixels)
            weight = second / (first + second)
            for index in range(1, means.shape[1]):
                change = weight * (means[other, index] - means[region, index])
                means[kept, index] = means[region, index] + change
            means[kept, 0] = first + second if other != region else first
            for side in range(4):
                boxes[kept, side] = max(boxes[region, side], boxes[other, side])
            numbers[region] = kept
            kept += 1
        if kept == count:
            break
        rounds.append(numbers)
        count, used = kept, 0
        for edge in range(len(edges)):
            low, high, length = numbers[edges[edge, 0]], numbers[edges[edge, 1]], edges[edge, 2]
            edges[used, 0], edges[used, 1], edges[used, 2] = min(low, high), max(low, high), length
            used += low != high
        edges = edges[:used]
    for earlier in rounds[::-1]:
        for region in range(earlier.size):
            earlier[region] = numbers[earlier[region]]
        numbers = earlier
    return numbers, costs[:merges]
