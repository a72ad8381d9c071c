"""The mean and the standard deviation around each pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..kernels import kernel
from ..stored import expect
from .reader import trimmed
from .step import Step
from .window_sums import require_windows, window_sums

if TYPE_CHECKING:
    from .builder import RecipeBuilder


@dataclass(frozen=True, eq=False)
class WindowStatistics(Step):
    """The mean and the population standard deviation of the valid pixels in each window."""

    kind = "window statistics"
    windows: tuple[int, ...]

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "input")
        require_windows(self.windows)

    @property
    def names(self) -> list[str]:
        kinds = ("window mean", "deviation")
        return [f"{self.inputs[0]} {kind} {w}x{w}" for w in self.windows for kind in kinds]

    @property
    def margin(self) -> int:
        return max(self.windows) // 2

    def compute(self, block: np.ndarray) -> np.ndarray:
        valid, centres = ~np.isnan(block[0]), trimmed(block[0], self.margin)
        values = np.where(valid, block[0], 0).astype(np.float64)
        terms = (valid.astype(np.float32), values, values * values)
        out = np.empty((len(self.windows), 2, centres.size), np.float32)
        for size, pair in zip(self.windows, out):
            sums = (window_sums(term, size, self.margin).ravel() for term in terms)
            _finish(centres.ravel(), *sums, pair)
        return out.reshape(-1, *centres.shape)


@kernel
def _finish(
    centres: np.ndarray, counts: np.ndarray, sums: np.ndarray, squares: np.ndarray, out: np.ndarray
) -> None:
    for i in range(centres.size):
        mean = np.nan if np.isnan(centres[i]) else sums[i] / counts[i]
        variance = squares[i] / counts[i] - mean * mean
        out[0, i] = mean
        out[1, i] = np.sqrt(0.0 if variance < 0 else variance)


def add_window_statistics(
    builder: RecipeBuilder, band: str, windows: Sequence[int] = (3, 7)
) -> list[str]:
    """Add the window mean and standard deviation of `band`, and return the new bands' names."""
    return builder.add(WindowStatistics((band,), tuple(windows)))
