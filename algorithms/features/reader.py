"""Computes a recipe's bands for any window."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..context import current_context
from ..raster import runner
from ..raster.cells import CellCache
from ..raster.window import Window
from .step import Step

if TYPE_CHECKING:
    from ..raster.scene import Scene


_MAX_COMPANIONS = 4


class _Anchored(NamedTuple):
    cells: CellCache
    bands: slice


class _Computed(NamedTuple):
    block: np.ndarray
    layer: int
    margin: int


class FeatureReader:
    """Runs only the steps that the wanted bands need, each over just the margin that is needed."""

    def __init__(self, scene: Scene, steps: Sequence[Step] = ()) -> None:
        self.scene = scene
        self.steps: list[Step] = []
        self._anchored: dict[Step, _Anchored] = {}
        for step in steps:
            self.append(step)

    def append(self, step: Step) -> None:
        if step.anchor:
            together = [*self._companions(step), step]
            # A reader of the steps so far: a cycle through this one would keep the files open.
            earlier = FeatureReader(self.scene)
            earlier.steps = [each for each in self.steps if each not in together]
            earlier._anchored = {s: self._anchored[s] for s in earlier.steps if s.anchor}
            ends = list(accumulate((len(each.names) for each in together), initial=0))
            compute, bounds = partial(earlier._compute_cell, together), self.scene.grid.window
            cells = CellCache(compute, ends[-1], step.anchor, bounds)
            for each, first, end in zip(together, ends, ends[1:]):
                self._anchored[each] = _Anchored(cells, slice(first, end))
            caches = {each.cells for each in self._anchored.values()}
            for cache in caches:
                cache.memory_proportion = 0.35 / len(caches)
        self.steps.append(step)

    def read(self, names: Sequence[str], window: Window) -> np.ndarray:
        """float32 (names, rows, columns)."""
        source_margins, step_margins = self._margins(names)
        computed: dict[str, _Computed] = {}

        def keep(made: Sequence[str], block: np.ndarray, margin: int) -> None:
            computed.update({name: _Computed(block, i, margin) for i, name in enumerate(made)})

        for margin in set(source_margins.values()):
            bands = [name for name in self.scene.bands if source_margins.get(name) == margin]
            keep(bands, self.scene.read(bands, window.grown(margin)), margin)
        for step, margin in reversed(step_margins.items()):
            current_context().check()
            if step.anchor:
                cells, own = self._anchored[step]
                block = cells.read(window.grown(margin), bands=own)
            else:
                inputs = _gather(computed, step.inputs, margin + step.margin)
                block = step.compute_at(inputs, window.grown(margin))
            keep(step.names, block, margin)
        return _gather(computed, names, 0)

    def tiles(self, names: Sequence[str], window: Window, more_bands: int = 0) -> list[Window]:
        """Tiles of `window` whose features, and `more_bands` floats a pixel, fit in memory."""
        source_margins, step_margins = self._margins(names)
        bands = len(names) + 2 * len(source_margins) + sum(len(s.names) for s in step_margins)
        margin = max(source_margins.values(), default=0)
        # Only the bands that steps read have that margin, and they may be few among the features.
        wide = (
            8
            + 2 * len(source_margins)
            + sum(len(s.names) for s, own in step_margins.items() if own)
        )
        bands += more_bands + 8
        tiles = runner.tiles(window, 4 * bands, math.ceil(margin * math.sqrt(wide / bands)))
        # A row of tiles reads three rows of anchored cells. Go down strips whose cells all stay cached.
        fitting = [
            (self._anchored[s].cells.capacity // 3 - 3) * s.anchor for s in step_margins if s.anchor
        ]
        strip = max(min(fitting, default=window.width), 1024)
        return sorted(tiles, key=lambda tile: (tile.left - window.left) // strip)

    def _margins(self, names: Sequence[str]) -> tuple[dict[str, int], dict[Step, int]]:
        """How far past a window each scene band, and each step (last first), must reach."""
        needed = dict.fromkeys(names, 0)
        step_margins = {}
        for step in reversed(self.steps):
            margins = [needed.pop(name) for name in step.names if name in needed]
            if margins:
                step_margins[step] = max(margins)
                for name in () if step.anchor else step.inputs:
                    needed[name] = max(needed.get(name, 0), max(margins) + step.margin)
        return needed, step_margins

    def _companions(self, step: Step) -> list[Step]:
        """The latest anchored steps, if `step` can share their cells and so one read of the image."""
        latest = self._anchored.get(self.steps[-1]) if self.steps else None
        others = [s for s, own in self._anchored.items() if latest and own.cells is latest.cells]
        alike = all((s.anchor, s.margin) == (step.anchor, step.margin) for s in others)
        apart = not any(name in s.names for s in others for name in step.inputs)
        return others if alike and apart and len(others) < _MAX_COMPANIONS else []

    def _compute_cell(self, steps: Sequence[Step], cell: Window) -> np.ndarray:
        names = list(dict.fromkeys(name for step in steps for name in step.inputs))
        block, results = self.read(names, cell.grown(steps[0].margin)), []
        for step in steps:
            results.append(step.compute(block[[names.index(name) for name in step.inputs]]))
        return np.concatenate(results)


def _gather(computed: dict[str, _Computed], names: Sequence[str], margin: int) -> np.ndarray:
    parts = [computed[name] for name in names]
    whole = parts[0].block
    in_order = all(part.block is whole and part.layer == i for i, part in enumerate(parts))
    if in_order and parts[0].margin == margin:
        return whole[: len(parts)]
    return np.stack([trimmed(part.block[part.layer], part.margin - margin) for part in parts])


def trimmed(block: np.ndarray, margin: int) -> np.ndarray:
    return block[..., margin : block.shape[-2] - margin, margin : block.shape[-1] - margin]
