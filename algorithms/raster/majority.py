"""The majority filter."""

from __future__ import annotations

import numpy as np

from ..arrays import value_counts
from ..kernels import kernel


def majority(classes: np.ndarray, window: int, count: int) -> np.ndarray:
    """Return the most frequent of the first `count` classes in each window, without the margin.

    A tie keeps the pixel's class, or else goes to the first class. Nodata is kept, and has no vote.
    """
    out = np.empty([side - window + 1 for side in classes.shape], np.int16)
    present = np.flatnonzero(value_counts(classes, count + 1)[:count])
    _majority(np.ascontiguousarray(classes), window, present.astype(np.int16), out)
    return out


@kernel
def _majority(classes: np.ndarray, window: int, present: np.ndarray, out: np.ndarray) -> None:
    columns = np.zeros((present.size, classes.shape[1]), np.int32)
    votes, best = np.zeros(out.shape[1], np.int32), np.zeros(out.shape[1], np.int32)
    for row in range(1 - window, len(out)):
        best[:] = 0
        entering, line = classes[row + window - 1], out[max(row, 0)]
        centres = classes[max(row, 0) + window // 2, window // 2 :]
        for x in range(line.size):
            line[x] = centres[x]
        for position in range(present.size):
            counts, index = columns[position], present[position]
            for x in range(counts.size):
                counts[x] += entering[x] == index
            if row < 0:
                continue
            votes[:] = 0
            for shift in range(window):
                shifted = counts[shift:]
                for x in range(votes.size):
                    votes[x] += shifted[x]
            for x in range(votes.size):
                strength = 2 * votes[x] + (centres[x] == index)
                line[x] = index if strength > best[x] and centres[x] >= 0 else line[x]
                best[x] = max(best[x], strength)
            leaving = classes[row]
            for x in range(counts.size):
                counts[x] -= leaving[x] == index
