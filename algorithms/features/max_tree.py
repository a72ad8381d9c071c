"""Reconstruction by dilation on a graph of the pixels at the edges of tiles."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ..kernels import kernel

_LAST = 2**63 - 1


class MaxTree(NamedTuple):
    """A node is a connected set of vertices at or above its `level`.

    The vertices come first, and children before their parents. The last node is the roots' parent.
    """

    parent: np.ndarray
    level: np.ndarray

    @classmethod
    def of(cls, levels: np.ndarray, pairs: np.ndarray, heights: np.ndarray) -> MaxTree:
        """The tree of a graph whose vertices lie at `levels`, and whose edges (2, n) at `heights`."""
        order = np.argsort(-heights, kind="stable")
        return cls(*_join(levels, np.ascontiguousarray(pairs[:, order]), heights[order]))

    def reconstruct(self, markers: np.ndarray) -> np.ndarray:
        """Each vertex's reconstructed value, from each vertex's marker."""
        result = np.full(self.parent.size, -np.inf, np.float32)
        result[: markers.size] = markers
        _spread(self.parent, self.level, result)
        return result[: markers.size]


def links(
    values: np.ndarray, passable: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A spanning forest of some pixels: pairs (2, n), and the level at which each pair joins.

    The image is flooded from those pixels, highest level first, through the `passable` ones.
    """
    state = np.pad(passable, 1).astype(np.int32)
    starts = (rows + 1) * state.shape[1] + columns + 1
    pairs, heights = _flood(np.pad(values, 1).ravel(), state.ravel(), state.shape[1], starts)
    return pairs.copy(), heights.copy()


@kernel
def _flood(
    values: np.ndarray, state: np.ndarray, width: int, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`state` is 0 if closed, 1 if unseen, 2 + n if reached from start n, and ~n once flooded.

    Pixels wait in a radix heap: list b holds those whose key first differs from the current
    level's in bit b, and list 0 those at that level or above it.
    """
    pairs, heights = np.empty((2, starts.size), np.int64), np.empty(starts.size, np.float32)
    root, count, u = np.arange(starts.size), 0, np.uint64
    steps = np.array([1, -1, width, -width, width + 1, width - 1, 1 - width, -1 - width])
    # Each list's first pixel, or 0; the pixel after each; and each list's least key and its pixel.
    first, following = np.zeros(33, np.int64), np.empty(values.size, np.int32)
    least = np.full(33, _LAST)
    bits, current, level = values.view(np.int32), 0, np.float32(0)

    def wait(pixel: int, current: int) -> None:
        own: Any = np.int64(bits[u(pixel)])
        key = own & 0xFFFFFFFF if own < 0 else 0x7FFFFFFF - own  # it rises as the float32 falls
        index = u(64 - leading_zeros(max(key, current) ^ current))
        following[u(pixel)], first[index] = first[index], pixel
        least[index] = min(least[index], key << 31 | pixel)

    for index in range(starts.size):
        if state[starts[index]]:
            state[starts[index]] = 2 + index
            wait(starts[index], 0)
    while True:
        if not first[0]:
            index = 1
            while index < 33 and not first[index]:
                index += 1
            if index == 33:
                return pairs[:, :count], heights[:count]
            current, level = least[index] >> 31, values[least[index] & 0x7FFFFFFF]
            pixel, first[index], least[index] = first[index], 0, _LAST
            while pixel:
                moved, pixel = pixel, np.int64(following[u(pixel)])
                wait(moved, current)
        pixel = first[0]
        first[0] = following[u(pixel)]
        own = state[u(pixel)]
        state[u(pixel)], unseen, foreign = ~(own - 2), 0, 0
        for k in range(8):
            other = state[u(pixel + steps[k])]
            unseen |= (other == 1) << k
            foreign |= ((other < 0) & (other != ~(own - 2))) << k
        while unseen:
            neighbour = pixel + steps[u(trailing_zeros(unseen))]
            state[u(neighbour)], unseen = own, unseen & unseen - 1
            wait(neighbour, current)
        while foreign:
            other = ~state[u(pixel + steps[u(trailing_zeros(foreign))])]
            foreign &= foreign - 1
            a, b = _root(root, own - 2), _root(root, np.int64(other))
            if a != b:
                root[a], pairs[0, count], pairs[1, count], heights[count] = b, own - 2, other, level
                count += 1


@kernel
def _root(root: np.ndarray, node: int) -> int:
    while root[node] != node:
        root[node] = root[root[node]]
        node = root[node]
    return node


@kernel
def _spread(parent: np.ndarray, level: np.ndarray, values: np.ndarray) -> None:
    last = parent.size - 1
    for node in range(last):
        above = np.uint32(parent[node])
        values[above] = max(values[above], values[node])
    values[last] = -np.inf
    for node in range(last - 1, -1, -1):
        values[node] = max(min(values[node], level[node]), values[np.uint32(parent[node])])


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
        a, b = _root(root, pairs[0, edge]), _root(root, pairs[1, edge])
        if a != b:
            parent[a] = parent[b] = root[a] = root[b] = nodes
            level[nodes] = heights[edge]
            nodes += 1
    return parent, level
