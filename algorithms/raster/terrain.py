"""Elevation, slope and aspect on an image's grid, by Horn's method (1981)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..context import current_context
from ..kernels import kernel
from .aligned import Aligned
from .bands import Band
from .grid import Grid, spatial_reference
from .source import Raster
from .window import Window

FLAT = -1
_FOOT = 0.3048


class Terrain(Aligned):
    """Reads elevation, slope and aspect from an elevation model.

    It is not a feature step, since slope depends on each image's pixel size and position.
    """

    def __init__(self, raster: Raster, grid: Grid, metres_per_unit: float | None = None) -> None:
        super().__init__(raster, grid)
        self.bands = [Band(1, "elevation"), Band(2, "slope"), Band(3, "aspect")]
        self.angles = {3}
        self._metres_per_unit = metres_per_unit or height_unit(raster)

    def read(self, numbers: Sequence[int], window: Window, dtype: type = np.float32) -> np.ndarray:
        around = super().read([1], window.grown(1))[0]
        down, across = np.empty((2, *window.shape), np.float32)
        _gradients(around, down, across)
        steps = self._grid.pixel_steps(window) / self._metres_per_unit
        (down_east, down_north), (across_east, across_north) = steps
        area = down_east * across_north - down_north * across_east
        # The fall towards the east and the north, from the rises along the grid's own axes.
        east = across * np.float32(down_north / area) - down * np.float32(across_north / area)
        down *= np.float32(across_east / area)
        north = np.subtract(down, across * np.float32(down_east / area), out=down)
        height, slope, aspect = block = np.empty((3, *window.shape), np.float32)
        np.copyto(height, around[1:-1, 1:-1])
        np.arctan2(east, north, out=aspect)
        np.arctan(np.sqrt(east * east + north * north, out=slope), out=slope)
        _to_degrees(slope.ravel(), aspect.ravel())
        chosen = block if list(numbers) == [1, 2, 3] else block[[n - 1 for n in numbers]]
        return chosen.astype(dtype, copy=False)


def height_unit(raster: Raster) -> float:
    with raster.dataset() as dataset:
        unit = dataset.GetRasterBand(1).GetUnitType().lower()
    if any(word in unit for word in ("ft", "foot", "feet")):
        return _FOOT
    for prefix, short, metres in (
        ("deci", "dm", 0.1),
        ("centi", "cm", 0.01),
        ("milli", "mm", 0.001),
    ):
        if unit == short or unit.startswith(f"{prefix}met"):
            return metres
    if not unit and raster.grid.crs and spatial_reference(raster.grid.crs).GetLinearUnits() != 1:
        current_context().warn(
            f"'{raster.name}' does not state its unit of height; metres were assumed."
        )
    return 1.0


@kernel
def _gradient(before: np.float32, centre: np.float32, after: np.float32) -> np.float32:
    """The gradient per pixel, from any two of the three that have values. NaN if only one has."""
    one_sided = centre - before if np.isnan(after) else after - centre
    return one_sided if np.isnan(after - before) else (after - before) * np.float32(0.5)


@kernel
def _weighted(first: np.float32, middle: np.float32, last: np.float32) -> np.float32:
    middle = np.float32(0) if np.isnan(middle) else middle
    first, last = middle if np.isnan(first) else first, middle if np.isnan(last) else last
    return (first + middle + middle + last) * np.float32(0.25)


@kernel
def _gradients(heights: np.ndarray, down: np.ndarray, across: np.ndarray) -> None:
    for row in range(len(down)):
        a, b, c = heights[row], heights[row + 1], heights[row + 2]
        for x in range(down.shape[1]):
            y, z = x + 1, x + 2
            nodata = b[y] - b[y]
            left, right = _gradient(a[x], b[x], c[x]), _gradient(a[z], b[z], c[z])
            down[row, x] = _weighted(left, _gradient(a[y], b[y], c[y]), right) + nodata
            top, bottom = _gradient(a[x], a[y], a[z]), _gradient(c[x], c[y], c[z])
            across[row, x] = _weighted(top, _gradient(b[x], b[y], b[z]), bottom) + nodata


@kernel
def _to_degrees(slope: np.ndarray, aspect: np.ndarray) -> None:
    for i in range(slope.size):
        facing = aspect[i] * np.float32(180 / np.pi)
        facing = facing + np.float32(360) if facing < 0 else facing
        aspect[i] = np.float32(FLAT) if slope[i] == 0 else facing
        slope[i] *= np.float32(180 / np.pi)
