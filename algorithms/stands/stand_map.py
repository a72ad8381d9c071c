"""A regression's wall-to-wall map: each cell is measured, and predicted, as a stand would be."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..mapping.writing import APPLICABILITY, MapPaths, write_tiles
from ..model.domain_check import pixel_size
from ..model.model import Model
from ..model.training_record import METADATA_KEY, TrainingRecord
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window
from ..raster.writer import Layout
from ..samples.rasterise import Runs
from ..samples.region import Region
from . import partial_cells
from .measuring import stand_reader
from .models import require_regression
from .partial_cells import PartialCells
from .zonal import summarise


def write_stand_map(
    model: Model,
    scene: Scene,
    paths: MapPaths,
    region: Region,
    by_position: bool,
    allow_unlike: bool,
    context: RunContext,
) -> None:
    """The interval has a third band, which is a flag on cells unlike the training stands."""
    regression = require_regression(model)
    measured = {field.name: field for field in model.polygon_fields}
    if measured and (unmeasured := [name for name in regression.names if name not in measured]):
        raise CanopyError(
            f"The model also reads {comma_list(unmeasured)}, which no raster gives, so it "
            "cannot make a map. Use 'Apply regression' on stands, or train without those fields."
        )
    reader = stand_reader(model, scene, by_position, allow_unlike, context)
    side = _cell_side(model, scene.grid)
    context.info(f"Each cell is {side} × {side} pixels, about the size of the median stand.")
    fields = [measured[name] for name in regression.names]
    # A cell that lacks an extra layer is predicted without it, and flagged as outside.
    first_layer = model.recipe.inputs[0].layer
    inputs, mapped = [b.name for b in model.recipe.inputs if b.layer == first_layer], []
    sums: list[list[float]] = []

    def compute(tile: Window) -> list[np.ndarray]:
        runs = _cell_runs(tile, side, scene.grid)
        summary = summarise(reader, fields, inputs, runs, tile.pixels, context.part(0, 0))
        predictions = regression.estimate(np.where(summary.pixels > 0, summary.values, np.nan))
        outside = np.where(summary.pixels > 0, predictions.outside.any(axis=0), np.nan)
        bands = np.array([*predictions[:3], outside], np.float32)
        mapped.append((np.count_nonzero(summary.pixels), np.nansum(outside)))
        cover, cropped = summary.pixels / side**2, crop.outside(tile)
        cover = cover if cropped is None else np.where(cropped.ravel(), 0, cover)
        sums.append(PartialCells.sums(predictions.predicted, cover))
        inside = np.nan_to_num(1 - outside, nan=-1).astype(np.int16).reshape(1, *tile.shape)
        return [*np.split(bands.reshape(4, *tile.shape), [1]), inside]

    crop = region.on(scene.grid.coarsened(side), context)
    layout = Layout.named([f"predicted {regression.target}"])
    outputs = [
        (paths.map, replace(layout, metadata=partial(_metadata, model, sums))),
        (paths.interval, Layout.named(["90 % low", "90 % high", "outside"])),
        (paths.applicability, APPLICABILITY),
    ]
    cells = min(max(512 // side // 16 * 16, 16), 128)
    for _ in write_tiles(compute, crop.window.split(cells, cells), outputs, crop, context):
        pass
    total, unlike = np.sum([(0, 0), *mapped], axis=0)
    if not total:
        context.warn("The map is empty: every pixel is nodata or masked.")
    elif unlike:
        context.warn(f"{unlike / total:.1%} of the cells lie outside the training range.")


def _metadata(model: Model, sums: list[list[float]]) -> dict[str, str]:
    """What 'Inventory totals' needs to know of the map. A model of release 0.2 has only its RMSE."""
    record, rmse = require_regression(model).training, model.scores.get("RMSE")
    if record is None and isinstance(rmse, float):
        record = TrainingRecord.from_text(repr(rmse))
    items = {partial_cells.METADATA_KEY: PartialCells.of(sums).to_text()}
    return {**items, METADATA_KEY: record.to_text()} if record else items


def _cell_side(model: Model, grid: Grid) -> int:
    trained, given = model.domain.pixel_size if model.domain else 0, pixel_size(grid)
    side = (model.aggregation.polygon_pixels if model.aggregation else 1) ** 0.5
    return max(round(side * (trained / given if trained and given else 1)), 1)


def _cell_runs(tile: Window, side: int, grid: Grid) -> Runs:
    rows = np.arange(tile.top * side, min(tile.bottom * side, grid.height), dtype=np.int64)[:, None]
    columns = np.arange(tile.left, tile.right)
    owner = (rows // side - tile.top) * tile.width + columns - tile.left
    ends = (
        rows * grid.width + np.minimum(edge * side, grid.width) for edge in (columns, columns + 1)
    )
    return Runs(owner.ravel(), *(end.ravel() for end in ends))
