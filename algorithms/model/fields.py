"""The fields that a regression reads, and how their values become a regressor's features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..stored import Stored, expect, expect_array

UNSEEN = -1
# Proportions of a field's training range. A value further outside the range than the first is
# flagged. Values are clipped at the second, so that one outlier cannot dominate a linear model.
_TOLERANCE, _CLIP_MARGIN = 0.05, 0.5


@dataclass(frozen=True)
class Field(Stored):
    """A continuous field or, with `levels`, a categorical one, whose values index `levels`."""

    kind = "field"
    name: str
    levels: tuple[str, ...] = ()
    ordered: bool = False

    @property
    def one_hot(self) -> bool:
        return bool(self.levels) and not self.ordered


@dataclass(frozen=True, eq=False)
class FieldScaling(Stored):
    """The training statistics of each field. `had_gaps` marks the fields that had missing values.

    Its methods take float64 values (fields, rows), with NaN for a missing value.
    """

    kind = "field scaling"
    fields: tuple[Field, ...]
    lowest: np.ndarray
    highest: np.ndarray
    median: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    had_gaps: np.ndarray

    def __post_init__(self) -> None:
        for part in (self.lowest, self.highest, self.median, self.mean, self.deviation):
            expect_array(part, np.float64, (len(self.fields),), "scaling")
            expect(np.isfinite(part).all(), "scaling")
        expect_array(self.had_gaps, np.bool_, (len(self.fields),), "scaling")
        expect(self.fields and (self.deviation > 0).all(), "scaling")

    @classmethod
    def fit(cls, fields: Sequence[Field], values: np.ndarray) -> FieldScaling:
        def summary(column: np.ndarray) -> list[float]:
            known = column[~np.isnan(column)]
            known = known if known.size else np.zeros(1)
            deviation = known.std() if np.ptp(known) else 1.0
            return [known.min(), known.max(), np.median(known), known.mean(), deviation]

        lowest, highest, median, mean, deviation = np.array([*map(summary, values)]).T.copy()
        missing = np.asarray(np.isnan(values).any(axis=1))
        return cls(tuple(fields), lowest, highest, median, mean, deviation, missing)

    @property
    def categories(self) -> np.ndarray:
        """For each feature, the field that it is a one-hot level of, or -1."""
        owners = ([i] * len(f.levels) if f.one_hot else [-1] for i, f in enumerate(self.fields))
        return np.array([owner for part in owners for owner in part], np.int32)

    def features(self, values: np.ndarray) -> np.ndarray:
        """float32 (features, rows): standardised numbers, and a 0 or 1 for each unordered level."""
        parts = []
        for index, (field, column) in enumerate(zip(self.fields, values)):
            if field.one_hot:
                parts.append(column == np.arange(len(field.levels))[:, None])
                continue
            unknown = np.isnan(column) | ((column == UNSEEN) & field.ordered)
            filled = np.where(unknown, self.median[index], column)
            clipped = np.clip(filled, *self._range(index, _CLIP_MARGIN))
            parts.append(((clipped - self.mean[index]) / self.deviation[index])[None])
        return np.concatenate(parts, dtype=np.float32)

    def outside(self, values: np.ndarray) -> np.ndarray:
        """A mask (fields, rows) of the values outside the training range, and of new categories.

        A missing value is marked if its field had none in training, or if most of its row is
        missing.
        """
        missing = np.isnan(values)
        flagged = missing & (~self.had_gaps[:, None] | (missing.mean(axis=0) > 0.5))
        for index, column in enumerate(values):
            low, high = self._range(index, 0 if self.fields[index].levels else _TOLERANCE)
            flagged[index] |= (column < low) | (column > high)
        return flagged

    def _range(self, index: int, widened: float) -> tuple[float, float]:
        margin = widened * (self.highest[index] - self.lowest[index])
        return self.lowest[index] - margin, self.highest[index] + margin
