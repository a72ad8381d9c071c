"""Turns class scores into probabilities."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..stored import expect, expect_array
from .estimator import Refinement

FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class Calibration(Refinement):
    """A class's probability is proportional to (score + 0.01) ** `power` times its prior."""

    kind = "calibration"
    power: float
    priors: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.priors, np.float32, (None,), "priors")
        expect(0 < self.power <= 10 and ((self.priors > 0) & (self.priors <= 2)).all(), "priors")

    @property
    def margin(self) -> int:
        return 0

    def fits(self, classes: int) -> bool:
        return self.priors.size == classes

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        return self.calibrated(scores)

    def calibrated(self, scores: np.ndarray) -> np.ndarray:
        scores = (scores + np.float32(FLOOR)) ** np.float32(self.power)
        for class_scores, prior in zip(scores, self.priors):
            class_scores *= prior
        return scores / sum(scores)
