"""The map of one view, from features that are kept while the model changes."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..context import RunContext, current_context
from ..features.reader import FeatureReader
from ..features.recipe import Recipe
from ..legend import Legend
from ..model.model import Model
from ..raster import runner
from ..raster.blocks import BlockCache
from ..raster.cells import CellCache
from ..raster.grid import Grid
from ..raster.window import Window

_CELL = 128
# A view of more pixels than these would lag behind the drawing.
EXACT_PIXELS = 2_500_000
ROUGH_PIXELS = 600_000


@dataclass(frozen=True)
class Preview:
    """`classes` are legend indices on `grid`. With a `step` over 1, it is only a rough guide.

    When one class is detected, `confidence` holds its score.
    """

    grid: Grid
    legend: Legend
    classes: np.ndarray
    confidence: np.ndarray
    step: int = 1


class ViewMapper:
    """Maps views of one scene with any model of one recipe. `margin` is what most models need.

    With `scored`, previews hold the last class's score instead of the confidence.
    """

    def __init__(
        self, recipe: Recipe, reader: FeatureReader, margin: int, scored: bool = False
    ) -> None:
        self.grid, self._margin, self._scored = reader.scene.grid, margin, scored
        budget, count = current_context().memory_bytes // 2, len(recipe.outputs)
        # A CellCache joins cells into any window, but by itself keeps too few for a whole view.
        self._cells = BlockCache(lambda cell: reader.read(recipe.outputs, cell), budget)
        self._features = CellCache(self._cells.read, count, _CELL, self.grid.window)
        self.max_pixels = min(max(budget // (4 * count), _CELL**2), EXACT_PIXELS)
        # Forests are quicker on larger tiles, where more pixels are alike.
        self._tile = 2 * _CELL if count <= 80 else _CELL
        self._model: Model | None = None
        self._mapped: dict[Window, tuple[np.ndarray, np.ndarray]] = {}

    def holds(self, view: Window) -> bool:
        """Whether the view is small enough for its features to be kept."""
        reach = self._reach(view)
        rows = -(-reach.bottom // _CELL) - reach.top // _CELL
        columns = -(-reach.right // _CELL) - reach.left // _CELL
        return rows * columns * _CELL**2 <= self.max_pixels

    def prepare(self, view: Window, context: RunContext) -> None:
        """Compute the view's features ahead of the first model."""
        for _ in runner.run(self._cells.read, self._reach(view).cells(_CELL), context):
            pass

    def map(self, model: Model, legend: Legend, view: Window, context: RunContext) -> Preview:
        earlier = self._mapped if model is self._model else {}

        def classify(part: Window) -> tuple[np.ndarray, np.ndarray]:
            if part in earlier:
                return earlier[part]
            found = model.predict_with_scores(self._features.read(part.grown(model.margin)), part)
            return found.classes, found.scores[-1] if self._scored else found.confidence

        parts = [tile.clipped(view) for tile in view.cells(self._tile)]
        mapped = dict(zip(parts, list(runner.run(classify, parts, context))))
        self._model, self._mapped = model, mapped
        classes, confidence = np.empty(view.shape, np.int16), np.empty(view.shape, np.float32)
        for part, found in mapped.items():
            classes[part.within(view)], confidence[part.within(view)] = found
        return Preview(self.grid.cropped(view), legend, classes, confidence)

    def _reach(self, view: Window) -> Window:
        return view.grown(self._margin).clipped(self.grid.window)


def thinning_step(view: Window, bands: int) -> int:
    """A power of two, so that panning and small zooms keep the same thinned image."""
    ratio = view.pixels / min(current_context().memory_bytes // (16 * (bands + 8)), ROUGH_PIXELS)
    return 2 ** max(math.ceil(math.log2(ratio) / 2), 1)
