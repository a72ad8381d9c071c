"""The cells that the perceptron learns from, and their targets."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..raster import runner
from ..raster.sampling import evenly_ordered
from ..raster.window import Window
from ..samples.rasterise import rasterise
from .blur import blurred
from .examples import Examples
from .features import SQUARE, CrownFeatures
from .learned import RADIUS, depths_at

_WINDOW, _MAX_WINDOWS, _MAX_CELLS = 64, 256, 120_000
_SAMPLED_WINDOWS, _SAMPLED_STEP = 24, 13
# The weights of the depth, the offset down and across, and the size.
_WEIGHTS = np.array([1, 0.3, 0.3, 0.3], np.float32)[:, None]
# A thin rim around a crown is its edge, whether open ground or another crown lies beyond.
_RIM = 1.15
# Trees that stand outside a plot may reach so many cells into it.
_PLOT_EDGE = 5
# The minimum mean squared difference, in standard deviations, of a colour that is unlike a crown's.
_UNLIKE = 0.15


class Samples(NamedTuple):
    """`values` (features, cells), `targets` and `weights` (4, cells), and `positions` (2, cells)."""

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    positions: np.ndarray

    def where(self, chosen: np.ndarray | slice) -> Samples:
        return Samples(*(array[:, chosen] for array in self))

    @classmethod
    def joined(cls, parts: list[Samples]) -> Samples:
        return cls(*map(np.hstack, zip(*parts)))


class Marks:
    """The examples on the crown grid. `windows` cover them and the plots, or a subsample of those."""

    def __init__(self, examples: Examples, features: CrownFeatures, context: RunContext) -> None:
        self._features, grid = features, features.grid
        moved = examples.on(grid, RADIUS)
        self.trees, self.mistakes = moved.trees, moved.mistakes
        self.clicked = examples.trees.radii[0] == 0
        self.plots = rasterise(examples.plots, grid, context.part(0, 0)).runs
        near = set()
        for shapes in (self.trees, self.mistakes):
            ends = np.vstack(
                [shapes.centres - _RIM * shapes.radii, shapes.centres + _RIM * shapes.radii + 1]
            )
            for box in ends.astype(int).T.tolist():
                near.update(Window(*box).clipped(grid.window).cells(_WINDOW))
        around = self.plots.box(grid.width).cells(_WINDOW) if self.plots.owner.size else []
        empty = (
            w
            for w in evenly_ordered(around)
            if w not in near and self.plots.in_window(w, grid.width).owner.size
        )
        chosen = [
            *evenly_ordered(sorted(near))[:_MAX_WINDOWS],
            *islice(empty, max(len(near) // 2, 16)),
        ]
        self.windows = [window.clipped(grid.window) for window in sorted(chosen)]

    def in_plots(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.plots.contain(
            rows.astype(np.int64) * self._features.grid.width + columns.astype(int)
        )

    def visible_in(self, window: Window) -> np.ndarray:
        """Which trees have their centre in the window, on a cell with a value."""
        held = window.holds(*self.trees.centres)
        rows, columns = self.trees.centres[:, held].astype(int)
        held[held] = self._features.valid(window)[rows - window.top, columns - window.left]
        return held

    def samples(self, context: RunContext) -> Samples:
        found = Samples.joined(list(runner.run(self._samples_in, self.windows, context)))
        if not (found.targets[0] > 0).any():
            raise CanopyError("The image has no value under any of the example trees.")
        return found

    def _samples_in(self, window: Window) -> Samples:
        owners, distances = self.trees.nearest(window)
        grid = self._features.grid
        wider = window.grown(_PLOT_EDGE).clipped(grid.window)
        outside = ~self.plots.in_window(wider, grid.width).mask(wider)
        in_plot = (blurred(outside, _PLOT_EDGE / 2.7) < 0.02)[window.within(wider)]
        mistaken = self.mistakes.nearest(window)[1] < 1
        known = ((distances < _RIM**2) | in_plot | mistaken) & self._features.valid(window)
        cells = np.flatnonzero(known)
        cells = cells[:: -(-cells.size * len(self.windows) // _MAX_CELLS) or 1]
        owners, depths = owners.ravel()[cells], depths_at(distances.ravel()[cells])
        positions = np.add(
            np.divmod(cells, window.width), [[window.top + 0.5], [window.left + 0.5]]
        )
        radii = np.sqrt(self.trees.radii.prod(axis=0))[owners]
        offsets = (self.trees.centres[:, owners] - positions) / radii
        targets = np.vstack([depths, offsets, np.log(radii / RADIUS)]).astype(np.float32)
        weights = _WEIGHTS * (depths > 0)
        weights[0] = 1 + mistaken.ravel()[cells]
        values = self._features.read(window)
        return Samples(values.reshape(len(values), -1)[:, cells], targets, weights, positions)


def sampled_cells(features: CrownFeatures, context: RunContext) -> np.ndarray:
    """The features (features, cells) of cells from all over the image."""

    def read(window: Window) -> np.ndarray:
        values = features.read(window)
        cells = values.reshape(len(values), -1)[:, ::_SAMPLED_STEP]
        return cells[:, ~np.isnan(cells[0])]

    whole = features.grid.window
    windows = whole.split(_WINDOW, _WINDOW)
    if len(windows) > 4 * _SAMPLED_WINDOWS:
        # The middle of a square needs none of the squares around it.
        middles = (
            square.grown((_WINDOW - SQUARE) // 2).clipped(whole) for square in whole.cells(SQUARE)
        )
        windows = [middle for middle in middles if middle.pixels] or windows
    parts = (
        part for part in runner.run(read, evenly_ordered(windows), context.part(0, 0)) if part.size
    )
    return np.hstack([*islice(parts, _SAMPLED_WINDOWS)] or [read(windows[0])])


def unlike_any_crown(
    samples: Samples, sampled: np.ndarray, scales: np.ndarray, colours: list[int], weight: float
) -> Samples:
    """Background from outside the plots: only cells whose colours are far from those of every example.

    An unmarked tree looks like the marked ones, so it is left unknown.
    """
    inner = samples.where(samples.targets[0] > 0.4 * samples.targets[0].max())
    inner = inner.where(np.linspace(0, inner.positions.shape[1] - 1, 600, dtype=int))
    crowns, others = (
        np.nan_to_num(cells[colours].T).astype(float) for cells in (inner.values, sampled)
    )
    spread = np.hypot(crowns.std(axis=0), 0.5 * scales[colours])
    crowns, others = (crowns / spread, others / spread)

    def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T

    apart = squared_distances(inner.positions.T, inner.positions.T) > (2 * RADIUS) ** 2
    between = np.where(apart, squared_distances(crowns, crowns), np.inf).min(axis=1)
    # Examples from one corner of an orchard are more alike than its trees.
    limit = np.percentile(between[np.isfinite(between)], 90) if apart.any() else 0
    limit = max(limit, _UNLIKE * len(colours))
    values = sampled[:, squared_distances(others, crowns).min(axis=1) > limit]
    count, weights = values.shape[1], np.zeros((4, values.shape[1]), np.float32)
    weights[0] = weight * samples.positions.shape[1] / max(len(others), 1)
    return Samples(values, np.zeros((4, count), np.float32), weights, np.full((2, count), np.nan))
