"""Trees from a canopy height model: local maxima in a window that grows with height."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..kernels import kernel
from ..model.crowns import CrownModel
from ..raster.grid import Grid
from ..raster.resampled import ResampledScene, pixel_sides, with_cell_size
from ..raster.sampling import sample_pixels
from ..raster.scene import Scene
from ..raster.terrain import height_unit
from ..raster.window import Window
from .blur import reach_of, smoothed
from .delineation import find_tops, grow_crowns, separate
from .finder import Found, TreeFinder

MIN_HEIGHT, _MAX_HEIGHT = 2.0, 120.0
# In metres. Finer cells than these show only twigs, and crowns cannot be told apart on coarser ones.
_FINEST_CELL, _COARSEST_CELL = 0.25, 5.0
_SIGMA, _VALLEY, _MIN_WIDTH, _MAX_REACH = 0.3, 0.1, 0.75, 10.0
_SPACING, _SPACING_PER_METRE = 0.7, 0.04
_REACH, _REACH_PER_METRE = 2.0, 0.15
# A crown ends where the canopy falls to this proportion of the tree's height.
_CROWN_BASE = 0.5
# Whole numbers that run higher than these are more likely grey levels or decimetres than metres.
_MAX_WHOLE, _MAX_WHOLE_STRICT = 80, 60
# Few forests are taller than these, in whole numbers and in fractions. Feet and decimetres often are.
_TALL_WHOLE, _TALL = 40, 55
# In metres. A model with nothing this low has nodata for its ground, in gaps of up to this width.
_GROUND, _WIDEST_GAP = 0.45, 20.0


class Heights:
    """A band of a scene as metres above the ground."""

    def __init__(self, scene: Scene, name: str) -> None:
        self.scene, self.name = scene, name
        self.raster = scene.layers[scene.bands[name].layer].raster
        self._unit = np.float32(height_unit(self.raster))
        self.lacks_ground = False  # `fault` finds out

    def read(self, grid: Grid, window: Window) -> np.ndarray:
        return ResampledScene(self.scene, grid).read([self.name], window)[0] * self._unit

    def fault(self, context: RunContext, strict: bool = False) -> str:
        """Why the values cannot be heights of trees, or an empty string if they can.

        `strict` also refuses what might be a grey picture or a vegetation index.
        """
        if len(self.raster.bands) > 1:
            return f"it has {len(self.raster.bands)} bands, and a height model has one"
        values = sample_pixels(self.scene, [self.name], self.scene.grid.window, context)[0]
        low, high = np.percentile(values * self._unit, [0.5, 99]) if values.size else (0, 0)
        is_whole = not (values * self._unit % 1).any()
        if high > (_MAX_WHOLE if is_whole else _MAX_HEIGHT) or low > _MAX_HEIGHT / 3:
            return (
                f"its values run from {low:.4g} to {high:.4g}, which are not metres above the ground. "
                "If it is a surface model, subtract the terrain model from it. If it is in "
                "centimetres, decimetres or feet, convert it to metres with the raster calculator"
            )
        if strict and (high < 1.5 or (is_whole and (low > 3 or high > _MAX_WHOLE_STRICT))):
            return "it does not look like one"
        if self._unit == 1 and high > (_TALL_WHOLE if is_whole else _TALL):
            context.warn(
                f"The values of '{self.raster.name}' were read as metres, so its tallest trees are "
                f"about {high:.0f} m high. If they are in decimetres or feet, convert them to metres "
                "with the raster calculator."
            )
        number = self.scene.bands[self.name].band.number
        self.lacks_ground = bool(low > _GROUND) or 0 in self.raster.declared_nodata(number)
        return ""


class _Unmasked(Scene):
    """Reads as 1 wherever a scene's mask allows a value."""

    def __init__(self, scene: Scene) -> None:
        vars(self).update(vars(scene))

    def read(self, names: Sequence[str], window: Window) -> np.ndarray:
        return np.where(self.masked(window), np.float32("nan"), np.float32(1))[None]


