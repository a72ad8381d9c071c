"""The fitted estimator of a model that finds single trees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Optional

import numpy as np

from ..estimators.perceptron import Perceptron
from ..stored import expect
from .fitted import FittedEstimator

# For each channel: its value, and eight measures at each of three scales.
FEATURES_PER_CHANNEL = 25


@dataclass(frozen=True, eq=False)
class CrownModel(FittedEstimator):
    """`diameter` is a typical crown's, in metres, or in pixels without a CRS.

    The `perceptron` reads the recipe's outputs, of which the first `channels` are bands or
    components and the rest come from a network. It predicts each cell's depth in its crown, the
    offset to the crown's centre, and the crown's size. A tree needs a score of `threshold`.

    Without a perceptron, the recipe's one output is a canopy height model, and `diameter` may be 0.
    """

    kind = "crowns"
    outputs = ()
    diameter: float
    min_height: float
    perceptron: Optional[Perceptron] = None
    channels: int = 1
    threshold: float = 0.0

    def __post_init__(self) -> None:
        expect(self.diameter >= 0 and self.min_height >= 0 and self.channels > 0, "crown size")
        if self.perceptron:
            expect(self.diameter and self.threshold > 0 and self.perceptron.shape[1] == 4, "crowns")

    def predict(self, values: np.ndarray) -> np.ndarray:
        """From (features, rows, columns) to the four outputs, which are NaN off the image."""
        if self.perceptron is None:
            raise ValueError("This model reads a height model, and predicts nothing.")
        out = self.perceptron.decision_function(values.reshape(len(values), -1))
        return np.where(np.isnan(values[0]), np.float32("nan"), out.reshape(4, *values.shape[1:]))

    def reads(self, outputs: int) -> bool:
        """Whether it fits a recipe with so many outputs."""
        if not self.perceptron:
            return outputs == 1
        # The texture of the first channel is one more channel.
        features = (self.channels + 1) * FEATURES_PER_CHANNEL + outputs - self.channels
        return outputs >= self.channels and self.perceptron.shape[0] == features
