"""The fields that a regression reads, and how their values become a learner's features."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..stored import Stored, expect, expect_array

UNSEEN = -1
# Shares of a field's training range. Past the first a row is flagged. Values are held at the
# second, so that one wild entry cannot carry a linear learner away.
_TOLERANCE, _REACH = 0.05, 0.5


@dataclass(frozen=True)
class Field(Stored):
    """A number or, with `levels`, a category, whose values are places in `levels`."""

    kind = "field"
    name: str
    levels: tuple[str, ...] = ()
    ordered: bool = False

    @property
    def one_hot(self) -> bool:
        return bool(self.levels) and not self.ordered


@dataclass(frozen=True, eq=False)
class FieldScaling(Stored):
    """What training saw of each field. Values are float64 (fields, rows), with NaN for gaps."""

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
        gaps = np.asarray(np.isnan(values).any(axis=1))
        return cls(tuple(fields), lowest, highest, median, mean, deviation, gaps)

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
            held = np.clip(
                np.where(unknown, self.median[index], column), *self._range(index, _REACH)
            )
            parts.append(((held - self.mean[index]) / self.deviation[index])[None])
        return np.concatenate(parts, dtype=np.float32)

    def outside(self, values: np.ndarray) -> np.ndarray:
        """(fields, rows): a value, a category or a gap of a kind that training never saw.

        A row that is mostly gaps counts too, however common those were.
        """
        gaps = np.isnan(values)
        found = gaps & (~self.had_gaps[:, None] | (gaps.mean(axis=0) > 0.5))
        for index, column in enumerate(values):
            low, high = self._range(index, 0 if self.fields[index].levels else _TOLERANCE)
            found[index] |= (column < low) | (column > high)
        return found

    def _range(self, index: int, widened: float) -> tuple[float, float]:
        room = widened * (self.highest[index] - self.lowest[index])
        return self.lowest[index] - room, self.highest[index] + room
