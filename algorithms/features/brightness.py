"""Separates a spectrum into its brightness and its shape."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .step import Step


@dataclass(frozen=True, eq=False)
class BrightnessNormalisation(Step):
    """The root mean square of the bands, and each band divided by it (Feilhauer and others, 2010).

    The sunlit and the shaded side of a crown then have nearly the same normalised spectrum.
    """

    kind = "brightness normalisation"

    @property
    def names(self) -> list[str]:
        return ["spectral brightness", *(f"normalised {name}" for name in self.inputs)]

    def compute(self, block: np.ndarray) -> np.ndarray:
        squares = np.zeros(block.shape[1:])
        for band in block:  # np.sum adds in an order that depends on the array's shape
            squares += np.square(band, dtype=np.float64)
        out = np.empty((len(block) + 1, *squares.shape), np.float32)
        out[0] = np.sqrt(squares / len(block))
        np.divide(block, np.where(out[0] == 0, np.float32(1), out[0]), out=out[1:])
        return out
