"""Folds that keep neighbouring pixels, which are near copies, on the same side."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

FOLDS = 5


class Folds(NamedTuple):
    """Each sample's fold (-1: always trained on) and the unit that it was held out with.

    `cut_classes` had a single group, which was cut into blocks.
    """

    fold: np.ndarray
    unit: np.ndarray
    cut_classes: list[int]

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in np.unique(self.fold[self.fold >= 0])]


def make_folds(
    classes: np.ndarray, groups: np.ndarray, places: np.ndarray, seed: int, count: int = FOLDS
) -> Folds:
    """Assign whole groups to folds, class by class."""
    unit = groups.copy()
    cut_classes, untestable = [], np.zeros(classes.size, bool)
    for index in np.unique(classes):
        members = classes == index
        if np.ptp(unit[members]) == 0:
            unit[members] = unit.max() + 1 + spatial_blocks(places[:, members], count)
            cut_classes.append(int(index))
            untestable |= members & (members.sum() == 1)
    unit = np.unique(unit, return_inverse=True)[1]
    fold = _deal(unit, classes, count, seed)[unit]
    return Folds(np.where(untestable, -1, fold), unit, cut_classes)


def spatial_blocks(places: np.ndarray, count: int) -> np.ndarray:
    """Block numbers for `places` (2, n): compact blocks of about equal size, by repeated halving."""
    block = np.zeros(places.shape[1], np.int64)
    count = min(count, block.size)
    if count > 1:
        along = np.ptp(places, axis=1).argmax()
        order = np.lexsort((places[1 - along], places[along]))
        low, high = np.split(order, [block.size * (count // 2) // count])
        block[low] = spatial_blocks(places[:, low], count // 2)
        block[high] = count // 2 + spatial_blocks(places[:, high], count - count // 2)
    return block


def _deal(unit: np.ndarray, classes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each unit's fold: where its classes have the fewest units so far, rarest classes first."""
    holds = np.zeros((unit.max() + 1, classes.max() + 1), bool)
    holds[unit, classes] = True
    spread = np.maximum(holds.sum(axis=0), 1)
    sizes = np.bincount(unit)
    rarity = np.where(holds, spread, np.inf).min(axis=1)
    order = np.lexsort((np.random.default_rng(seed).random(sizes.size), rarity))
    units_in, samples_in = np.zeros((count, holds.shape[1])), np.zeros(count)
    fold = np.zeros(sizes.size, np.int64)
    for index in order:
        crowding = units_in @ (holds[index] / spread**2)
        fold[index] = best = np.lexsort((samples_in, crowding))[0]
        units_in[best] += holds[index]
        samples_in[best] += sizes[index]
    return fold