class HeightFinder(TreeFinder):
    """The sizes of crowns follow from their height or, if the model has one, from its diameter."""

    def __init__(self, heights: Heights, model: CrownModel) -> None:
        self._heights, self._model, self.image_grid = heights, model, heights.scene.grid
        pixel_size, sides = pixel_sides(heights.raster.grid).max(), pixel_sides(heights.scene.grid)
        if pixel_size > _COARSEST_CELL:
            raise CanopyError(
                f"The pixels of '{heights.raster.name}' are {pixel_size:.3g} m wide. Single trees "
                f"need a height model with pixels of {_COARSEST_CELL:g} m or less."
            )
        size = max(pixel_size, model.diameter / 16 or _FINEST_CELL)
        is_same = np.allclose(sides, size, rtol=0.02)
        self.grid = heights.scene.grid if is_same else with_cell_size(heights.scene.grid, size)
        self._cell = float(pixel_sides(self.grid).mean())
        self._sigma = (model.diameter / 10 or _SIGMA) / self._cell
        self._max_reach = (model.diameter or _MAX_REACH) / self._cell
        self.margin = 3 * math.ceil(max(self._max_reach, 1.5)) + reach_of(self._sigma) + 3
        widest_gap = _WIDEST_GAP if heights.lacks_ground else 0
        self._gap_radius = max(round(widest_gap / 2 / self._cell), 1)
        self.margin = max(self.margin, 2 * self._gap_radius)

    def searched(self, valid: np.ndarray, block: Window) -> np.ndarray:
        """Cells that no pulse hit, and ground that is stored as nodata, belong to the stand too."""
        radius, scene = self._gap_radius, self._heights.scene
        closed = ~_widened(~_widened(np.pad(valid, radius), radius), radius)
        closed = closed[radius:-radius, radius:-radius]
        if not scene.has_mask:
            return closed
        unmasked = ResampledScene(_Unmasked(scene), self.grid).read(["mask"], block)[0]
        return valid | (closed & ~np.isnan(unmasked))

    def find(self, block: Window) -> Found:
        raw = self._heights.read(self.grid, block)
        valid, filled = ~np.isnan(raw), _without_pits(raw)
        relief = np.where(np.isnan(filled), np.float32(0), smoothed(filled, self._sigma))
        lowest = self._model.min_height
        rows, columns = find_tops(relief, lowest / 2)
        tops, diameter = relief[rows, columns], self._model.diameter
        spacings = (
            np.full(tops.size, diameter / 2) if diameter else _SPACING + _SPACING_PER_METRE * tops
        )
        reaches = np.full(tops.size, diameter) if diameter else _REACH + _REACH_PER_METRE * tops
        spacings, reaches = (
            np.minimum(metres / self._cell, self._max_reach) for metres in (spacings, reaches)
        )
        reaches = np.maximum(reaches, 1.5)
        kept = separate(relief, rows, columns, spacings, reaches, _VALLEY)
        rows, columns, tops = rows[kept], columns[kept], tops[kept]
        crowns = grow_crowns(relief, rows, columns, reaches[kept], _CROWN_BASE * tops, filled)
        # A top that stands out from the cells around its crown is more surely a tree.
        top, left, bottom, right = crowns.boxes.T
        above, below = np.maximum(top - 1, 0), np.minimum(bottom, block.height - 1)
        before, after = np.maximum(left - 1, 0), np.minimum(right, block.width - 1)
        around = (above, columns), (below, columns), (rows, before), (rows, after)
        scores = np.clip(1 - sum(relief[side] for side in around) / (8 * tops), 0.5, 1)
        widths = np.maximum(bottom - top, right - left) * self._cell
        is_wide = widths >= min(_MIN_WIDTH, (diameter or np.inf) / 4)
        return Found(rows, columns, scores, (crowns.heights >= lowest) & is_wide, crowns, valid)


def _widened(cells: np.ndarray, radius: int) -> np.ndarray:
    """Dilate by a square, in steps that double."""
    cells, done = cells.copy(), 0
    while step := min(done + 1, radius - done):
        for view in (cells, cells.T):
            view[step:] |= view[:-step].copy(order="K")
            view[:-step] |= view[step:].copy(order="K")
        done += step
    return cells


@kernel
def _without_pits(heights: np.ndarray) -> np.ndarray:
    """Give a cell its neighbours' mean if at least six of the eight are over a metre higher.

    A cell of nodata is filled if six of its neighbours have a value.
    """
    out, zero, one = heights.copy(), np.float32(0), np.float32(1)
    counts = np.empty(heights.shape[1] - 2, np.float32)
    sums = np.empty(heights.shape[1] - 2, np.float32)
    limits = np.empty(counts.size, np.float32)
    for y in range(1, len(heights) - 1):
        result = out[y, 1:]
        counts[:] = sums[:] = 0
        for x in range(counts.size):
            limits[x] = result[x] + one if result[x] == result[x] else np.float32(-np.inf)
        for neighbour in range(9):
            line = heights[y - 1 + neighbour // 3, neighbour % 3 :]
            for x in range(counts.size):
                counts[x] += one if line[x] > limits[x] else zero
                sums[x] += line[x] if line[x] > limits[x] else zero
        for x in range(counts.size):
            result[x] = sums[x] / counts[x] if counts[x] >= 6 else result[x]
    return out
