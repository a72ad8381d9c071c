"""Erosion by a disk, which is decomposed into horizontal chords."""

from __future__ import annotations

import math

import numpy as np

from ..kernels import kernel


def erode(
    values: np.ndarray, radius: int, margin: int = 0, out: np.ndarray | None = None
) -> np.ndarray:
    """Return the minimum of `values` over x² + y² ≤ radius², without `margin` on each side.

    Pixels past the array's edge are ignored. The values must not be NaN.
    """
    top = values.dtype.type(np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).max)
    if out is None:
        out = np.empty([side - 2 * margin for side in values.shape], values.dtype)
    out.fill(top)
    reaches = np.array([math.isqrt(radius**2 - y**2) for y in range(radius + 1)])
    _erode(np.ascontiguousarray(values), reaches, margin, top, out)
    return out


@kernel
def _minimum(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = min(first[x], second[x])


@kernel
def _minimum_in_place(out: np.ndarray, other: np.ndarray) -> None:
    for x in range(out.size):
        out[x] = min(out[x], other[x])


@kernel
def _erode(
    values: np.ndarray, reaches: np.ndarray, margin: int, top: float, out: np.ndarray
) -> None:
    """Each source row is widened chord by chord, and lowers the rows that the chord reaches."""
    radius, span = reaches.size - 1, values.shape[1] + 2 * (reaches.size - 1)
    chord, spare = np.empty(span, values.dtype), np.empty(span, values.dtype)
    for row in range(max(margin - radius, 0), min(len(values) - margin + radius, len(values))):
        chord[:] = top
        _minimum_in_place(chord[radius : radius + values.shape[1]], values[row])
        length = 1  # chord[x] is the minimum of this many values from x on
        for y in range(radius, -1, -1):
            while length < 2 * reaches[y] + 1:
                step = min(length, 2 * reaches[y] + 1 - length)
                length += step
                _minimum(chord, chord[step:], spare[: span - length + 1])
                chord, spare = spare, chord
            for target in (row - margin - y, row - margin + y):
                if 0 <= target < len(out):
                    _minimum_in_place(out[target], chord[radius + margin - reaches[y] :])
