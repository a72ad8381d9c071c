"""A mask from a band of quality codes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import limits
from ..stored import expect, expect_array
from .erosion import erode
from .reader import trimmed
from .step import Step


@dataclass(frozen=True, eq=False)
class CodeMask(Step, saved=False):
    """`verdicts` has, for each code: 1 keep, 0 cut (and `buffer` pixels around), -1 nodata."""

    kind = "code mask"
    verdicts: np.ndarray
    buffer: int

    def __post_init__(self) -> None:
        expect_array(self.verdicts, np.int8, (65536,), "codes")
        expect(len(self.inputs) == 1 and 0 <= self.buffer <= limits.RADIUS, "buffer")

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} mask"]

    @property
    def margin(self) -> int:
        return self.buffer

    def compute(self, block: np.ndarray) -> np.ndarray:
        gaps = np.isnan(block[0])
        verdicts = self.verdicts.take(np.where(gaps, 0, block[0]).astype(np.intp), mode="clip")
        verdicts[gaps] = -1
        kept = erode((verdicts != 0).astype(np.uint16), self.buffer, self.buffer).astype(np.float32)
        kept[trimmed(verdicts, self.buffer) < 0] = np.nan
        return kept[None]
