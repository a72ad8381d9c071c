"""A quick sample of a scene's pixels, which costs about the same on an image of any size."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from . import runner
from .scene import Scene
from .window import Window

_PIXELS = 4096
_CELL_SIZE, _CELLS = 64, 48
# Up to this many values, one read of the whole window is quicker than a read of each cell.
_VALUES_AT_ONCE = 1 << 22


def evenly_ordered(cells: Sequence[Window]) -> list[Window]:
    """Reorder the cells so that the first few are spread over the image. The order never changes."""
    golden_ratio_steps = np.arange(len(cells)) * 0.6180339887498949 % 1
    return [cells[index] for index in np.argsort(golden_ratio_steps, kind="stable")]


def sample_pixels(
    scene: Scene, names: Sequence[str], window: Window, context: RunContext
) -> np.ndarray:
    """A few thousand pixels (bands, pixels) that have a value in at least one band."""
    in_cells = _CELLS * _CELL_SIZE**2
    small = window.pixels <= max(in_cells, _VALUES_AT_ONCE // len(names))
    cells = [window] if small else evenly_ordered(window.split(_CELL_SIZE, _CELL_SIZE))
    # A step that shares a factor with the width would sample only a few columns.
    step = (window.pixels if small else in_cells) // _PIXELS or 1
    while math.gcd(step, window.width if small else _CELL_SIZE) > 1:
        step += 1

    def read(cell: Window) -> np.ndarray:
        values = scene.read(names, cell).reshape(len(names), -1)[:, ::step]
        return values[:, ~np.isnan(values).all(axis=0)]

    samples: list[np.ndarray] = []
    # Later rounds are for images that are mostly nodata.
    for first in range(0, len(cells), _CELLS):
        samples += runner.run(read, cells[first : first + _CELLS], context.part(0, 0))
        if sum(part.shape[1] for part in samples) >= _PIXELS // 4:
            break
    return np.hstack(samples)
