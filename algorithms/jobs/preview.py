"""The map of one view, from features that are kept while the model changes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal

from ..features.reader import FeatureReader
from ..features.recipe import Recipe
from ..legend import Legend
from ..model.model import Model
from ..progress import Progress
from ..raster import runner
from ..raster.blocks import BlockCache
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window

_TILE = 128
# A view of more pixels than these would lag behind the drawing.
EXACT_PIXELS = 2_500_000
ROUGH_PIXELS = 600_000


@dataclass(frozen=True)
class Preview:
    """`classes` are legend indices on `grid`. With a `step` over 1, it is only a rough guide."""

    grid: Grid
    legend: Legend
    classes: np.ndarray
    confidence: np.ndarray
    step: int = 1


class ViewMapper:
    """Maps views of one scene with any model of one recipe."""

    def __init__(self, recipe: Recipe, reader: FeatureReader, margin: int) -> None:
        self.grid = reader.scene.grid
        self._margin = margin
        budget = runner.resources.memory_bytes // 2
        self._features = BlockCache(lambda tile: reader.read(recipe.outputs, tile), budget)
        tile_bytes = 4 * len(recipe.outputs) * (_TILE + 2 * margin) ** 2
        self.most_pixels = min(max(budget // tile_bytes, 1) * _TILE**2, EXACT_PIXELS)
        self._model: Model | None = None
        self._mapped: dict[Window, tuple[np.ndarray, np.ndarray]] = {}

    def holds(self, view: Window) -> bool:
        """Whether the view is small enough for its features to be kept."""
        rows = -(-view.bottom // _TILE) - view.top // _TILE
        columns = -(-view.right // _TILE) - view.left // _TILE
        return rows * columns * _TILE**2 <= self.most_pixels

    def prepare(self, view: Window, progress: Progress) -> None:
        """Compute the view's features ahead of the first model."""
        for _ in runner.run(self._tile_features, view.cells(_TILE), progress):
            pass

    def map(self, model: Model, legend: Legend, view: Window, progress: Progress) -> Preview:
        earlier = self._mapped if model is self._model else {}
        self._model, self._mapped = model, {}

        def classify(tile: Window) -> tuple[Window, tuple[np.ndarray, np.ndarray]]:
            part = tile.clipped(view)
            if part in earlier:
                return part, earlier[part]
            inner = part.grown(self._margin).within(self._reach(tile))
            found = model.predict(self._tile_features(tile)[(..., *inner)], None, True)
            return part, (found.classes, found.confidence)

        classes, confidence = np.empty(view.shape, np.int16), np.empty(view.shape, np.float32)
        for part, mapped in runner.run(classify, view.cells(_TILE), progress):
            classes[part.within(view)], confidence[part.within(view)] = self._mapped[part] = mapped
        return Preview(self.grid.cropped(view), legend, classes, confidence)

    def _reach(self, tile: Window) -> Window:
        return tile.clipped(self.grid.window).grown(self._margin)

    def _tile_features(self, tile: Window) -> np.ndarray:
        return self._features.read(self._reach(tile))


def thinning_step(view: Window, most_pixels: int) -> int:
    """A power of two, so that panning and small zooms keep the same thinned image."""
    ratio = view.pixels / min(most_pixels // 2, ROUGH_PIXELS)
    return 2 ** max(math.ceil(math.log2(ratio) / 2), 1)


def thinned_scene(scene: Scene, step: int) -> Scene:
    """One pixel in `step` each way, which GDAL takes from the image's overviews if it has any."""
    image = scene.image
    height, width = (math.ceil(side / step) for side in image.grid.window.shape)
    with image.dataset() as dataset:
        virtual = gdal.Translate("", dataset, format="VRT", width=width, height=height)
        virtual.SetGeoTransform(_stretched(image.grid, height, width))
        text = virtual.GetMetadata("xml:VRT")[0]
        del virtual  # it reads through `dataset`, which goes back to other threads
    return Scene(replace(image.source, path=text, name=image.name))


def _stretched(grid: Grid, height: int, width: int) -> list[float]:
    across, down = grid.width / width, grid.height / height
    return [term * factor for term, factor in zip(grid.transform, (1, across, down) * 2)]
