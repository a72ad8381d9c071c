"""Takes an even subsample of the pixels of many sites."""

from __future__ import annotations

import numpy as np

from ..arrays import expand


def site_quotas(
    sizes: np.ndarray, classes: np.ndarray, max_per_class: int, at_least: int = 0
) -> np.ndarray:
    """How many pixels to take from each site, so that each class gives at most `max_per_class`.

    Small sites give all their pixels, and the large sites of a class give equal numbers.
    """
    quotas = sizes.copy()
    for index in np.unique(classes):
        members = np.flatnonzero(classes == index)
        if sizes[members].sum() > max_per_class:
            ordered = np.sort(sizes[members])
            remaining = max_per_class - np.cumsum(ordered) + ordered
            level = (remaining / np.arange(ordered.size, 0, -1)).max()
            large = members[sizes[members] > level]
            quotas[large] = np.diff(np.floor(np.arange(large.size + 1) * level))
    return np.maximum(quotas, np.minimum(sizes, at_least))


def evenly_spread(sizes: np.ndarray, quotas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pick `quotas[i]` evenly spread pixels from each site i.

    Returns the site of each pick, and its index among the pixels of all sites in order.
    """
    site, pick = expand(np.zeros_like(quotas), quotas)
    low, high = (step * sizes[site] // quotas[site] for step in (pick, pick + 1))
    # An irregular offset within each interval keeps picks from lining up in columns.
    within = (pick * 0.6180339887498949 % 1 * (high - low)).astype(np.int64)
    return site, (np.cumsum(sizes) - sizes)[site] + low + within
