"""A regression's wall-to-wall map: each cell is measured, and predicted, as a stand would be."""

from __future__ import annotations

import numpy as np

from ..errors import CanopyError, listed
from ..model.stands import StandModel
from ..progress import Progress
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window
from ..raster.writer import Layout
from ..samples.rasterise import Runs
from ..samples.region import Region
from ..samples.zonal import summarise
from .mapping import APPLICABILITY, MapPaths, write_tiles
from .stands import pixel_area, require_regression, stand_reader


def write_stand_map(
    model: StandModel,
    scene: Scene,
    paths: MapPaths,
    region: Region,
    by_position: bool,
    allow_unlike: bool,
    progress: Progress,
) -> None:
    """`paths.confidence` gets the interval, and a flag on cells unlike the training stands."""
    regression = require_regression(model)
    if model.fields and model.table_fields:
        raise CanopyError(
            f"The model also reads {listed(model.table_fields)}, which no raster gives, so it "
            "cannot make a map. Use 'Apply regression' on stands, or train without those fields."
        )
    if paths.probabilities:
        raise CanopyError("A regression has no probabilities. Skip that output.")
    reader = stand_reader(model, scene, by_position, allow_unlike, progress)
    side = _cell_side(model, scene.grid)
    progress.info(f"Each cell is {side} × {side} pixels, about the size of the median stand.")
    fields = [next(f for f in model.fields if f.name == name) for name in regression.names]
    # A cell that lacks an extra layer is predicted without it, and flagged as outside.
    first_layer = model.recipe.inputs[0].layer
    inputs, mapped = [b.name for b in model.recipe.inputs if b.layer == first_layer], []

    def compute(tile: Window) -> list[np.ndarray]:
        runs = _cell_runs(tile, side, scene.grid)
        summary = summarise(reader, fields, inputs, runs, tile.pixels, progress.part(0, 0))
        found = regression.estimate(np.where(summary.pixels > 0, summary.values, np.nan))
        outside = np.where(summary.pixels > 0, found.outside.any(axis=0), np.nan)
        bands = np.array([found.predicted, found.low, found.high, outside], np.float32)
        mapped.append((np.count_nonzero(summary.pixels), np.nansum(outside)))
        inside = np.nan_to_num(1 - outside, nan=-1).astype(np.int16).reshape(1, *tile.shape)
        return [*np.split(bands.reshape(4, *tile.shape), [1]), inside]

    crop = region.on(_coarsened(scene.grid, side), progress)
    outputs = [
        (paths.classes, Layout.named([f"predicted {regression.target}"])),
        (paths.confidence, Layout.named(["90 % low", "90 % high", "outside"])),
        (paths.applicability, APPLICABILITY),
    ]
    cells = min(max(512 // side // 16 * 16, 16), 128)
    for _ in write_tiles(compute, crop.window.split(cells, cells), outputs, crop, progress):
        pass
    total, unlike = np.sum([(0, 0), *mapped], axis=0)
    if not total:
        progress.warn("The map is empty: every pixel is nodata or cut by the mask.")
    elif unlike:
        progress.warn(f"{unlike / total:.1%} of the cells lie outside what the model has seen.")


def _cell_side(model: StandModel, grid: Grid) -> int:
    area = pixel_area(grid)
    scale = model.pixel_area / area if model.pixel_area and area else 1
    return max(round((model.stand_pixels * scale) ** 0.5), 1)


def _coarsened(grid: Grid, side: int) -> Grid:
    transform = tuple(t * (side if place % 3 else 1) for place, t in enumerate(grid.transform))
    return Grid(-(-grid.height // side), -(-grid.width // side), transform, grid.crs)


def _cell_runs(tile: Window, side: int, grid: Grid) -> Runs:
    rows = np.arange(tile.top * side, min(tile.bottom * side, grid.height))[:, None]
    columns = np.arange(tile.left, tile.right)
    owner = (rows // side - tile.top) * tile.width + columns - tile.left
    ends = (
        rows * grid.width + np.minimum(edge * side, grid.width) for edge in (columns, columns + 1)
    )
    return Runs(owner.ravel(), *(end.ravel() for end in ends))
