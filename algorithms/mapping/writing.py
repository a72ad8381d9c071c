"""Runs a recipe or a model over an image and writes the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Callable

import numpy as np

from ..arrays import value_counts
from ..context import RunContext
from ..errors import comma_list, counted
from ..features.reader import FeatureReader, trimmed
from ..features.recipe import Recipe
from ..learning.decision import NODATA
from ..legend import Legend, MapClass
from ..model.model import Model, missing_layers
from ..raster import runner
from ..raster.tally import MapTally
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Crop

APPLICABILITY = Layout.named(
    ["applicability"],
    Legend(
        (
            MapClass(0, "Unlike the training data", "#d81b60"),
            MapClass(1, "Like the training data", "#ffffff"),
        )
    ),
)
# Without a map of the applicability, about this many pixels are tested for the log.
_TESTED_PIXELS = 4000


@dataclass(frozen=True)
class MapPaths:
    """Where each of a model's named outputs goes. None skips one."""

    map: str | None = None
    confidence: str | None = None
    probabilities: str | None = None
    # The last class's score alone, for a model that looks for one class.
    score: str | None = None
    applicability: str | None = None
    interval: str | None = None

    def layouts(self, legend: Legend) -> list[tuple[str | None, Layout]]:
        return [
            (self.map, Layout.named(["class"], legend)),
            (self.confidence, Layout.named(["confidence"])),
            (self.probabilities, Layout.named(legend.names)),
            (self.score, Layout.named(["score"])),
            (self.applicability, APPLICABILITY),
        ]


def write_tiles(
    compute: Callable[[Window], Sequence[np.ndarray]],
    tiles: Sequence[Window],
    outputs: Sequence[tuple[str | None, Layout]],
    crop: Crop,
    context: RunContext,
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
            and files.enter_context(raster_writer(path, crop.output_grid, out, tiles[0], context))
            for path, out in outputs
        ]
        results = (
            runner.run_anywhere(cropped_blocks, tiles, shared_files, context)
            if shared_files
            else runner.run(cropped_blocks, tiles, context)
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
    context: RunContext,
    anywhere: bool = False,
) -> None:
    names = recipe.outputs
    outputs = [(path, Layout(recipe.bands(reader.scene)))]
    tiles = reader.tiles(names, crop.window)
    shared = reader.scene.files if anywhere else ()
    for _ in write_tiles(
        lambda tile: [reader.read(names, tile)], tiles, outputs, crop, context, shared
    ):
        pass


def write_classes(
    compute: Callable[[Window], np.ndarray],
    legend: Legend,
    path: str | None,
    crop: Crop,
    context: RunContext,
) -> None:
    """`compute` gives legend indices (rows, columns)."""
    outputs, tiles = [(path, Layout.named(["class"], legend))], runner.tiles(crop.window, 64)
    for _ in write_tiles(lambda tile: [compute(tile)[None]], tiles, outputs, crop, context):
        pass


def write_class_map(
    model: Model,
    legend: Legend,
    reader: FeatureReader,
    paths: MapPaths,
    crop: Crop,
    context: RunContext,
    anywhere: bool = False,
    test_applicability: bool = False,
) -> MapTally:
    """Classify the crop. With `test_applicability`, log how much of it is unlike the training data."""
    names, offered = model.recipe.outputs, paths.layouts(legend)
    outputs = offered[:1] + [output for output in offered[1:-1] if output[0]]
    scores_wanted = len(outputs) > 1
    area = model.domain.applicability if model.domain and test_applicability else None
    step = 1 if paths.applicability else max(int((crop.window.pixels / _TESTED_PIXELS) ** 0.5), 1)
    layers = list(model.recipe.input_rows)
    # These blocks are only counted, unless the applicability has a path.
    outputs += [(None, APPLICABILITY)] if len(layers) > 1 else []
    outputs += offered[-1:] if area else []

    def classify(tile: Window) -> list[np.ndarray]:
        block = reader.read(names, tile.grown(model.margin))
        if scores_wanted:
            found = model.predict_with_scores(block, tile)
            scored = [found.confidence[None], found.scores, found.scores[-1:]]
            wanted = (own for own, (path, _) in zip(scored, offered[1:]) if path)
            blocks = [found.classes[None], *wanted]
        else:
            blocks = [model.predict(block, tile)[None]]
        block = trimmed(block, model.margin)
        if len(layers) > 1:
            first, *others = missing_layers(model.recipe, block).values()
            blocks.append((np.any(others, axis=0) & ~first).astype(np.int16)[None])
        if area:
            lattice = np.s_[-tile.top % step :: step, -tile.left % step :: step]
            mapped, inside = blocks[0][0][lattice] != NODATA, np.full(tile.shape, NODATA, np.int16)
            inside[lattice][mapped] = area.contains(
                block[(slice(area.means.size), *lattice)][:, mapped]
            )
            blocks.append(inside[None])
        return blocks

    tally = MapTally(crop.output_grid, len(legend), [reader.scene.image])
    tiles = reader.tiles(names, crop.window, len(names) + 4 * len(legend))
    shared_files = reader.scene.files if anywhere else ()
    incomplete, outside_and_inside = 0, np.zeros(2)
    for place, blocks in write_tiles(classify, tiles, outputs, crop, context, shared_files):
        tally.add(place, blocks[0][0])
        if area:
            outside_and_inside += value_counts(blocks[-1], 2)
        if len(layers) > 1:
            incomplete += int(np.count_nonzero(blocks[-2 if area else -1] == 1))
    if not tally.pixels.any():
        context.warn("The map is empty: every pixel is nodata or masked.")
    if incomplete:
        titles = comma_list(f"'{reader.scene.layers[layer].raster.name}'" for layer in layers[1:])
        mapped_anyway = model.classifier and model.classifier.fallbacks
        context.warn(
            f"{counted(incomplete, 'pixel')} of the image had no value in "
            f"{'one of ' if len(layers) > 2 else ''}{titles}. They "
            + ("were mapped from the other layers." if mapped_anyway else "are nodata in the map.")
        )
    if outside_and_inside.any():
        context.info(
            f"{outside_and_inside[0] / outside_and_inside.sum():.0%} of the pixels are unlike the "
            "training data, so the model's accuracy does not hold there. The output "
            "'Area of applicability' shows where they are."
        )
    return tally
