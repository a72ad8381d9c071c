"""Connected components of links and of masks. They use no kernel, so reading an image needs none."""

from __future__ import annotations

import numpy as np

from .arrays import expand


def connected_components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The connected component of each of `count` items, given links from `first` to `second`.

    Components are numbered from 0, in the order of their first items.
    """
    root = np.arange(count)
    while first.size:
        # Each root joins its lowest neighbour, so the number of rounds grows only as a logarithm.
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root, higher := root[root]):
            root = higher
        first, second = root[first], root[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return (np.cumsum(root == np.arange(count)) - 1)[root]


def label_regions(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number a mask's regions of pixels that share an edge, from 1. Also return their count."""
    stride = mask.shape[1] + 1
    edges = np.flatnonzero(np.diff(mask, axis=1, prepend=False, append=False))
    start, stop = edges[::2], edges[1::2]
    below = np.searchsorted(stop, start + stride, "right"), np.searchsorted(start, stop + stride)
    numbers = connected_components(start.size, *expand(*below)).astype(np.int32) + 1
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = np.repeat(numbers, stop - start)
    return labels, int(numbers.max(initial=0))
