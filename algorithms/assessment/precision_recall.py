"""Precision and recall at every threshold of a score."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class PrecisionRecall(NamedTuple):
    """The figures when the target is found above each of the `thresholds` that finds anything."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_target: np.ndarray, weights: np.ndarray) -> PrecisionRecall:
        """Pixels whose score is NaN are left out."""
        thresholds, weights = np.arange(1, 100) / 100, weights * ~np.isnan(scores)
        found, correct = (
            np.array([each[scores > threshold].sum() for threshold in thresholds])
            for each in (weights, weights * is_target)
        )
        kept = found > 0
        return cls(
            thresholds[kept], correct[kept] / found[kept], correct[kept] / weights[is_target].sum()
        )
