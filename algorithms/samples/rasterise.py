"""From geometries to the pixels that they cover, as runs along rows.

Runs keep a county-sized polygon as cheap as a small one, and let shapes overlap.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..arrays import expand
from ..context import RunContext
from ..learning.thinning import evenly_spread
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.window import Window

# WKB: the start of a flat little-endian geometry, the size of a point, and a count.
_POLYGON, _MULTIPOLYGON, _POINT = b"\1\3\0\0\0", b"\1\6\0\0\0", 16
# The largest shape, in turns of the globe, that is taken to cross the antimeridian unsplit.
_MAX_UNSPLIT = 1 / 18
_read_count = struct.Struct("<I").unpack_from


class Runs(NamedTuple):
    """Shape `owner[i]` covers the pixels start[i]..stop[i]-1, numbered row by row."""

    owner: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    def where(self, chosen: np.ndarray) -> Runs:
        return Runs(self.owner[chosen], self.start[chosen], self.stop[chosen])

    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """Each covered pixel's owner and number."""
        run, pixel = expand(self.start, self.stop)
        return self.owner[run], pixel

    def contain(self, pixels: np.ndarray) -> np.ndarray:
        """Whether each pixel number lies in a run. The runs must be sorted by start."""
        furthest_stop = np.append(0, np.maximum.accumulate(self.stop))
        return furthest_stop[np.searchsorted(self.start, pixels, "right")] > pixels

    def mask(self, window: Window) -> np.ndarray:
        """A mask of the covered pixels, for runs that are numbered within `window`."""
        opened, closed = (np.bincount(end, minlength=window.pixels + 1) for end in self[1:])
        return (np.cumsum(opened - closed)[:-1] > 0).reshape(window.shape)

    def box(self, grid_width: int) -> Window:
        """The smallest window that holds the runs. There must be at least one."""
        return Window.around(*np.divmod(np.append(self.start, self.stop - 1), grid_width))

    def in_window(self, window: Window, grid_width: int) -> Runs:
        """The parts inside `window`, numbered within it. The runs must be sorted by start."""
        first, last = np.searchsorted(
            self.start, [window.top * grid_width, window.bottom * grid_width]
        )
        row, left = np.divmod(self.start[first:last], grid_width)
        right = np.minimum(self.stop[first:last] - row * grid_width, window.right)
        left = np.maximum(left, window.left)
        base = (row - window.top) * window.width - window.left
        return Runs(self.owner[first:last], base + left, base + right).where(left < right)


class Coverage(NamedTuple):
    """`runs` are sorted by start. `dimensions`, by shape: 2 area, 1 line, 0 point, -1 empty."""

    runs: Runs
    dimensions: np.ndarray


def point_shapes(x: np.ndarray, y: np.ndarray) -> list[bytes]:
    """The WKB of a point at each pair of coordinates."""
    return [struct.pack("<BIdd", 1, 1, *point) for point in zip(x.tolist(), y.tolist())]


def rasterise(shapes: Sequence[bytes], grid: Grid, context: RunContext) -> Coverage:
    """Rasterise WKB shapes. A polygon covers the pixels whose centres it holds, and at least one."""
    return rasterise_with_areas(shapes, grid, context)[0]


def rasterise_with_areas(
    shapes: Sequence[bytes], grid: Grid, context: RunContext
) -> tuple[Coverage, np.ndarray]:
    """Like `rasterise`, with the area in pixels of each shape that leaves the grid, and else 0."""
    batches = []
    for first in range(0, len(shapes), 2000):
        context.advance(first / len(shapes))
        with gdal_errors("read a geometry"):
            (runs, dimensions), areas = _rasterise_batch(shapes[first : first + 2000], grid)
        batches.append((runs.owner + first, runs.start, runs.stop, dimensions, areas))
    *columns, dimensions, areas = map(
        np.concatenate, zip(*batches or [(np.zeros(0, np.int64),) * 5])
    )
    runs = Runs(*columns)
    return Coverage(runs.where(np.argsort(runs.start, kind="stable")), dimensions), areas


