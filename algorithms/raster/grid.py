"""Where a raster's pixels lie, and how much ground each covers."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from osgeo import gdal, osr

from .gdal_errors import gdal_errors
from .window import Window

# Where QGIS draws an image that has no georeferencing.
PIXEL_SPACE = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)
_LATTICE = 17


def spatial_reference(wkt: str) -> osr.SpatialReference:
    reference = osr.SpatialReference(wkt)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def reproject(x: np.ndarray, y: np.ndarray, source: str, target: str) -> np.ndarray:
    """Return coordinates (2, n) in the CRS `target`. Points that cannot be transformed are infinite."""
    with gdal_errors("transform between the layers' coordinate systems"):
        transformation = osr.CoordinateTransformation(*map(spatial_reference, (source, target)))
    points = np.column_stack([x.ravel(), y.ravel()]).tolist()
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        return np.array(transformation.TransformPoints(points))[:, :2].T
    except RuntimeError:  # with GDAL's exceptions on, one such point fails the whole call
        transformed = np.full((2, x.size), np.inf)
        for index, point in enumerate(points):
            with suppress(RuntimeError):
                transformed[:, index] = transformation.TransformPoint(*point)[:2]
        return transformed
    finally:
        gdal.PopErrorHandler()


@dataclass(frozen=True)
class Grid:
    """A raster's size, its GDAL geotransform, and its CRS as WKT, which may be empty."""

    height: int
    width: int
    transform: tuple[float, ...] = PIXEL_SPACE
    crs: str = ""

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def map_pixel_area(self) -> float:
        """The area of a pixel in the units of the CRS."""
        t = self.transform
        return abs(t[1] * t[5] - t[2] * t[4])

    def to_world(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x and y of pixel positions; a pixel's centre is at +0.5."""
        t = self.transform
        return t[0] + columns * t[1] + rows * t[2], t[3] + columns * t[4] + rows * t[5]

    def to_pixels(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fractional rows and columns."""
        t = self.transform
        east, north, determinant = x - t[0], y - t[3], t[1] * t[5] - t[2] * t[4]
        rows, columns = north * t[1] - east * t[4], east * t[5] - north * t[2]
        return rows / determinant, columns / determinant

    @cached_property
    def full_turn(self) -> float:
        """360 for a grid in degrees, where x and x + 360 are one meridian. 0 for a projected grid."""
        reference = spatial_reference(self.crs) if self.crs else None
        if not reference or not reference.IsGeographic():
            return 0.0
        return round(2 * math.pi / reference.GetAngularUnits(), 6)

    @cached_property
    def x_range(self) -> tuple[float, float]:
        x = self.to_world(*np.meshgrid([0, self.height], [0, self.width]))[0]
        return float(x.min()), float(x.max())

    def wrapped(self, x: np.ndarray) -> np.ndarray:
        """Shift longitudes into this grid's range: -179 becomes 181 on a grid that runs past 180."""
        if not self.full_turn:
            return x
        turns = np.round((np.where(np.isfinite(x), x, 0) - np.mean(self.x_range)) / self.full_turn)
        return x - turns * self.full_turn

    def cropped(self, window: Window) -> Grid:
        x, y = self.to_world(np.array(window.top), np.array(window.left))
        transform = (float(x), *self.transform[1:3], float(y), *self.transform[4:])
        return replace(self, height=window.height, width=window.width, transform=transform)

    def coarsened(self, side: int) -> Grid:
        """A grid whose pixels are `side` times as wide. The last ones may reach past the edges."""
        transform = tuple(t * (side if index % 3 else 1) for index, t in enumerate(self.transform))
        return Grid(-(-self.height // side), -(-self.width // side), transform, self.crs)

    def refined(self, parts: int) -> Grid:
        """The same extent, with each pixel divided into `parts` × `parts`."""
        transform = tuple(t / (parts if index % 3 else 1) for index, t in enumerate(self.transform))
        return Grid(self.height * parts, self.width * parts, transform, self.crs)

    def with_shape(self, height: int, width: int) -> Grid:
        """The same extent, divided into `height` rows and `width` columns."""
        factors = (1, self.width / width, self.height / height) * 2
        return Grid(height, width, tuple(t * f for t, f in zip(self.transform, factors)), self.crs)

    def covering(self, x: np.ndarray, y: np.ndarray) -> Window:
        """The smallest window that holds these points."""
        known = np.isfinite(x) & np.isfinite(y)
        if not known.any():
            return Window(0, 0, 0, 0)
        # Rounding keeps an extent that follows pixel edges from gaining a row.
        rows, columns = np.round(self.to_pixels(x[known], y[known]), 4)
        low, high = math.floor, math.ceil
        return Window(low(rows.min()), low(columns.min()), high(rows.max()), high(columns.max()))

    def same_crs(self, other: Grid) -> bool:
        """Whether the two grids have the same CRS. As in QGIS, a missing CRS matches any other.

        Two grids in degrees differ if they count the same longitude differently, as 181 and -179.
        """
        if not self.crs or not other.crs:
            return True
        crs_pair = map(spatial_reference, (self.crs, other.crs))
        if self.crs != other.crs and not osr.SpatialReference.IsSame(*crs_pair):
            return False
        (west, east), (other_west, other_east) = self.x_range, other.x_range
        span = max(east, other_east) - min(west, other_west)
        nested = span <= max(east - west, other_east - other_west) + 1e-9
        return nested or not 0 < self.full_turn < span - 1e-9

    def footprint(self, window: Window, other: Grid) -> Window:
        """The part of `other`'s grid that `window` of this one covers."""
        steps = np.linspace(0, 1, 9)
        down, across = window.top + steps * window.height, window.left + steps * window.width
        rows, columns = np.meshgrid(down, across)
        x, y = self.to_world(rows.ravel(), columns.ravel())
        if not self.same_crs(other):
            x, y = reproject(x, y, self.crs, other.crs)
            x = other.wrapped(x)
            known = np.isfinite(x)
            if other.full_turn and known.any() and np.ptp(x[known]) > other.full_turn / 2:
                # The window lies across the seam of a world map, and needs both of its ends.
                x, y = np.append(x, other.x_range), np.append(y, y[known][[0, 0]])
        return other.covering(x, y)

    def offset_in(self, other: Grid) -> tuple[int, int] | None:
        """The row and column of this grid's first pixel in `other`, or None if they are not aligned."""
        if not self.same_crs(other):
            return None
        corners = np.array([[0, 0, self.height], [0, self.width, 0]])
        shifts = np.array(other.to_pixels(*self.to_world(*corners))) - corners
        whole = np.round(shifts[:, :1])
        if np.abs(shifts - whole).max() > 1e-3:
            return None
        return int(whole[0, 0]), int(whole[1, 0])

    def pixel_areas(self, window: Window) -> np.ndarray | float | None:
        """Square metres of ground under each pixel, or None for a grid with no CRS."""
        if not self.crs:
            return None
        areas = self._interpolated(_pixel_area(self._steps), window)
        return areas if areas.ndim else float(areas)

    def typical_pixel_area(self) -> float:
        """The mean area of a pixel in square metres, or in the grid's own units if it has no CRS."""
        return float(np.mean(_pixel_area(self._steps)))

    def pixel_steps(self, window: Window) -> np.ndarray:
        """The metres [down, across][east, north] that a pixel spans, for each pixel if they vary."""
        return self._interpolated(self._steps, window)

    @cached_property
    def _steps(self) -> np.ndarray:
        """`pixel_steps` as (2, 2), or as (2, 2, n, n) on a lattice if the projection distorts areas."""
        t = self.transform
        on_map = np.array([[t[2], t[5]], [t[1], t[4]]])
        if not self.crs:
            return on_map
        reference = spatial_reference(self.crs)
        on_map = on_map * reference.GetLinearUnits()
        if not (reference.IsProjected() or reference.IsGeographic()):
            return on_map
        nodes = (np.linspace(0, side - 1, _LATTICE) for side in (self.height, self.width))
        on_ground = np.array(self._ground_steps(*np.meshgrid(*nodes, indexing="ij")))
        known = np.isfinite(on_ground).all(axis=(0, 1))
        distortion = np.abs(_pixel_area(on_ground[:, :, known]) / _pixel_area(on_map) - 1)
        # Analysts expect a 30 m UTM pixel to be 0.09 ha; Web Mercator's can be off severalfold.
        if not known.any() or (reference.IsProjected() and (distortion < 0.01).all()):
            return on_map
        return np.where(known, on_ground, on_ground[:, :, known].mean(axis=2)[..., None, None])

    def _interpolated(self, nodes: np.ndarray, window: Window) -> np.ndarray:
        if nodes.shape[-1:] != (_LATTICE,):
            return nodes
        sides = (
            (-2, window.top, window.bottom, self.height),
            (-1, window.left, window.right, self.width),
        )
        for axis, first, end, length in sides:
            along = np.arange(first, end) * (_LATTICE - 1) / max(length - 1, 1)
            before = np.clip(along.astype(int), 0, _LATTICE - 2)
            weight = (along - before).reshape(-1, *[1] * (-1 - axis))
            nodes = nodes.take(before, axis) + np.diff(nodes, axis=axis).take(before, axis) * weight
        return nodes

    def _ground_steps(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Metres (east, north) on the ellipsoid across these pixels, downwards and rightwards."""
        reference = spatial_reference(self.crs)
        geographic = reference.CloneGeogCS()
        major, minor = reference.GetSemiMajor(), reference.GetSemiMinor()
        eccentricity2 = 1 - (minor / major) ** 2

        # The middles of each pixel's top, bottom, left and right edges.
        down, across = np.array([[0, 1, 0.5, 0.5], [0.5, 0.5, 0, 1]])[..., None, None]
        x, y = self.to_world(rows + down, columns + across)
        points = reproject(x, y, self.crs, geographic.ExportToWkt())
        edges = points.reshape(2, 4, *rows.shape).swapaxes(0, 1) * geographic.GetAngularUnits()

        def step(start: np.ndarray, end: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                latitude = (start[1] + end[1]) / 2
                curvature = 1 - eccentricity2 * np.sin(latitude) ** 2
                longitudes = (end[0] - start[0] + np.pi) % (2 * np.pi) - np.pi
                east = longitudes * major * np.cos(latitude) / np.sqrt(curvature)
                north = (end[1] - start[1]) * major * (1 - eccentricity2) / curvature**1.5
            return np.stack([east, north])

        return step(edges[0], edges[1]), step(edges[2], edges[3])


def _pixel_area(steps: np.ndarray) -> np.ndarray:
    """The area of the parallelogram that a pixel's two steps span."""
    return np.abs(steps[0, 0] * steps[1, 1] - steps[0, 1] * steps[1, 0])
