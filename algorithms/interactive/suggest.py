"""Active learning: finds where one more training site would improve a model most."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..features.recipe import Recipe
from ..learning.dataset import Dataset
from ..learning.estimator import Predictor
from ..model.model import filled, valid_pixels
from ..samples.patches import Patch, PatchReader
from ..samples.region import Crop

_CELL = 128
_CELLS = 32
_CANDIDATES = 4000
_NEIGHBOURS = np.mgrid[-1:2, -1:2].reshape(2, 9)


@dataclass(frozen=True)
class Candidates:
    """Places to choose among. `values` (features, places, 9) covers the 3 × 3 pixels at each."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def at(
        cls,
        rows: np.ndarray,
        columns: np.ndarray,
        patches: PatchReader,
        recipe: Recipe,
        context: RunContext,
    ) -> Candidates:
        """Those of these places that have no nodata."""

        def pick(patch: Patch) -> np.ndarray:
            down, across = _NEIGHBOURS
            return patch.block[:, patch.rows[:, None] + down, patch.columns[:, None] + across]

        values = np.empty((len(recipe.outputs), rows.size, 9), np.float32)
        for members, picked in patches.visit(np.stack([rows, columns]), 1, pick, context):
            values[:, members] = picked
        valid = valid_pixels(recipe, values).all(axis=1)
        return cls(rows[valid], columns[valid], values[:, valid])

    @classmethod
    def spread_over(
        cls, crop: Crop, patches: PatchReader, recipe: Recipe, context: RunContext
    ) -> Candidates:
        """A lattice in a fixed spread of cells, which costs the same on any size of image."""
        image = crop.window
        cells = image.split(_CELL, _CELL)
        order = np.random.default_rng(0).permutation(len(cells))
        step = max(int(np.sqrt(min(image.pixels, _CELLS * _CELL**2) / _CANDIDATES)), 1)
        found: list[Candidates] = []
        # Later rounds are for images that are mostly nodata.
        for first in range(0, len(cells), _CELLS):
            lattices = [
                np.mgrid[c.top + 1 : c.bottom - 1 : step, c.left + 1 : c.right - 1 : step]
                for c in (cells[index] for index in order[first : first + _CELLS])
            ]
            rows, columns = np.hstack([lattice.reshape(2, -1) for lattice in lattices])
            if crop.runs is not None:
                inside = crop.runs.contain(rows.astype(np.int64) * crop.grid.width + columns)
                rows, columns = rows[inside], columns[inside]
            found.append(cls.at(rows, columns, patches, recipe, context))
            if sum(part.rows.size for part in found) >= _CANDIDATES // 2:
                break
        return cls(
            np.concatenate([part.rows for part in found]),
            np.concatenate([part.columns for part in found]),
            np.concatenate([part.values for part in found], axis=1),
        )


def best_candidate(
    candidates: Candidates,
    predictor: Predictor,
    fills: np.ndarray,
    samples: Dataset,
    passed: Sequence[int] = (),
) -> int | None:
    """The candidate that is both uncertain and unlike the samples and the `passed` candidates.

    Uncertainty is 1 minus the margin between the two best classes. It is averaged over the 3 × 3
    pixels, so that a sharp edge between two certain classes does not count.
    """
    count = candidates.rows.size
    if not count:
        return None
    values = filled(candidates.values[: fills.size].reshape(fills.size, -1), fills)
    second, best = np.sort(predictor.decision_function(values), axis=0)[-2:]
    uncertainty = (1 - best + second).reshape(count, 9).mean(axis=1)
    typical = np.median(values.reshape(fills.size, count, 9), axis=2)
    known = np.hstack([samples.thinned(300).features, typical[:, list(passed)]])
    worth = (uncertainty + 0.01) * _novelty(typical, known)
    worth[list(passed)] = -1
    return int(worth.argmax()) if worth.max() >= 0 else None


def _novelty(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The distance to the nearest known pixel, in ranks, so that no outlier dominates."""
    ordered = np.sort(values, axis=1)

    def ranks(table: np.ndarray) -> np.ndarray:
        return np.column_stack([np.searchsorted(*pair) for pair in zip(ordered, table)])

    # Ranks are whole numbers, so expanding the square loses no precision.
    own, others = ranks(values).astype(float), ranks(known).astype(float)
    lengths, parts = (others**2).sum(axis=1), np.array_split(own, len(own) // 250 + 1)
    nearest = np.concatenate([(lengths - 2 * part @ others.T).min(axis=1) for part in parts])
    return np.sqrt(nearest + (own**2).sum(axis=1))
