"""Bilinear interpolation from a coarse lattice to every pixel."""

from __future__ import annotations

import numpy as np

from ..kernels import kernel


def enlarge(cells: np.ndarray, size: float, first: tuple[float, float], out: np.ndarray) -> None:
    """Fill `out` (layers, rows, columns) from `cells`, whose centres are `size` pixels apart.

    `first` is the row and column of `out` at which the first cell's centre lies. The centres must
    surround every pixel of `out`.
    """
    (down, rows), (across, columns) = (
        np.modf((np.arange(count) - start) / size) for count, start in zip(out.shape[1:], first)
    )
    indices = rows.astype(np.int64), columns.astype(np.int64)
    if any(own[0] < 0 or own[-1] + 1 >= side for own, side in zip(indices, cells.shape[1:])):
        raise ValueError("The cells do not surround the pixels.")
    fractions = down.astype(np.float32), across.astype(np.float32)
    _interpolate(np.ascontiguousarray(cells), *indices, *fractions, out)


@kernel
def _interpolate(
    cells: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    out: np.ndarray,
) -> None:
    lines = np.empty((2, columns.size), np.float32)
    for layer in range(len(cells)):
        widened = rows[0] - 1
        for y in range(rows.size):
            # Each coarse row is widened once, and serves all the pixel rows beside it.
            while widened <= rows[y]:
                widened += 1
                line, source = lines[widened % 2], cells[layer, widened]
                for x in range(columns.size):
                    left = source[columns[x]]
                    line[x] = left + across[x] * (source[columns[x] + 1] - left)
            upper, lower, own = lines[rows[y] % 2], lines[(rows[y] + 1) % 2], out[layer, y]
            for x in range(columns.size):
                own[x] = upper[x] + down[y] * (lower[x] - upper[x])
