"""Smooths the pixel steps out of traced rings, without gaps, overlaps or changes of area.

Each pixel side on a boundary gives one vertex, which can move only along the line between the two
pixels' centres. Boundaries therefore never cross, and each centre stays in its own polygon. Points
where boundaries meet are fixed. The arc between two of them is computed in the same direction for
the polygons on both its sides, so they get the same vertices.
"""

from __future__ import annotations

import numpy as np

from ..kernels import kernel

# In pixels. At 0.5, a vertex would reach a pixel's centre.
_MAX_SHIFT = 0.45
_ROUNDS = 10


def smooth_rings(corners: np.ndarray, rings: np.ndarray) -> np.ndarray:
    """The smoothed vertices (row, column). `rings` is changed so that it points to them.

    `corners` holds (row, column, is a node) for every pixel corner along each ring, and `rings`
    holds (patch, first corner, end).
    """
    longest = int((rings[:, 2] - rings[:, 1]).max())
    vertices = np.empty((2 * len(corners), 2))
    arc, points = np.empty((2, longest + 2, 2))
    return vertices[: _smooth(corners, rings, arc, points, np.empty(longest + 2), vertices)]


@kernel
def _smooth(
    corners: np.ndarray,
    rings: np.ndarray,
    arc: np.ndarray,
    points: np.ndarray,
    shifts: np.ndarray,
    vertices: np.ndarray,
) -> int:
    used = 0
    for ring in range(len(rings)):
        own = corners[rings[ring, 1] : rings[ring, 2] - 1]
        size, start = len(own), 0
        for at in range(size):  # a node, or else the corner that both sides agree on
            if (own[at, 2], own[at, 0], own[at, 1]) > (own[start, 2], own[start, 0], own[start, 1]):
                start = at
        is_loop, first, at = own[start, 2] == 0, used, start
        while at < start + size:
            sides = 1
            while sides < size and not own[(at + sides) % size, 2]:
                sides += 1
            head, second = at % size, (at + 1) % size
            tail, last = (at + sides) % size, (at + sides - 1) % size
            from_head = own[head, 0], own[head, 1], own[second, 0], own[second, 1]
            forwards = from_head < (own[tail, 0], own[tail, 1], own[last, 0], own[last, 1])
            origin = head if forwards else tail
            for step in range(sides + 1):
                corner = (at + (step if forwards else sides - step)) % size
                for axis in range(2):
                    arc[step, axis] = own[corner, axis] - own[origin, axis]
            count = _smooth_arc(arc, sides, is_loop, points, shifts)
            for step in range(1 if is_loop else 0, count - 1):
                for axis in range(2):
                    point = points[step if forwards else count - 1 - step, axis]
                    vertices[used, axis] = own[origin, axis] + point
                used += 1
            at += sides
        vertices[used, 0], vertices[used, 1] = vertices[first, 0], vertices[first, 1]
        used += 1
        rings[ring, 1], rings[ring, 2] = first, used
    return used


@kernel
def _smooth_arc(
    arc: np.ndarray, sides: int, is_loop: bool, points: np.ndarray, shifts: np.ndarray
) -> int:
    """Fill `points` and return their number. In a loop, the first and the last are only repeats."""

    def place() -> None:
        for side in range(sides):
            down, across = arc[side + 1, 0] - arc[side, 0], arc[side + 1, 1] - arc[side, 1]
            points[side + 1, 0] = arc[side, 0] + down / 2 + shifts[side] * across
            points[side + 1, 1] = arc[side, 1] + across / 2 - shifts[side] * down
        for axis in range(2):
            points[0, axis] = points[sides, axis] if is_loop else arc[0, axis]
            points[sides + 1, axis] = points[1, axis] if is_loop else arc[sides, axis]

    area = 0.0
    for side in range(sides):
        shifts[side] = 0
        area += (arc[side, 0] * arc[side + 1, 1] - arc[side, 1] * arc[side + 1, 0]) / 2
    for _ in range(_ROUNDS):
        place()
        for side in range(sides):
            bend = points[side, 0] + points[side + 2, 0] - 2 * points[side + 1, 0]
            pull = bend * (arc[side + 1, 1] - arc[side, 1])
            bend = points[side, 1] + points[side + 2, 1] - 2 * points[side + 1, 1]
            pull -= bend * (arc[side + 1, 0] - arc[side, 0])
            shifts[side] = min(max(shifts[side] + pull / 3, -_MAX_SHIFT), _MAX_SHIFT)
    # Smoothing shrinks bends. Newton's method finds the common shift that restores the area.
    for _ in range(50):
        place()
        lost, slope = area, 0.0
        for at in range(1 if is_loop else 0, sides + 1):
            lost -= (points[at, 0] * points[at + 1, 1] - points[at, 1] * points[at + 1, 0]) / 2
        if abs(lost) < 1e-9:
            break
        for side in range(sides):
            if shifts[side] * np.sign(lost) < _MAX_SHIFT:
                for axis in range(2):
                    span = points[side + 2, axis] - points[side, axis]
                    slope += span * (arc[side + 1, axis] - arc[side, axis]) / 2
        change = min(max(lost / max(slope, 0.1), -0.2), 0.2)
        for side in range(sides):
            shifts[side] = min(max(shifts[side] + change, -_MAX_SHIFT), _MAX_SHIFT)
    place()
    count = 1
    for at in range(1, sides + 2):
        if at <= sides:  # vertices on a straight line are left out
            rise, run = points[at, 0] - points[count - 1, 0], points[at, 1] - points[count - 1, 1]
            onward = points[at + 1, 0] - points[at, 0], points[at + 1, 1] - points[at, 1]
            if abs(rise * onward[1] - run * onward[0]) < 1e-9:
                continue
        points[count, 0], points[count, 1] = points[at, 0], points[at, 1]
        count += 1
    return count
