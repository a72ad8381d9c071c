"""Encodes aspect as its sine and cosine, so that 359° is close to 1°."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..stored import expect
from .step import Step


@dataclass(frozen=True, eq=False)
class AspectParts(Step):
    """The sine and cosine of degrees from north. Both are 0 on flat ground, whose aspect is -1."""

    kind = "aspect parts"

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "input")

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} sine", f"{self.inputs[0]} cosine"]

    def compute(self, block: np.ndarray) -> np.ndarray:
        angle = np.radians(block)
        return np.concatenate([np.sin(angle), np.cos(angle)]) * (block >= 0)
