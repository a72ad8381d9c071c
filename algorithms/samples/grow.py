"""Grows a seed into a connected patch of pixels that look like it."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, ogr

from .. import limits
from ..context import RunContext
from ..features.builder import RecipeBuilder
from ..options import GROWN_PIXELS, TOLERANCE
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window


class GrownRegion(NamedTuple):
    """The pixels of a patch, on the image's grid."""

    rows: np.ndarray
    columns: np.ndarray


class RegionGrower:
    """Measures the bands of an image once, and then grows any number of seeds, on any thread.

    A pixel's distance from the seed is the root mean square of their differences, with each band
    in its standard deviations over the image. So one tolerance suits any sensor and scaling.
    """

    def __init__(self, scene: Scene, bands: str = "", context: RunContext | None = None) -> None:
        builder = RecipeBuilder(scene, context or RunContext())
        self.scene, self.grid = scene, scene.grid
        image_bands = builder.image_bands
        self._names = (
            builder.pick(bands, "Bands") or scene.continuous_bands(image_bands) or image_bands
        )
        spreads = _band_spreads(builder.pixels(self._names))
        # A constant band is ignored.
        varied = spreads > 0
        weights = varied / np.where(varied, spreads, 1) ** 2 / max(varied.sum(), 1)
        self._weights = weights.astype(np.float32)

    def grow(
        self,
        rows: Sequence[int] | np.ndarray,
        columns: Sequence[int] | np.ndarray,
        tolerance: float = TOLERANCE,
        max_pixels: int = GROWN_PIXELS,
    ) -> GrownRegion:
        """The seed's valid pixels, then similar ones, nearest first, up to `max_pixels` in all."""
        limits.require_range("The tolerance", tolerance, 0, 100)
        limits.require_range("The size limit in pixels", max_pixels, 1, limits.GROWN_PIXELS)
        rows, columns = np.asarray(rows), np.asarray(columns)
        box = Window.around(rows, columns)
        # Far enough for a strip to reach four times as far as a disc would.
        window = box.grown(math.ceil(2.25 * math.sqrt(max_pixels)))
        block = self.scene.read(self._names, window)
        seed = np.zeros(window.shape, bool)
        seed[rows - window.top, columns - window.left] = True
        seed &= ~np.isnan(block).any(axis=0)
        if seed.any():
            similar = self._within(block, np.median(block[:, seed], axis=1), tolerance)
            if seed.sum() == 1:
                # One pixel is noisy, so it is averaged with its similar neighbours.
                ((row,), (column,)) = np.nonzero(seed)
                near = np.s_[row - 1 : row + 2, column - 1 : column + 2]
                spectrum = block[(..., *near)][:, similar[near]].mean(axis=1, dtype=np.float64)
                similar = self._within(block, spectrum.astype(np.float32), tolerance)
            seed = _flood(seed, similar, max_pixels)
        down, across = np.nonzero(seed)
        return GrownRegion(down + window.top, across + window.left)

    def _within(self, block: np.ndarray, spectrum: np.ndarray, tolerance: float) -> np.ndarray:
        squares = (block - spectrum[:, None, None]) ** 2
        return np.einsum("b,brc->rc", self._weights, squares) <= tolerance**2


def _flood(seed: np.ndarray, similar: np.ndarray, max_pixels: int) -> np.ndarray:
    """Grow through `similar` pixels, nearest first, so as not to favour the least varied ones."""
    taken, free = np.pad(seed, 1), np.pad(similar & ~seed, 1).ravel().tolist()
    width = taken.shape[1]
    rows, columns = np.nonzero(taken)
    row, column = float(rows.mean()), float(columns.mean())
    frontier: list[tuple[float, int]] = []
    members, visited = np.flatnonzero(taken).tolist(), 0
    while len(members) < max_pixels:
        for pixel in members[visited:]:
            for neighbour in (pixel - width, pixel - 1, pixel + 1, pixel + width):
                if free[neighbour]:
                    free[neighbour] = False
                    distance = (neighbour // width - row) ** 2 + (neighbour % width - column) ** 2
                    heapq.heappush(frontier, (distance, neighbour))
        if not frontier:
            break
        visited = len(members)
        members.append(heapq.heappop(frontier)[1])
    taken.flat[members] = True
    return taken[1:-1, 1:-1]


def outline(grown: GrownRegion, grid: Grid) -> bytes:
    """WKB of the multipolygon that covers just these pixels."""
    window = Window.around(*grown)
    inside = np.zeros(window.shape, np.uint8)
    inside[grown.rows - window.top, grown.columns - window.left] = 1
    with gdal_errors("outline a grown sample"):
        raster = gdal_array.OpenArray(inside)
        raster.SetGeoTransform(grid.cropped(window).transform)
        store = (ogr.GetDriverByName("MEM") or ogr.GetDriverByName("Memory")).CreateDataSource("")
        layer, band = store.CreateLayer("parts"), raster.GetRasterBand(1)
        gdal.Polygonize(band, band, layer, -1)
        whole = ogr.Geometry(ogr.wkbMultiPolygon)
        for part in layer:
            whole.AddGeometry(part.GetGeometryRef())
        return bytes(whole.ExportToIsoWkb())


def _band_spreads(values: np.ndarray) -> np.ndarray:
    """Each band's standard deviation, without its most extreme values. 0 for a constant band."""
    low, high = np.percentile(values, [1, 99], axis=1, keepdims=True)
    spreads = np.clip(values, low, high).std(axis=1)
    return np.where(low[:, 0] < high[:, 0], spreads, values.std(axis=1, dtype=np.float64))
