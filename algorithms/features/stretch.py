"""A robust stretch to 0-255."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..stored import expect
from .quantise import robust_range
from .step import ImageSampler, Step


@dataclass(frozen=True, eq=False)
class Stretch(Step):
    """`low` becomes 0 and `high` 255; values beyond them are clipped."""

    kind = "stretch"
    low: float
    high: float

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "input")

    @classmethod
    def fit(cls, sampler: ImageSampler, band: str) -> Stretch:
        return cls((band,), *robust_range(sampler.sample(band)))

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} 0-255"]

    def compute(self, block: np.ndarray) -> np.ndarray:
        grey = block - np.float32(self.low)
        grey *= np.float32(255 / (self.high - self.low) if self.high > self.low else 0)
        return np.clip(grey, 0, 255, out=grey)
