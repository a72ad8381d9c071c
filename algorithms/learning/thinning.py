"""Takes an even subsample of the pixels of many sites."""

from __future__ import annotations

import numpy as np

from ..arrays import expand


def site_quotas(sizes: np.ndarray, classes: np.ndarray, most: int, at_least: int = 0) -> np.ndarray:
    """How many to take from each site, so that a class gives `most` and small sites give all."""
    quotas = sizes.copy()
    for index in np.unique(classes):
        members = np.flatnonzero(classes == index)
        if sizes[members].sum() > most:
            ordered = np.sort(sizes[members])
            level = ((most - np.cumsum(ordered) + ordered) / np.arange(ordered.size, 0, -1)).max()
            large = members[sizes[members] > level]
            quotas[large] = np.diff(np.floor(np.arange(large.size + 1) * level))
    return np.maximum(quotas, np.minimum(sizes, at_least))


def evenly_spread(sizes: np.ndarray, quotas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Site and place of `quotas` picks from each site, with the sites laid end to end."""
    site, pick = expand(np.zeros_like(quotas), quotas)
    low, high = (step * sizes[site] // quotas[site] for step in (pick, pick + 1))
    # An irregular place within each stretch keeps picks from lining up in columns.
    within = (pick * 0.6180339887498949 % 1 * (high - low)).astype(np.int64)
    return site, (np.cumsum(sizes) - sizes)[site] + low + within
