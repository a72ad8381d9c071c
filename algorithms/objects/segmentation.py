"""Segments an image of any size, cell by cell, without seams.

A cell is segmented together with a margin that is as wide as a segment can be. It keeps every
segment that has a pixel in the cell, whole, and later cells segment only the pixels that are left.
The cells and their order are fixed, so the result does not depend on the threads or the memory.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack
from typing import Callable, NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, counted
from ..features.builder import RecipeBuilder
from ..raster import runner
from ..raster.bands import Band
from ..raster.sampling import evenly_ordered
from ..raster.scene import Scene
from ..raster.window import Window
from ..raster.writer import Layout, raster_writer, require_room
from ..samples.region import Region
from ..training.scales import ImageScale
from .borders import refine_borders
from .merging import MergeRules, merge_regions
from .outlines import outlines
from .segment_features import SegmentFeatures

_LABELS = Layout([Band(1, "segment")], numbered=True)
# Widths in pixels. Wider segments are made of blocks of pixels, which bounds the memory.
_MIN_SIZE, _DEFAULT_SIZE, _MAX_SIZE = 1.5, 10, 64
# In proportion to a typical segment: the smallest area, and the greatest height or width.
_MIN_AREA, _MAX_SPAN = 1 / 8, 4
_COMPACTNESS = 0.1
_CELLS_PER_GROUP = 16
_BYTES_PER_PIXEL = 80


class Segment(NamedTuple):
    """`hectares` is None for an image with no CRS."""

    wkb: bytes
    number: int
    pixels: int
    hectares: float | None


class _Claim(NamedTuple):
    """The segments that a cell keeps. `labels` covers `window`, and numbers them from 1."""

    window: Window
    labels: np.ndarray
    polygons: list[bytes]
    pixels: list[int]
    hectares: Sequence[float | None]


def segments(
    scene: Scene,
    size: float | None = None,
    bands: str = "",
    labels_path: str | None = None,
    region: Region | None = None,
    context: RunContext | None = None,
) -> Generator[Segment, None, None]:
    """Divide an image into homogeneous polygons, which cover each of its valid pixels once.

    Parameters
    ----------
    scene
        The image, with any extra layers and mask.
    size
        The width of a typical segment in metres, or in pixels for an image with no CRS. The mean
        area is about its square. The default is 10 pixels, or 20 if they are under 0.9 m.
    bands
        A typed list of the bands to use. The default is all.
    labels_path
        Where to write a raster of the segments' numbers. It is complete when the iteration ends.
    region
        The part of the image to segment.

    Examples
    --------
    >>> found = list(segments(Scene("resources/sample/landsat7.tif"), 300))
    >>> found[0].number
    1
    """
    context = context or RunContext()
    crop, size = (region or Region()).on(scene.grid, context), _in_pixels(size, scene, context)
    size, grid = min(size, max(crop.window.shape)), crop.output_grid
    require_room([(labels_path, _LABELS)], grid)
    step = math.ceil(size / _MAX_SIZE)
    features = SegmentFeatures(RecipeBuilder(scene, context), bands, crop, step)
    cells = _Cells(features, _fit_rules(features, size / step, context.part(0, 0.1)))
    groups = cells.image.split(cells.side, cells.side * _CELLS_PER_GROUP)
    with ExitStack() as files:
        writer = raster_writer(str(labels_path), grid, _LABELS, Window(0, 0, 256, 256), context)
        write = files.enter_context(writer) if labels_path else None
        part = context.part(0.1, 1)
        for index, group in enumerate(groups):
            yield from cells.segment(
                group, part.part(index / len(groups), (index + 1) / len(groups))
            )
            cells.finish(group, write)
    if not cells.count:
        raise CanopyError("There is nothing to segment: every pixel is nodata or masked.")
    context.info(f"The image was divided into {counted(cells.count, 'segment')}.")


def _in_pixels(size: float | None, scene: Scene, context: RunContext) -> float:
    scale = ImageScale.of(scene.grid)
    if size is None:
        pixels = _DEFAULT_SIZE * (2 if scale.is_fine else 1)
        context.info(f"The segment size is {pixels * scale.pixel_size:.4g} {scale.unit}.")
        return pixels
    if not size >= _MIN_SIZE * scale.pixel_size:
        raise CanopyError(
            f"The segment size is {size:g} {scale.unit}, which is less than two pixels of "
            f"'{scene.image.name}'. Give {2 * scale.pixel_size:.3g} or more."
        )
    return size / scale.pixel_size


def _fit_rules(features: SegmentFeatures, size: float, context: RunContext) -> MergeRules:
    """Find the cost up to which merging gives segments of this size, on a sample of the image."""
    rules = MergeRules(
        math.inf, round(_MIN_AREA * size**2), math.ceil(_MAX_SPAN * size), _COMPACTNESS / size
    )
    side, image = max(round(8 * size), 64), features.grid.window
    windows = [image] if image.pixels <= 4 * side**2 else evenly_ordered(image.split(side, side))
    count = min(max(len(windows) // 6, 12), 64)

    def merge_all(window: Window) -> tuple[int, int, np.ndarray]:
        labels, costs = merge_regions(features.read(window), rules)
        return int(np.count_nonzero(labels)), int(labels.max()), costs

    found: list[tuple[int, int, np.ndarray]] = []
    # Later rounds are for images that are mostly nodata.
    for first in range(0, len(windows), count):
        found += runner.run(merge_all, windows[first : first + count], context.part(0, 0))
        if sum(merged[0] for merged in found) >= count * side**2 / 3:
            break
    context.advance(1)
    pixels, regions, costs = zip(*found)
    # Each merge that is not made leaves one more region.
    undone, falling = round(sum(pixels) / size**2) - sum(regions), -np.sort(-np.hstack(costs))
    if undone <= 0:
        return rules
    return rules._replace(max_cost=float(falling[undone]) if undone < falling.size else 0.0)


class _Cells:
    """Remembers the segments that reach into cells which are not finished yet."""

    def __init__(self, features: SegmentFeatures, rules: MergeRules) -> None:
        self._features, self._rules, self.image = features, rules, features.grid.window
        # More than two margins, so that cells with one cell between them cannot meet.
        self.side, self.count = 256 * math.ceil(3 * rules.max_span / 256), 0
        self._pieces: dict[Window, list[tuple[Window, np.ndarray]]] = defaultdict(list)

    def segment(self, group: Window, context: RunContext) -> Iterator[Segment]:
        """The segments of a row of cells. All cells above it and to its left must be finished."""
        span, cells = self._rules.max_span, group.split(self.side, self.side)
        unfinished = self.image._replace(top=group.top)

        def claim(cell: Window) -> _Claim:
            window = cell.grown(span).clipped(unfinished)
            taken = self._labels(window) > 0
            taken[: group.height, : max(group.left - window.left, 0)] = True
            return self._claim(cell, window, taken)

        pixel_bytes = _BYTES_PER_PIXEL + 8 * self._features.count
        at_once = max(context.memory_bytes // 2 // pixel_bytes // (self.side + 2 * span) ** 2, 1)
        for half, apart in enumerate((cells[::2], cells[1::2])):
            for first in range(0, len(apart), at_once):
                batch = apart[first : first + at_once]
                done = (half + np.array([first, first + len(batch)]) / len(apart)) / 2
                for found in runner.run(claim, batch, context.part(*done.tolist())):
                    numbers = range(self.count + 1, self.count + 1 + len(found.polygons))
                    self._remember(found)
                    yield from map(Segment, found.polygons, numbers, found.pixels, found.hectares)

    def finish(self, group: Window, write: Callable[..., None] | None) -> None:
        """Write the labels of a row of cells, and forget them."""
        step, full = self._features.step, self._features.crop.output_grid.window
        for cell in group.cells(self.side):
            if write:
                labels = self._labels(cell)
                for tile in Window(*(step * side for side in cell)).clipped(full).split(512, 512):
                    rows = np.arange(tile.top, tile.bottom) // step - cell.top
                    columns = np.arange(tile.left, tile.right) // step - cell.left
                    write(tile, labels[rows].take(columns, axis=1)[None])
            self._pieces.pop(cell, None)

    def _claim(self, cell: Window, window: Window, taken: np.ndarray) -> _Claim:
        grid, values = self._features.grid, self._features.read(window)
        values[taken, 0] = np.nan
        labels = merge_regions(values, self._rules).labels
        labels = refine_borders(values, labels, self._rules.min_pixels)
        kept = np.zeros(labels.max() + 1, np.int32)
        kept[labels[cell.within(window)]] = 1
        kept[0] = 0
        labels = (np.cumsum(kept, dtype=np.int32) * kept).take(labels)
        step, full = self._features.step, self._features.crop.window
        end = full.height / step, full.width / step
        traced = outlines(labels, grid.transform, window[:2], end)
        # The part of each block that lies on the image.
        rows = np.minimum(end[0] - np.arange(window.top, window.bottom), 1)
        parts = np.outer(rows, np.minimum(end[1] - np.arange(window.left, window.right), 1))

        def totals(weights: np.ndarray) -> np.ndarray:
            return np.bincount(labels.ravel(), weights.ravel())[1:]

        sizes, areas = traced.pixels if step == 1 else totals(parts), grid.pixel_areas(window)
        hectares = [None] * sizes.size
        if areas is not None:
            hectares = ((totals(parts * areas) if np.ndim(areas) else sizes * areas) / 1e4).tolist()
        pixels = np.rint(sizes * step**2).astype(int).tolist()
        return _Claim(window, labels, traced.polygons, pixels, hectares)

    def _remember(self, claim: _Claim) -> None:
        for cell in claim.window.cells(self.side):
            part = claim.window.clipped(cell)
            labels = claim.labels[part.within(claim.window)]
            if labels.any():
                self._pieces[cell].append((part, np.where(labels, labels + self.count, labels)))
        self.count += len(claim.polygons)

    def _labels(self, window: Window) -> np.ndarray:
        labels = np.zeros(window.shape, np.int32)
        for cell in window.cells(self.side):
            for bounds, piece in self._pieces.get(cell, ()):
                if (part := bounds.clipped(window)).pixels:
                    labels[part.within(window)] += piece[part.within(bounds)]
        return labels
