"""Turns field plots that are given as points into circles on the ground."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np
from osgeo import ogr

from .. import limits
from ..errors import CanopyError
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.rasterise import simple_parts

# A plot is about 20 m wide. A pixel under a quarter of that cannot stand for it.
SMALL_PIXEL = 5.0
_VERTICES = 128
_ANGLES = 2 * np.pi * (np.arange(_VERTICES + 1) % _VERTICES) / _VERTICES
_UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def is_point(wkb: bytes) -> bool:
    """Whether the WKB is a point or a multipoint, with or without Z and M."""
    code = int.from_bytes(wkb[1:5], "little" if wkb[:1] == b"\1" else "big")
    return (code & 0xFFFF) % 1000 in (1, 4)


def plot_shapes(shapes: Sequence[bytes], grid: Grid, radius: float | None) -> Sequence[bytes]:
    """Replace each point by a circle of `radius` metres, or pixels on a grid with no CRS.

    A radius of 0 keeps the points. So does None, unless the pixels are much smaller than a plot.
    """
    if radius is not None:
        limits.require_range("The plot radius", radius, 0, limits.PLOT_RADIUS)
    if radius:
        return [_circles(wkb, grid, radius) if is_point(wkb) else wkb for wkb in shapes]
    size = grid.typical_pixel_area() ** 0.5
    if radius is None and grid.crs and size < SMALL_PIXEL - 1e-6 and any(map(is_point, shapes)):
        raise CanopyError(
            f"The plots are points, and a pixel is only {size:.2g} m wide, so one pixel cannot "
            "stand for a plot. Set 'Plot radius in metres' (PLOT_RADIUS) to the radius used in the "
            "field, such as 12.62 for 500 m². To use only the pixel under each point, set it to 0."
        )
    return shapes


def _circles(wkb: bytes, grid: Grid, radius: float) -> bytes:
    polygons = []
    for point in simple_parts(ogr.CreateGeometryFromWkb(wkb)):
        row, column = grid.to_pixels(grid.wrapped(np.array(point.GetX())), np.array(point.GetY()))
        if not np.isfinite([row, column]).all():
            continue
        top, left = int(np.clip(row, 0, grid.height - 1)), int(np.clip(column, 0, grid.width - 1))
        steps = grid.pixel_steps(Window(top, left, top + 1, left + 1)) if grid.crs else np.eye(2)
        down, across = (radius * _UNIT_CIRCLE @ np.linalg.inv(steps.reshape(2, 2))).T
        ring = np.column_stack(grid.to_world(row + down, column + across)).astype("<f8")
        polygons.append(struct.pack("<BIII", 1, 3, 1, len(ring)) + ring.tobytes())
    return struct.pack("<BII", 1, 6, len(polygons)) + b"".join(polygons) if polygons else wkb
