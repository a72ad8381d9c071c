"""From class scores to classes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..kernels import kernel

NODATA = -1


class Prediction(NamedTuple):
    """`classes` are legend indices; one past the last is unclassified, and `NODATA` is nodata."""

    classes: np.ndarray
    confidence: np.ndarray
    scores: np.ndarray


def decide(scores: np.ndarray) -> Prediction:
    """The best class of each pixel; a tie goes to the first."""
    classes = np.empty(scores.shape[1:], np.int16)
    confidence = np.empty(scores.shape[1:], np.float32)
    flat = np.ascontiguousarray(scores).reshape(len(scores), classes.size)
    _pick_best(flat, classes.ravel(), confidence.ravel())
    return Prediction(classes, confidence, scores)


@kernel
def _pick_best(scores: np.ndarray, classes: np.ndarray, best: np.ndarray) -> None:
    for i in range(best.size):
        missing = np.isnan(scores[0, i])
        best[i] = np.nan if missing else 0
        classes[i] = NODATA if missing else len(scores)
    for index in range(len(scores)):
        for i in range(best.size):
            better = scores[index, i] > best[i]
            classes[i] = index if better else classes[i]
            best[i] = scores[index, i] if better else best[i]
