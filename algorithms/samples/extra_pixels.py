"""Training pixels that nobody drew: random ones, and the neighbours of points."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..raster import runner
from ..raster.scene import Scene
from ..raster.window import Window
from .pixels import LabelledPixels
from .region import Crop
from .sites import SiteLayer

# The group of the random points against which one class is detected.
BACKGROUND = "background"


def random_pixels(
    scene: Scene,
    bands: Sequence[str],
    count: int,
    max_cells: int,
    seed: int,
    context: RunContext,
    avoided: Crop | None = None,
) -> np.ndarray:
    """The rows and columns of random valid pixels. For speed, they lie in at most `max_cells` cells."""

    def free_pixels(cell: Window) -> np.ndarray:
        free = ~np.isnan(scene.read(bands, cell)).any(axis=0)
        if avoided:
            free &= np.asarray(avoided.outside(cell))
        return np.argwhere(free).astype(np.int32) + np.array(cell[:2], np.int32)

    generator, cells, found = np.random.default_rng(seed), scene.grid.window.split(128, 128), []
    shuffled = [cells[index] for index in generator.permutation(len(cells))]
    for pixels in runner.run(free_pixels, shuffled, context):
        if pixels.size:
            found.append(pixels)
        if len(found) == max_cells:
            break
    if not found:
        raise CanopyError("No valid pixel is left outside the sites. Check the image and the mask.")
    free = np.concatenate(found)
    return free[generator.choice(len(free), min(count, len(free)), replace=False)].T.astype(
        np.int64
    )


def with_neighbours(
    pixels: LabelledPixels, layer: SiteLayer, radius: int, image: Window
) -> LabelledPixels:
    """Add the pixels within `radius` of each site of a single pixel. They get the weight 0."""
    if not radius or not len(pixels):
        return pixels
    drawn = np.array([site.group != BACKGROUND for site in layer.sites])[pixels.sites]
    points = np.flatnonzero(drawn & (np.bincount(pixels.sites, pixels.weights)[pixels.sites] == 1))
    steps = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    steps = steps[:, (np.hypot(*steps) <= radius) & steps.any(axis=0)]
    source = np.repeat(points, steps.shape[1])
    rows, columns = pixels.positions[:, source] + np.tile(steps, points.size)
    # A pixel that was drawn, or that an earlier point has taken, keeps its class.
    taken = np.append(pixels.rows * image.width + pixels.columns, rows * image.width + columns)
    new = np.isin(np.arange(taken.size), np.unique(taken, return_index=True)[1])[len(pixels) :]
    new &= image.holds(rows, columns)
    return replace(
        pixels.where(np.append(np.arange(len(pixels)), source[new])),
        rows=np.append(pixels.rows, rows[new]),
        columns=np.append(pixels.columns, columns[new]),
        weights=np.append(pixels.weights, np.zeros(new.sum())),
    )
