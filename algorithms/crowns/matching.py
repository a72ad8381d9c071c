"""Pairs found trees with marked ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..raster.window import Window
from .examples import Ellipses
from .samples import Marks

# Two boxes show one tree if their intersection is this proportion of their union.
MIN_OVERLAP = 0.4


class Detections(NamedTuple):
    """`tops` are (2, n), and `boxes` (4, n): top, left, bottom and right."""

    tops: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray

    def where(self, chosen: np.ndarray) -> Detections:
        return Detections(*(array[..., chosen] for array in self))

    @classmethod
    def joined(cls, parts: Sequence[Detections]) -> Detections:
        return cls(*map(np.hstack, zip(*parts)))


def match(found: Detections, trees: Ellipses, by_position: np.ndarray) -> np.ndarray:
    """For each detection, the index of its tree or -1. Higher scores choose first.

    The trees that are matched `by_position` need a top within their radius, and the others a box
    that overlaps theirs.
    """
    low, high = trees.centres - trees.radii, trees.centres + trees.radii
    areas, free = (high - low).prod(axis=0), np.ones(by_position.size, bool)
    partners = np.full(found.scores.size, -1)
    for index in np.argsort(-found.scores, kind="stable"):
        first, end = found.boxes[:, index].reshape(2, 2, 1)
        common = np.maximum(np.minimum(high, end) - np.maximum(low, first), 0).prod(axis=0)
        overlap = common / (areas + (end - first).prod() - common) - MIN_OVERLAP
        nearness = 1 - np.hypot(*((found.tops[:, index, None] - trees.centres) / trees.radii))
        fits = np.where(free, np.where(by_position, nearness, overlap), -1)
        if fits.max() >= 0:
            partners[index] = fits.argmax()
            free[partners[index]] = False
    return partners


class Scores(NamedTuple):
    """Of the `marked` trees, `recalled` were found. Of the trees `found` in plots, `right` are marked."""

    marked: int
    recalled: int
    found: int
    right: int

    @classmethod
    def of(cls, found: Detections, marks: Marks, windows: Sequence[Window]) -> Scores:
        """Only the trees in the `windows`, and not on nodata, were searched for."""
        partners = match(found, marks.trees, marks.clicked)
        tested = np.any([marks.visible_in(window) for window in windows], axis=0)
        in_plots = marks.in_plots(*found.tops)
        counts = tested, tested[partners[partners >= 0]], in_plots, in_plots & (partners >= 0)
        return cls(*(int(mask.sum()) for mask in counts))

    @property
    def recall(self) -> float:
        return self.recalled / self.marked if self.marked else math.nan

    @property
    def precision(self) -> float:
        return self.right / self.found if self.found else math.nan
