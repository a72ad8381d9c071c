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
    """Masks pixels by their quality code.

    `lookup` holds, for each code, 1 to keep the pixel, 0 to mask it and `buffer` pixels around
    it, or -1 for nodata.
    """

    kind = "code mask"
    lookup: np.ndarray
    buffer: int

    def __post_init__(self) -> None:
        expect_array(self.lookup, np.int8, (65536,), "codes")
        expect(len(self.inputs) == 1 and 0 <= self.buffer <= limits.RADIUS, "buffer")

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} mask"]

    @property
    def margin(self) -> int:
        return self.buffer

    def compute(self, block: np.ndarray) -> np.ndarray:
        missing = np.isnan(block[0])
        lookup = self.lookup.take(np.where(missing, 0, block[0]).astype(np.intp), mode="clip")
        lookup[missing] = -1
        kept = erode((lookup != 0).astype(np.uint16), self.buffer, self.buffer).astype(np.float32)
        kept[trimmed(lookup, self.buffer) < 0] = np.nan
        return kept[None]
