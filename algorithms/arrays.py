"""Counting and grouping whole numbers."""

from __future__ import annotations

import numpy as np

_FEW_VALUES = 24


def value_counts(values: np.ndarray, size: int) -> np.ndarray:
    """How often each of 0 to `size` - 1 occurs. -1, which is nodata, is not counted."""
    counts = np.zeros(size, np.int64)
    present = range(max(int(values.min()), 0), int(values.max()) + 1)
    if len(present) > _FEW_VALUES:
        return np.bincount(values.ravel().astype(np.intp) + 1, minlength=size + 1)[1:]
    # One comparison takes a thirtieth of bincount's time, which stalls on runs of one value.
    for value in present:
        counts[value] = np.count_nonzero(values == value)
    return counts


def grouped(keys: np.ndarray) -> list[np.ndarray]:
    """For each distinct key in ascending order, the indices at which it occurs."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if order.size else []


def by_cell(rows: np.ndarray, columns: np.ndarray, size: int) -> list[np.ndarray]:
    """The indices of the pixels in each square cell that holds some."""
    return grouped((rows.astype(np.int64) // size << 32) + columns // size)


def expand(start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Expand the ranges from start[i] up to stop[i]. Returns each number's i, and the numbers."""
    lengths = np.maximum(stop - start, 0)
    index = np.repeat(np.arange(lengths.size), lengths)
    return index, np.arange(index.size) + (start - np.cumsum(lengths) + lengths)[index]
