"""Traces patches of pixels to valid polygons."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..kernels import kernel
from .patches import Patches
from .smoothing import smooth_rings

_OFF_THE_MAP = -2


def trace(
    patches: Patches,
    runs: np.ndarray,
    transform: Sequence[float],
    origin: tuple[int, int] = (0, 0),
    end: tuple[float, float] = (np.inf, np.inf),
    smooth: bool = False,
) -> tuple[np.ndarray, list[bytes]]:
    """The numbers and the WKB polygons of the patches in one batch of `Patches.runs_by_patch`.

    `transform` is the geotransform of the image. `origin` is the row and column in it of the
    patches' first pixel, and `end` is where it ends, if that is inside its last pixels.
    """
    x, x_across, x_down, y, y_across, y_down = map(float, transform)
    # On a rotated grid, rounding would open slivers between a long edge and its neighbours' corners.
    every_corner, room, used = bool(smooth or x_down or y_across), 8 * runs.size, -1
    while used < 0:
        corners, rings = np.empty((room, 3), np.int32), np.empty((runs.size, 3), np.int64)
        traced = np.zeros(patches.ends.size, bool)  # numpy, unlike numba, leaves unused pages alone
        used, count = _rings(
            patches.rows, patches.ends, patches.patch, runs, every_corner, traced, corners, rings
        )
        room *= 4
    vertices, rings = corners[:used], rings[:count]
    if smooth:
        vertices = smooth_rings(vertices, rings)
    rows, columns = (
        np.minimum(vertices[:, axis] + float(origin[axis]), end[axis]) for axis in (0, 1)
    )
    points = np.empty((len(vertices), 2))
    points[:, 0] = x + columns * x_across + rows * x_down
    points[:, 1] = y + columns * y_across + rows * y_down
    numbers, rings[:, 0] = np.unique(rings[:, 0], return_inverse=True)
    words, starts = _as_wkb(points.view(np.uint32).ravel(), rings, numbers.size)
    content, spans = words.tobytes(), (4 * starts).tolist()
    return numbers, [content[start + 3 : stop] for start, stop in zip(spans, spans[1:])]


@kernel
def _rings(
    rows: np.ndarray,
    ends: np.ndarray,
    patch: np.ndarray,
    runs: np.ndarray,
    every_corner: bool,
    traced: np.ndarray,
    corners: np.ndarray,
    rings: np.ndarray,
) -> tuple[int, int]:
    """Fill `corners` and `rings`, and return how many there are, or -1 if the corners do not fit.

    A corner is (row, column, whether boundaries meet there), and a ring is (patch, first corner,
    end). A patch's outer ring comes before its holes. Where a patch touches itself at a corner, the
    ring turns away from it, so that no ring touches itself.
    """
    height, width, latest = rows.size - 1, ends[-1], rows[:-1].copy()

    def patch_at(row: int, column: int) -> int:
        """It searches from the row's latest run, since a ring moves in small steps."""
        found = _OFF_THE_MAP
        if 0 <= row < height and 0 <= column < width:
            run = latest[row]
            while ends[run] <= column:
                run += 1
            while run > rows[row] and ends[run - 1] > column:
                run -= 1
            latest[row], found = run, patch[run]
        return found

    used = count = top = 0
    for start in runs:
        own = patch[start]
        while rows[top] > start:
            top -= 1
        while rows[top + 1] <= start:
            top += 1
        if traced[start] or (start > rows[top] and patch[start - 1] == own):
            continue
        # The ring starts northwards, along the left side of the run, with the patch on its right.
        first_column = ends[start - 1] if start > rows[top] else 0
        row, column, down, across, first, latest[top] = top, first_column, -1, 0, used, start
        beside = patch_at(row, column - 1)
        while True:
            if down < 0:
                patch_at(row, column)
                traced[latest[row]] = True
            if used + 2 > len(corners):
                return -1, 0
            corners[used, 0] = row + (down - across > 0)
            corners[used, 1] = column + (across + down > 0)
            ahead = patch_at(row + down, column + across)
            diagonal = patch_at(row + down - across, column + across + down)
            if diagonal == own:
                is_corner, is_node = True, ahead != own
                row, column = row + down - across, column + across + down
                down, across = -across, down
            elif ahead == own:
                is_corner = is_node = diagonal != beside
                row, column, beside = row + down, column + across, diagonal
            else:
                is_corner = True
                is_node = ahead != diagonal or diagonal != beside or ahead == _OFF_THE_MAP
                down, across, beside = across, -down, ahead
            corners[used, 2] = is_node
            used += is_corner or every_corner
            if down < 0 and row == top and column == first_column:
                break
        for part in range(3):
            corners[used, part] = corners[first, part]
        used += 1
        rings[count, 0], rings[count, 1], rings[count, 2] = own, first, used
        count += 1
    return used, count


@kernel
def _as_wkb(points: np.ndarray, rings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """32-bit words, and the first word of each polygon. Its WKB starts at that word's last byte."""
    starts = np.zeros(count + 1, np.int64)
    for ring in range(len(rings)):
        starts[rings[ring, 0] + 1] += 1 + 4 * (rings[ring, 2] - rings[ring, 1])
    ends = np.empty(count, np.int64)
    for patch in range(count):
        starts[patch + 1] += starts[patch] + 3
        ends[patch] = starts[patch] + 3
    words = np.zeros(starts[count], np.uint32)
    for ring in range(len(rings)):
        patch, first, size = rings[ring, 0], rings[ring, 1], rings[ring, 2] - rings[ring, 1]
        # Little-endian, a polygon, and its number of rings.
        words[starts[patch]], words[starts[patch] + 1] = 1 << 24, 3
        words[starts[patch] + 2] += 1
        at = ends[patch]
        words[at] = size
        for word in range(4 * size):
            words[at + 1 + word] = points[4 * first + word]
        ends[patch] = at + 1 + 4 * size
    return words, starts
