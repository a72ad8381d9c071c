"""Reconstruction by dilation through the max-tree, 8-connected.

A node is a connected set of pixels at or above some level. The tree is built once, by flooding
(Nistér and Stewénius, 2008); reconstructing from any marker is then two passes over it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from ..kernels import kernel


class MaxTree(NamedTuple):
    """Children are numbered before their parents. The last node is nodata, and the roots' parent.

    `node` is each pixel's node, and `level` each node's value (NaN for nodata).
    """

    node: np.ndarray
    parent: np.ndarray
    level: np.ndarray

    @classmethod
    def of(cls, ranks: np.ndarray, valid: np.ndarray, values: np.ndarray) -> MaxTree:
        """`values[ranks]` is the image."""
        padded = np.full((ranks.shape[0] + 2, ranks.shape[1] + 2), -1, np.int32)
        np.copyto(padded[1:-1, 1:-1], ranks, where=valid, casting="unsafe")
        opened, parent, rank, closed = _flood(padded.ravel(), padded.shape[1], values.size)
        number = np.full(closed.size + 1, closed.size, np.int32)
        number[closed] = np.arange(closed.size)
        node = number.take(opened.reshape(padded.shape)[1:-1, 1:-1], mode="wrap")
        parents = np.append(number[parent[closed]], number[-1])
        return cls(node, parents, np.append(values[rank[closed]], np.float32("nan")))

    def highest(self, marker_ranks: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The highest marker value among each node's own pixels."""
        best = np.zeros(self.parent.size, marker_ranks.dtype)
        _gather_highest(self.node.ravel(), marker_ranks.ravel(), best)
        return values.take(best, mode="clip")

    def reconstruct(self, markers: np.ndarray) -> np.ndarray:
        """Each node's reconstructed value, from each node's marker."""
        result = markers.astype(np.float32)
        _spread(self.parent, self.level, result)
        return result

    def links(self, pixel_nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A spanning forest of some pixels: pairs (2, n), and the level at which each pair joins."""
        return _link(self.parent, self.level, pixel_nodes)


def tree_of_links(levels: np.ndarray, pairs: np.ndarray, heights: np.ndarray) -> MaxTree:
    """The max-tree of a graph whose vertices lie at `levels` and whose edges at `heights`."""
    order = np.argsort(-heights, kind="stable")
    parent, level = _join(levels, np.ascontiguousarray(pairs[:, order]), heights[order])
    return MaxTree(np.arange(levels.size, dtype=np.int32), parent, level)


@kernel
def _flood(
    ranks: np.ndarray, width: int, levels: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Flood from the highest queued pixel. Overwrites `ranks`, which has a border of -1."""
    node_of, following = np.full(ranks.size, -1, np.int32), np.empty(ranks.size, np.int32)
    parent, rank = np.empty(ranks.size, np.int32), np.empty(ranks.size, np.int32)
    closed, stack = np.empty(ranks.size, np.int32), np.empty(levels + 1, np.int32)
    # A list of waiting pixels for each level, and two tiers of bits for finding the highest list.
    first = np.full(levels, -1, np.int32)
    fine, coarse = np.zeros((levels >> 6) + 1, np.int64), np.zeros((levels >> 12) + 1, np.int64)
    steps = np.array([1, -1, width, -width, width + 1, width - 1, 1 - width, -1 - width])
    u = np.uint64
    nodes = finished = 0
    for start in range(ranks.size):
        if ranks[start] < 0:
            continue
        pixel, level, depth = start, np.int64(ranks[start]), 0
        ranks[start], stack[0], rank[nodes] = -1, nodes, level
        nodes += 1
        while depth >= 0:
            unseen = 0
            for k in range(8):
                unseen |= (ranks[u(pixel + steps[k])] >= 0) << k
            climbed = False
            while unseen and not climbed:
                k = 63 - leading_zeros(unseen & -unseen)
                unseen &= unseen - 1
                waiting = pixel + steps[u(k)]
                at = np.int64(ranks[u(waiting)])
                ranks[u(waiting)] = -1
                climbed = bool(at > level)
                if climbed:
                    waiting, pixel, at, level = pixel, waiting, level, at
                    depth += 1
                    stack[u(depth)], rank[u(nodes)] = nodes, level
                    nodes += 1
                following[u(waiting)], first[u(at)] = first[u(at)], waiting
                fine[u(at >> 6)] |= 1 << (at & 63)
                coarse[u(at >> 12)] |= 1 << (at >> 6 & 63)
            if climbed:
                continue
            node = node_of[u(pixel)] = stack[u(depth)]
            if first[u(level)] < 0:
                closed[u(finished)] = node
                finished += 1
                word = level >> 12
                while word >= 0 and not coarse[u(word)]:
                    word -= 1
                if word < 0:
                    parent[u(node)] = -1
                    break
                word = (word << 6) + 63 - leading_zeros(coarse[u(word)])
                level = (word << 6) + 63 - leading_zeros(fine[u(word)])
                if depth and rank[u(stack[u(depth - 1)])] == level:
                    depth -= 1
                else:
                    stack[u(depth)], rank[u(nodes)] = nodes, level
                    nodes += 1
                parent[u(node)] = stack[u(depth)]
            pixel = first[u(level)]
            first[u(level)] = following[u(pixel)]
            fine[u(level >> 6)] ^= (first[u(level)] < 0) << (level & 63)
            coarse[u(level >> 12)] ^= (fine[u(level >> 6)] == 0) << (level >> 6 & 63)
    return node_of, parent, rank, closed[:finished]


@kernel
def _gather_highest(nodes: np.ndarray, markers: np.ndarray, best: np.ndarray) -> None:
    for i in range(nodes.size):
        node = np.uint32(nodes[i])
        best[node] = max(best[node], markers[i])


@kernel
def _spread(parent: np.ndarray, level: np.ndarray, values: np.ndarray) -> None:
    last = parent.size - 1
    for node in range(last):
        above = np.uint32(parent[node])
        values[above] = max(values[above], values[node])
    values[last] = -np.inf
    for node in range(last - 1, -1, -1):
        values[node] = max(min(values[node], level[node]), values[np.uint32(parent[node])])
    values[last] = np.nan


@kernel
def _link(
    parent: np.ndarray, level: np.ndarray, pixel_nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.empty((2, pixel_nodes.size), np.int64)
    heights = np.empty(pixel_nodes.size, np.float32)
    member = np.full(parent.size, -1, np.int32)  # one of the pixels in each node's subtree
    count, last = 0, parent.size - 1
    for step in range(pixel_nodes.size + last):
        child = step - pixel_nodes.size
        pixel, node = (step, pixel_nodes[step]) if child < 0 else (member[child], parent[child])
        if pixel >= 0 and node != last:
            if member[node] >= 0:
                pairs[0, count], pairs[1, count], heights[count] = pixel, member[node], level[node]
                count += 1
            member[node] = pixel
    return pairs[:, :count], heights[:count]


@kernel
def _join(
    levels: np.ndarray, pairs: np.ndarray, heights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Kruskal's algorithm on edges sorted from the highest; each merge makes a node."""
    last = 2 * levels.size
    parent, level = np.full(last + 1, last, np.int32), np.full(last + 1, -np.inf, np.float32)
    root, nodes = np.arange(last + 1), levels.size
    for vertex in range(levels.size):
        level[vertex] = levels[vertex]
    for edge in range(heights.size):
        a, b = pairs[0, edge], pairs[1, edge]
        while root[a] != a:
            root[a] = root[root[a]]
            a = root[a]
        while root[b] != b:
            root[b] = root[root[b]]
            b = root[b]
        if a != b:
            parent[a] = parent[b] = root[a] = root[b] = nodes
            level[nodes] = heights[edge]
            nodes += 1
    return parent, level
