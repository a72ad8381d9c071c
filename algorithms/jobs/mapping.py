"""Runs a recipe or a model over an image and writes the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Callable

import numpy as np

from ..assessment.tally import MapTally
from ..features.reader import FeatureReader
from ..features.recipe import Recipe
from ..learners.decision import NODATA
from ..legend import Legend
from ..model.model import Model
from ..progress import Progress
from ..raster import runner
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Crop


@dataclass(frozen=True)
class MapPaths:
    """Where a classifier's rasters go. None skips one."""

    classes: str | None = None
    confidence: str | None = None
    probabilities: str | None = None
    # The last class's score alone, for a model that looks for one class.
    score: str | None = None

    def layouts(self, legend: Legend) -> list[tuple[str | None, Layout]]:
        return [
            (self.classes, Layout.named(["class"], legend)),
            (self.confidence, Layout.named(["confidence"])),
            (self.probabilities, Layout.named(legend.names)),
            (self.score, Layout.named(["score"])),
        ]


def write_tiles(
    compute: Callable[[Window], Sequence[np.ndarray]],
    tiles: Sequence[Window],
    outputs: Sequence[tuple[str | None, Layout]],
    crop: Crop,
    progress: Progress,
    shared_files: Sequence[str] = (),
) -> Iterator[tuple[Window, Sequence[np.ndarray]]]:
    """Write the blocks (bands, rows, columns) that `compute` gives, one to each output.

    Blocks for a layout with a legend hold legend indices. Yields each tile's place in the output
    and its blocks, so it does nothing until it is iterated. Given the `shared_files` that `compute`
    reads, it may run on a cluster.
    """
    require_room(outputs, crop.output_grid)

    def cropped_blocks(tile: Window) -> Sequence[np.ndarray]:
        outside = crop.outside(tile)
        gaps = [np.int16(NODATA) if out.legend else np.float32("nan") for _, out in outputs]
        if outside is None:
            return compute(tile)
        if outside.all():
            shapes = [(len(layout.bands), *tile.shape) for _, layout in outputs]
            return [np.full(shape, gap) for shape, gap in zip(shapes, gaps)]
        return [np.where(outside, gap, block) for gap, block in zip(gaps, compute(tile))]

    with ExitStack() as files:
        writers = [
            path
            and files.enter_context(raster_writer(path, crop.output_grid, out, tiles[0], progress))
            for path, out in outputs
        ]
        results = (
            runner.run_anywhere(cropped_blocks, tiles, shared_files, progress)
            if shared_files
            else runner.run(cropped_blocks, tiles, progress)
        )
        for index, blocks in enumerate(results):
            place = crop.in_output(tiles[index])
            for write, block, (_, layout) in zip(writers, blocks, outputs):
                if write:
                    write(place, layout.legend.to_values(block) if layout.legend else block)
            yield place, blocks


def write_features(
    recipe: Recipe,
    reader: FeatureReader,
    path: str,
    crop: Crop,
    progress: Progress,
    anywhere: bool = False,
) -> None:
    names = recipe.outputs
    outputs = [(path, Layout(recipe.bands(reader.scene)))]
    tiles = reader.tiles(names, crop.window)
    shared = reader.scene.files * anywhere
    for _ in write_tiles(
        lambda tile: [reader.read(names, tile)], tiles, outputs, crop, progress, shared
    ):
        pass


def write_classes(
    compute: Callable[[Window], np.ndarray],
    legend: Legend,
    path: str | None,
    crop: Crop,
    progress: Progress,
) -> None:
    """`compute` gives legend indices (rows, columns)."""
    outputs, tiles = [(path, Layout.named(["class"], legend))], runner.tiles(crop.window, 64)
    for _ in write_tiles(lambda tile: [compute(tile)[None]], tiles, outputs, crop, progress):
        pass


def write_class_map(
    model: Model,
    legend: Legend,
    reader: FeatureReader,
    paths: MapPaths,
    crop: Crop,
    progress: Progress,
    anywhere: bool = False,
) -> MapTally:
    names = model.recipe.outputs
    offered = paths.layouts(legend)
    outputs = offered[:1] + [output for output in offered[1:] if output[0]]

    def classify(tile: Window) -> list[np.ndarray]:
        block = reader.read(names, tile.grown(model.margin))
        if len(outputs) == 1:
            return [model.classes(block)[None]]
        found = model.predict(block)
        scored = [found.confidence[None], found.scores, found.scores[-1:]]
        return [
            found.classes[None],
            *(block for block, (path, _) in zip(scored, offered[1:]) if path),
        ]

    tally = MapTally(crop.output_grid, len(legend))
    tiles = reader.tiles(names, crop.window, len(names) + 4 * len(legend))
    for place, blocks in write_tiles(
        classify, tiles, outputs, crop, progress, reader.scene.files * anywhere
    ):
        tally.add(place, blocks[0][0])
    if not tally.pixels.any():
        progress.warn("The map is empty: every pixel is nodata or cut by the mask.")
    return tally
