"""Traces labelled pixels to polygons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..kernels import kernel


class Outlines(NamedTuple):
    """For each patch: its label, its number of pixels, and its polygon as WKB."""

    labels: np.ndarray
    pixels: np.ndarray
    polygons: list[bytes]


def outlines(
    labels: np.ndarray,
    transform: Sequence[float],
    origin: tuple[int, int] = (0, 0),
    end: tuple[float, float] = (np.inf, np.inf),
) -> Outlines:
    """Trace each 4-connected patch of equal labels to a valid polygon, with its holes.

    Parameters
    ----------
    labels
        Integers (rows, columns). Pixels of 0 or less belong to no polygon.
    transform
        The GDAL geotransform of the whole image.
    origin
        The row and column of the block's first pixel in the image. Neighbouring blocks then get
        exactly the same coordinates where they meet.
    end
        The row and column at which the image ends, if that is inside its last pixels.

    Returns
    -------
    Outlines
        In the order of the labels. A label that lies in several patches is listed once for each.

    Examples
    --------
    >>> found = outlines(np.array([[7, 7, 0], [7, 2, 2]]), (0, 1, 0, 0, 0, -1))
    >>> found.labels.tolist(), found.pixels.tolist()
    ([2, 7], [2, 3])
    """
    padded = np.pad(labels.astype(np.int32, copy=False), 1)
    patches, found, pixels = _patches(np.ascontiguousarray(padded))
    x, x_across, x_down, y, y_across, y_down = map(float, transform)
    # On a rotated grid, rounding would open slivers between a long edge and its neighbours' corners.
    corners, rings = _rings(patches, bool(x_down or y_across))
    rows, columns = (
        np.minimum(corners[:, axis] + float(origin[axis] - 1), end[axis]) for axis in (0, 1)
    )
    points = np.empty((len(corners), 2))
    points[:, 0] = x + columns * x_across + rows * x_down
    points[:, 1] = y + columns * y_across + rows * y_down
    words, starts = _as_wkb(points.view(np.uint32).ravel(), rings, found.size)
    order, content = np.argsort(found, kind="stable"), words.tobytes()
    spans = zip((4 * starts[order] + 3).tolist(), (4 * starts[order + 1]).tolist())
    return Outlines(found[order], pixels[order], [content[start:end] for start, end in spans])


@kernel
def _patches(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the patches from 1, and give the label and size of each. The border must be 0."""
    patches = np.zeros(labels.shape, np.int32)
    parent, own = np.empty(labels.size, np.int32), np.empty(labels.size, np.int32)
    parent[0] = runs = 0
    for row in range(1, labels.shape[0] - 1):
        for column in range(1, labels.shape[1] - 1):
            label = labels[row, column]
            if label <= 0:
                continue
            starts_run = labels[row, column - 1] != label
            if starts_run:
                runs += 1
                parent[runs], own[runs] = runs, label
            patches[row, column] = runs
            if labels[row - 1, column] == label and (
                starts_run or labels[row - 1, column - 1] != label
            ):
                first, second = runs, patches[row - 1, column]
                while parent[first] != first:
                    first = parent[first]
                while parent[second] != second:
                    parent[second] = parent[parent[second]]
                    second = parent[second]
                parent[first] = parent[second] = parent[runs] = min(first, second)
    count = 0
    for run in range(1, runs + 1):
        if parent[run] == run:
            own[count] = own[run]
            count += 1
            parent[run] = count
        else:
            parent[run] = parent[parent[run]]
    pixels = np.zeros(count + 1, np.int64)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            patches[row, column] = parent[patches[row, column]]
            pixels[patches[row, column]] += 1
    return patches, own[:count], pixels[1:]


@kernel
def _rings(patches: np.ndarray, every_corner: bool) -> tuple[np.ndarray, np.ndarray]:
    """The corners (row, column) of all rings, and each ring's (patch, first corner, end).

    A patch's outer ring comes before its holes. Where a patch touches itself at a corner, the ring
    turns away from it, so that no ring touches itself.
    """
    width, flat = patches.shape[1], patches.ravel()
    edges = 0
    for at in range(width, flat.size):
        edges += (flat[at] != flat[at - 1]) + (flat[at] != flat[at - width])
    corners, rings = np.empty((3 * edges, 2), np.int32), np.empty((edges // 2, 3), np.int64)
    traced = np.zeros(flat.size, np.bool_)
    # East, south, west and north, with the patch on the right.
    steps = (1, width, -1, -width)
    to_corner = (0, 1, width + 1, width)
    used = count = 0
    for start in range(width, flat.size):
        patch = flat[start]
        if patch == 0 or flat[start - width] == patch or traced[start]:
            continue
        first, at, heading, is_corner = used, start, 0, True
        while True:
            closed = heading == 0 and traced[at]
            if is_corner or every_corner or closed:
                corners[used, 0], corners[used, 1] = divmod(at + to_corner[heading], width)
                used += 1
            if closed:
                break
            if heading == 0:
                traced[at] = True
            ahead, left = at + steps[heading], steps[(heading + 3) & 3]
            is_corner = True
            if flat[ahead + left] == patch:
                at, heading = ahead + left, (heading + 3) & 3
            elif flat[ahead] == patch:
                # Neighbours share the corner where three patches meet.
                at, is_corner = ahead, flat[ahead + left] != flat[at + left]
            else:
                heading = (heading + 1) & 3
        rings[count, 0], rings[count, 1], rings[count, 2] = patch - 1, first, used
        count += 1
    return corners[:used], rings[:count]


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
