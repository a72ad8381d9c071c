"""Fractal dimension by the double blanket (Peleg, Naor, Hartley and Avnir, 1984)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..kernels import kernel
from ..stored import expect
from .reader import trimmed
from .step import Step
from .stretch import Stretch
from .window_sums import require_windows, window_sums

if TYPE_CHECKING:
    from .builder import RecipeBuilder


@dataclass(frozen=True, eq=False)
class Fractal(Step):
    """D = 2 − the slope of log A(ε) on log ε, for ε up to `scales`, on the stretched band."""

    kind = "fractal"
    stretch: Stretch
    windows: tuple[int, ...]
    scales: int

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "input")
        require_windows(self.windows)
        limits.require_range("The number of scales", self.scales, 2, limits.SCALES)

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} fractal {w}x{w}" for w in self.windows]

    @property
    def margin(self) -> int:
        return max(self.windows) // 2 + self.scales

    def compute(self, block: np.ndarray) -> np.ndarray:
        grey = self.stretch.compute(block)[0]
        blankets, grown = np.empty((2, 2, *grey.shape), np.float32)
        blankets[0], blankets[1] = grey, -grey  # the lower blanket is the upper one of −grey
        logs = np.log(np.arange(1, self.scales + 1))
        weights = ((logs - logs.mean()) / (logs.size * logs.var())).astype(np.float32)
        out = np.full((len(self.windows), *trimmed(grey, self.margin).shape), 2, np.float32)
        thickness = np.zeros_like(grey)
        first_areas: list[np.ndarray] = []
        for scale, weight in enumerate(weights, 1):
            _thicken(blankets, scale, grown, thickness)
            blankets, grown = grown, blankets
            areas = [window_sums(thickness, size, self.margin) for size in self.windows]
            first_areas = first_areas or areas
            # Taken against the first scale, so that a flat surface gives exactly 2.
            for dimension, area, first in zip(out, areas, first_areas) if scale > 1 else ():
                with np.errstate(invalid="ignore", divide="ignore"):
                    np.log(np.divide(area, first, out=area), out=area)
                dimension -= np.multiply(area, weight, out=area)
        np.copyto(out, np.nan, where=np.isnan(trimmed(grey, self.margin)))
        return out


def add_fractal(
    builder: RecipeBuilder,
    band: str,
    windows: Sequence[int] = (7,),
    scales: int = 3,
    stretch: bool = False,
) -> list[str]:
    """Add the fractal dimension of `band` for each window size, and return the new bands' names."""
    names = builder.add(Fractal((band,), Stretch.fit(builder, band), tuple(windows), scales))
    return [builder.add(Stretch.fit(builder, name))[0] for name in names] if stretch else names


@kernel
def _thicken(blankets: np.ndarray, scale: int, grown: np.ndarray, thickness: np.ndarray) -> None:
    """One more layer on both blankets. Each scale leaves one more pixel of the margin behind."""
    width, span = blankets.shape[2] - 2 * scale, np.float32(2 * scale)
    for row in range(scale, blankets.shape[1] - scale):
        for side in range(2):
            above, below = blankets[side, row - 1, scale:], blankets[side, row + 1, scale:]
            line, out = blankets[side, row, scale - 1 :], grown[side, row, scale:]
            for x in range(width):
                # A comparison with NaN fails, so nodata neither spreads nor gets covered.
                top = line[x + 1] + np.float32(1)
                top = line[x] if line[x] > top else top
                top = line[x + 2] if line[x + 2] > top else top
                top = above[x] if above[x] > top else top
                out[x] = below[x] if below[x] > top else top
        upper, lower, out = grown[0, row, scale:], grown[1, row, scale:], thickness[row, scale:]
        for x in range(width):
            between = (upper[x] + lower[x]) / span
            out[x] = between if between > 0 else np.float32(0)
