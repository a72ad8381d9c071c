"""What every regression learner is, and the rows that it learns from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..progress import Progress, current
from .learner import Predictor

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Rows:
    """Standardised float32 `values` (features, rows) and float64 `target`.

    Rows of one unit are held out together. `categories` gives, for each feature, the category
    that it is a one-hot level of, or -1.
    """

    values: np.ndarray
    target: np.ndarray
    units: np.ndarray
    categories: np.ndarray

    def __len__(self) -> int:
        return self.target.size

    def where(self, chosen: np.ndarray) -> Rows:
        values = np.ascontiguousarray(self.values[:, chosen])
        return replace(self, values=values, target=self.target[chosen], units=self.units[chosen])

    def thinned(self, most: int, seed: int) -> Rows:
        if len(self) <= most:
            return self
        return self.where(np.sort(np.random.default_rng(seed).permutation(len(self))[:most]))

    def centred_products(self, progress: Progress) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The features' means, and their centred products with each other and with the target."""
        means = self.values.mean(axis=1, dtype=float)
        products, moments = np.zeros((means.size, means.size)), np.zeros(means.size)
        step = max((1 << 22) // means.size, 1)
        for first in range(0, len(self), step):
            progress.check()
            piece = self.values[:, first : first + step] - means[:, None]
            products += piece @ piece.T
            moments += piece @ self.target[first : first + step]
        return means, products, moments

    def folds(self, count: int, seed: int) -> Iterator[np.ndarray]:
        """Which rows each fold holds out."""
        fold = deal(self.units if np.ptp(self.units) else np.arange(len(self)), count, seed)
        return (fold == number for number in np.unique(fold))


def deal(units: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold. Whole units go, largest first and else at random, to the emptiest fold."""
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(sizes.size)
    fold = np.empty(sizes.size, np.int64)
    if sizes.max() <= sizes.min() + 1:
        fold[order] = np.arange(sizes.size) % count
        return fold[unit]
    held = [0] * count
    for index in order[np.argsort(-sizes[order], kind="stable")]:
        fold[index] = emptiest = held.index(min(held))
        held[emptiest] += sizes[index]
    return fold[unit]


class Regressor:
    """A dataclass of settings that can fit a predictor of one value. `grid` is what a search tries."""

    grid: ClassVar[dict[str, tuple[float, ...]]] = {}
    packages: ClassVar[tuple[str, ...]] = ()

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Predictor:
        raise NotImplementedError


def predict(predictor: Predictor, values: np.ndarray) -> np.ndarray:
    """float64 (rows,), in pieces between which a cancel is noticed."""
    found = np.empty(values.shape[1])
    for first in range(0, found.size, _ROWS_AT_ONCE):
        current().check()
        piece = slice(first, first + _ROWS_AT_ONCE)
        found[piece] = predictor.scores(np.ascontiguousarray(values[:, piece], np.float32))[0]
    return found
