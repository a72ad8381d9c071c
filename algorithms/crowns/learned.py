"""Trees from an image: each cell votes for the centre of the crown that it seems to lie in."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..kernels import kernel
from ..model.crowns import CrownModel
from ..raster.cells import CellCache
from ..raster.window import Window
from .blur import blurred
from .delineation import find_tops, grow_crowns, separate
from .examples import Examples
from .features import CROWN_CELLS, SQUARE, CrownFeatures
from .finder import Found, TreeFinder
from .heights import Heights

RADIUS = CROWN_CELLS / 2
# Lower peaks are noise. Higher ones limit their neighbours' crowns, even below the threshold.
MIN_SCORE = 0.15
# The score of a marked tree, which no other reaches.
_MARKED = 9
# In radii of a crown, except for the floor, which is a proportion of the depth at its top.
_SPACING, _REACH, _FLOOR, _MAX_OFFSET = 1.15, 1.2, 0.35, 1.0
_MAX_RADIUS, _EDGE_DEPTH = 2.5 * RADIUS, 0.4


def depths_at(squared_distances: np.ndarray) -> np.ndarray:
    """A dome with a step at its edge, so that a crown that is cut at its floor has its true size."""
    return np.where(squared_distances < 1, 1 - (1 - _EDGE_DEPTH) * squared_distances, 0)


class LearnedFinder(TreeFinder):
    """The `marked` trees are always found, and the marked mistakes never."""

    margin = round((2 * _REACH + _SPACING + _MAX_OFFSET) * _MAX_RADIUS) + 10

    def __init__(
        self,
        features: CrownFeatures,
        model: CrownModel,
        heights: Heights | None = None,
        marked: Examples | None = None,
    ) -> None:
        self.grid, self._model, self._heights = features.grid, model, heights
        self.image_grid = features.image_grid
        self._marked = marked.on(self.grid, RADIUS) if marked and not marked.automatic else None
        predict = partial(_predicted, features, model)
        self._predictions = CellCache(predict, 4, SQUARE, self.grid.window)

    def find(self, block: Window) -> Found:
        return self.decode(self._predictions.read(block), block)

    def decode(self, predictions: np.ndarray, block: Window) -> Found:
        """From the perceptron's outputs (4, rows, columns), which it overwrites."""
        valid = ~np.isnan(predictions[0])
        np.copyto(predictions, 0, where=~valid)
        depth = blurred(predictions[0], 0.8) * valid
        radii = np.clip(RADIUS * np.exp(np.minimum(blurred(predictions[3], 1), 1)), 3, _MAX_RADIUS)
        score = np.sqrt(blurred(_votes(predictions, radii), 2) * depth / 3)
        if self._marked:
            self._add_marked(self._marked, block, valid, depth, radii, score)
        rows, columns = find_tops(score, MIN_SCORE)
        top_radii = radii[rows, columns]
        kept = separate(score, rows, columns, _SPACING * top_radii, top_radii)
        kept |= score[rows, columns] >= _MARKED
        rows, columns, top_radii = rows[kept], columns[kept], top_radii[kept]
        unknown = np.full(block.shape, np.nan, np.float32)
        heights = self._heights.read(self.grid, block) if self._heights else unknown
        crowns = grow_crowns(
            depth, rows, columns, _REACH * top_radii, _FLOOR * depth[rows, columns], heights
        )
        scores, threshold = score[rows, columns], self._model.threshold
        accepted = scores >= threshold
        if self._marked and self._marked.mistakes.near(block).size:
            accepted &= self._marked.mistakes.nearest(block)[1][rows, columns] > 1
            accepted |= scores >= _MARKED
        accepted &= ~(crowns.heights < self._model.min_height)
        return Found(rows, columns, scores / (2 * threshold), accepted, crowns, valid)

    @staticmethod
    def _add_marked(
        marked: Examples,
        block: Window,
        valid: np.ndarray,
        depth: np.ndarray,
        radii: np.ndarray,
        score: np.ndarray,
    ) -> None:
        trees = marked.trees.where(marked.trees.near(block))
        if trees.slants.size:
            distances = trees.nearest(block)[1]
            np.copyto(depth, depths_at(distances), where=valid & (distances < 1))
            np.copyto(score, 0, where=distances < 1)
            cells = trees.centres.astype(int) - [[block.top], [block.left]]
            inside = block.holds(*trees.centres)
            at, sizes = tuple(cells[:, inside]), trees.radii[:, inside].max(axis=0, initial=0)
            score[at], radii[at] = _MARKED * valid[at], np.minimum(sizes, _MAX_RADIUS)


def _predicted(features: CrownFeatures, model: CrownModel, window: Window) -> np.ndarray:
    out = np.full((4, *window.shape), np.nan, np.float32)
    inside = window.clipped(features.grid.window)
    if features.valid(inside).any():
        out[(..., *inside.within(window))] = model.predict(features.read(inside))
    return out


@kernel
def _votes(predictions: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """A vote weighs its cell's depth, and less in a large crown, which has more voters."""
    height, width = radii.shape
    votes, limit = np.zeros(radii.shape, np.float32), np.float32(_MAX_OFFSET)
    for y in range(height):
        for x in range(width):
            radius = radii[y, x]
            row = y + round(min(max(predictions[1, y, x], -limit), limit) * radius)
            column = x + round(min(max(predictions[2, y, x], -limit), limit) * radius)
            if 0 <= row < height and 0 <= column < width:
                votes[row, column] += predictions[0, y, x] * (np.float32(RADIUS) / radius) ** 2
    return votes