class _Paths:
    """Vertex lists, each with the shape that owns it and the part that it belongs to."""

    def __init__(self) -> None:
        self._points: list[bytes] = []
        self._paths: list[tuple[int, int, int]] = []

    def add(self, points: bytes, owner: int, part: int = 0) -> None:
        """`points` are pairs of little-endian doubles."""
        self._points.append(points)
        self._paths.append((len(points) // _POINT, owner, part))

    def add_stroke(self, points: Sequence[tuple[float, ...]], owner: int) -> None:
        self.add(np.array([*points, points[-1]], "<f8").tobytes(), owner)

    def edges(self, grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Start (2, n) and end (2, n) as rows and columns, owner and part."""
        lengths, owners, parts = np.array(self._paths, np.int64).reshape(-1, 3).T
        path = np.repeat(np.arange(lengths.size), lengths)
        points = np.frombuffer(b"".join(self._points), "<f8").reshape(-1, 2)
        if grid.full_turn and path.size:
            points, path, original = _in_grid_longitudes(points, lengths, grid)
            owners, parts = owners[original], parts[original]
        with np.errstate(invalid="ignore"):
            positions = np.array(grid.to_pixels(*points.T))
        lost = np.isin(owners[path], owners[path[~(np.abs(positions) < 1e12).all(axis=0)]])
        first = np.flatnonzero((path[1:] == path[:-1]) & ~lost[1:])
        return positions[:, first], positions[:, first + 1], owners[path[first]], parts[path[first]]


def _in_grid_longitudes(
    points: np.ndarray, lengths: np.ndarray, grid: Grid
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move each path by whole turns onto a grid in degrees, twice if it meets both of its ends.

    Returns the points, the new path of each point, and the original of each new path.
    """
    turn, ends = grid.full_turn, np.cumsum(lengths)
    starts, (x, y) = ends - lengths, np.nan_to_num(points.T, nan=1e300, posinf=1e300, neginf=1e300)
    # A small shape that was not split at the antimeridian has steps of nearly a whole turn.
    steps = np.diff(x, append=x[-1])
    steps[ends - 1] = 0
    is_jump = (np.abs(steps) > turn - _MAX_UNSPLIT * turn) & (np.abs(steps) < turn)
    jumps = np.where(is_jump, np.sign(steps), 0)
    for index in np.unique(np.searchsorted(ends, np.flatnonzero(jumps), "right")):
        vertices = slice(starts[index], ends[index])
        around_pole = x[vertices][0] == x[vertices][-1] and jumps[vertices].sum()
        if np.ptp(y[vertices]) < _MAX_UNSPLIT * turn and not around_pole:
            x[vertices] -= turn * (np.cumsum(jumps[vertices]) - jumps[vertices])
    shifts = np.array([[0], [-turn], [turn]])
    west, east = (pick.reduceat(x, starts) + shifts for pick in (np.minimum, np.maximum))
    meets = (east >= grid.x_range[0]) & (west < grid.x_range[1])
    meets[0] |= ~meets.any(axis=0)
    shift, original = np.nonzero(meets)
    path, point = expand(starts[original], ends[original])
    return np.column_stack([x[point] + shifts[shift[path], 0], y[point]]), path, original


def _rasterise_batch(shapes: Sequence[bytes], grid: Grid) -> tuple[Coverage, np.ndarray]:
    rings, strokes = _Paths(), _Paths()
    dimensions = np.full(len(shapes), -1)
    areas: list[tuple[int, bytes]] = []

    def add_polygon(wkb: bytes, start: int, owner: int) -> int:
        """Add the rings of the polygon at `start`, and return where it ends in `wkb`."""
        end, has_ring = start + 9, False
        for _ in range(_read_count(wkb, start + 5)[0]):
            first = end + 4
            end = first + _POINT * _read_count(wkb, end)[0]
            if end > first:
                rings.add(wkb[first:end] + wkb[first : first + _POINT], owner, len(areas))
                has_ring = True
        if has_ring:
            areas.append((owner, wkb[start:end]))
        return end

    for owner, wkb in enumerate(shapes):
        # Plain polygons are read here: through OGR, a large inventory takes several times as long.
        if wkb[:5] == _POLYGON:
            add_polygon(wkb, 0, owner)
        elif wkb[:5] == _MULTIPOLYGON and wkb[9:14] == _POLYGON:
            offset = 9
            for _ in range(_read_count(wkb, 5)[0]):
                offset = add_polygon(wkb, offset, owner)
        elif wkb:
            for part in simple_parts(ogr.CreateGeometryFromWkb(wkb)):
                dimensions[owner] = max(dimensions[owner], part.GetDimension())
                if part.GetDimension() == 2:
                    part.FlattenTo2D()
                    add_polygon(bytes(part.ExportToIsoWkb(ogr.wkbNDR)), 0, owner)
                else:
                    strokes.add_stroke(part.GetPoints(2), owner)
    dimensions[[owner for owner, _ in areas]] = 2
    edges = rings.edges(grid)
    filled, filled_parts = _fill(*edges, grid)
    for index in np.flatnonzero(np.bincount(filled_parts, minlength=len(areas)) == 0):
        owner, wkb = areas[index]
        strokes.add_stroke([_point_inside(ogr.CreateGeometryFromWkb(wkb))], owner)
    traced = _trace(*strokes.edges(grid)[:3], grid)
    runs = merged_runs(Runs(*map(np.concatenate, zip(filled, traced))), grid)
    # Within half a pixel of the edge, no pixel centre is lost.
    off = ((edges[0] < -0.5) | (edges[0] > [[grid.height + 0.5], [grid.width + 0.5]])).any(axis=0)
    sizes = np.zeros(len(shapes))
    for owner in np.unique(edges[2][off]):
        sizes[owner] = ogr.CreateGeometryFromWkb(shapes[owner]).GetArea() / grid.map_pixel_area
    return Coverage(runs, dimensions), sizes


def simple_parts(geometry: ogr.Geometry) -> Iterator[ogr.Geometry]:
    if geometry.HasCurveGeometry():
        geometry = geometry.GetLinearGeometry()
    if geometry.IsEmpty():
        return
    if geometry.GetGeometryName() in ("POINT", "LINESTRING", "POLYGON", "TRIANGLE"):
        yield geometry
    else:
        for index in range(geometry.GetGeometryCount()):
            yield from simple_parts(geometry.GetGeometryRef(index).Clone())


def _point_inside(polygon: ogr.Geometry) -> tuple[float, ...]:
    outline = polygon.GetGeometryRef(0).GetPoints(2)
    if len(outline) > 3 and outline[0] == outline[-1] and polygon.GetArea() > 0:
        inside = polygon.PointOnSurface()
        if inside and not inside.IsEmpty():
            return inside.GetPoint_2D()
    return tuple(np.mean(outline, axis=0))


def _fill(
    start: np.ndarray, end: np.ndarray, owner: np.ndarray, part: np.ndarray, grid: Grid
) -> tuple[Runs, np.ndarray]:
    """Fill each part by even-odd scan lines through pixel centres. Returns runs and their parts."""

    def first_centre_from(position: np.ndarray, size: int) -> np.ndarray:
        return np.clip(np.ceil(position - 0.5), 0, size).astype(np.int64)

    spans = (
        first_centre_from(pick(start[0], end[0]), grid.height) for pick in (np.minimum, np.maximum)
    )
    edge, row = expand(*spans)
    along = (row + 0.5 - start[0, edge]) / (end[0, edge] - start[0, edge])
    column = first_centre_from(start[1, edge] + along * (end[1, edge] - start[1, edge]), grid.width)
    order = np.argsort((part[edge] * grid.height + row) * (grid.width + 1) + column)
    pixel, opening = (row * grid.width + column)[order], edge[order][::2]
    wide = pixel[::2] < pixel[1::2]
    return Runs(owner[opening], pixel[::2], pixel[1::2]).where(wide), part[opening][wide]


def _trace(start: np.ndarray, end: np.ndarray, owner: np.ndarray, grid: Grid) -> Runs:
    """The pixels under points a quarter of a pixel apart along each segment."""
    size = np.array([[grid.height], [grid.width]])
    span = end - start
    moving = span != 0
    # Keep to the stretch that crosses the image, however far the line runs on.
    bounds = np.sort([-start, size - start] / np.where(moving, span, 1), axis=0)
    enter = np.clip(np.where(moving, bounds[0], 0).max(axis=0), 0, 1)
    leave = np.clip(np.where(moving, bounds[1], 1).min(axis=0), enter, 1)
    counts = np.ceil(4 * np.abs(span).max(axis=0) * (leave - enter)).astype(np.int64)
    edge, step = expand(np.zeros_like(counts), counts + 1)
    along = enter[edge] + (leave - enter)[edge] * step / np.maximum(counts[edge], 1)
    positions = np.floor(start[:, edge] + along * span[:, edge]).astype(np.int64)
    pixel = positions[0] * grid.width + positions[1]
    inside = ((positions >= 0) & (positions < size)).all(axis=0)
    return Runs(owner[edge], pixel, pixel + 1).where(inside)


def merged_runs(runs: Runs, grid: Grid) -> Runs:
    """Join the overlapping runs of each shape."""
    if not runs.owner.size:
        return runs
    shift = runs.owner * (grid.window.pixels + 1)
    order = np.argsort(runs.start + shift, kind="stable")
    start, reach = (runs.start + shift)[order], np.maximum.accumulate((runs.stop + shift)[order])
    first = np.flatnonzero(np.append(True, start[1:] >= reach[:-1]))
    last = np.append(first[1:], start.size) - 1
    shift = shift[order][first]
    return Runs(runs.owner[order][first], start[first] - shift, reach[last] - shift)


def pick_pixels(runs: Runs, sizes: np.ndarray, quotas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The run and the pixel number of `quotas[i]` evenly spread pixels of each owner i.

    The runs must be sorted by owner, and `sizes` must count each owner's pixels.
    """
    position = evenly_spread(sizes, quotas)[1]
    ends = np.cumsum(runs.stop - runs.start)
    run = np.searchsorted(ends, position, "right")
    return run, runs.stop[run] - (ends[run] - position)
