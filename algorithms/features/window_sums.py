"""Sums over a sliding window, added in a fixed order so that tiling cannot change them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..kernels import kernel


def require_windows(windows: Sequence[int]) -> None:
    if not windows:
        raise CanopyError("Give at least one window size.")
    for window in windows:
        limits.require_range("The window size", window, 2, limits.WINDOW)


def window_sums(values: np.ndarray, size: int, margin: int) -> np.ndarray:
    """The sum of each window of `values`, which has `margin` around it. It keeps the type."""
    out = np.empty([side - 2 * margin for side in values.shape], values.dtype)
    _sum(np.ascontiguousarray(values), size, margin - size // 2, out)
    return out


@kernel
def _sum(values: np.ndarray, size: int, skip: int, out: np.ndarray) -> None:
    columns = np.empty(out.shape[1] + size - 1, values.dtype)
    for row in range(len(out)):
        columns[:] = 0
        for y in range(size):
            line = values[skip + row + y, skip:]
            for x in range(columns.size):
                columns[x] += line[x]
        total = out[row]
        total[:] = 0
        for shift in range(size):
            shifted = columns[shift:]
            for x in range(total.size):
                total[x] += shifted[x]
