"""Texture over an image pyramid (Burt and Adelson, 1983), which reaches far at little cost."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..kernels import kernel
from ..raster.window import Window
from ..stored import expect
from .enlargement import enlarge
from .reader import trimmed
from .step import Step

if TYPE_CHECKING:
    from .builder import RecipeBuilder

MAX_SCALES = 7
# These are added before the logarithm, so that the noise of a flat surface does not count.
_MIN_VARIANCE, _MIN_ENERGY = np.float32(1e-3), np.float32(1e-4)


@dataclass(frozen=True, eq=False)
class MultiScale(Step):
    """The local mean, variance and energies of one standardised band, at 2, 4, 8... pixels.

    Level l of the pyramid has cells of 2**l pixels, counted from the image's corner. An energy is
    the mean squared detail of one finer level. Without `textured`, there are only the means.
    """

    kind = "multi-scale"
    centre: float
    spread: float
    scales: int
    textured: bool = True

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1 and self.spread > 0, "input")
        limits.require_range("The number of scales", self.scales, 1, MAX_SCALES)

    @classmethod
    def fit(
        cls, builder: RecipeBuilder, band: str, scales: int, textured: bool = True
    ) -> MultiScale:
        values = builder.pixels([band], 1 << 16, 1 << 18)[0].astype(np.float64)
        return cls((band,), float(values.mean()), float(values.std()) or 1.0, scales, textured)

    def names_at(self, level: int) -> list[str]:
        measures = ["mean"]
        if self.textured:
            measures += ["variance", *(f"energy of {2**finer} px" for finer in range(level))]
        return [f"{self.inputs[0]} {measure} over {2**level} px" for measure in measures]

    @property
    def names(self) -> list[str]:
        return [name for level in range(1, self.scales + 1) for name in self.names_at(level)]

    @property
    def margin(self) -> int:
        return 3 * 2**self.scales

    def compute_at(self, block: np.ndarray, window: Window) -> np.ndarray:
        given, size = window.grown(self.margin), 2**self.scales
        top, left = given.top // size * size, given.left // size * size
        whole = Window(top, left, -(-given.bottom // size) * size, -(-given.right // size) * size)
        # The weights of the valid pixels, then the weighted sums of each measure.
        sums = np.zeros((2 + self.textured, *whole.shape), np.float32)
        weights, values = sums[(slice(2), *given.within(whole))]
        valid = ~np.isnan(block[0])
        weights[:] = valid
        np.subtract(block[0], np.float32(self.centre), out=values, where=valid)
        values /= np.float32(self.spread)
        np.square(sums[1], out=sums[2:])

        out, done = np.empty((len(self.names), *window.shape), np.float32), 0
        for level in range(1, self.scales + 1):
            detail = [_halved(_detail(sums[0], sums[1])[None])] if self.textured else []
            sums, size = np.concatenate([_halved(sums), *detail]), 2**level
            row, column = (window.top - top) // size - 1, (window.left - left) // size - 1
            near = sums[:, row:, column:][
                :, : window.height // size + 4, : window.width // size + 4
            ]
            cells = near[1:] / np.maximum(near[0], np.float32(1e-20))
            cells[1:2] = np.log(np.maximum(cells[1:2] - cells[0] ** 2, 0) + _MIN_VARIANCE)
            cells[2:] = np.log(cells[2:] + _MIN_ENERGY)
            middle = (size - 1) / 2
            first = (
                top + row * size + middle - window.top,
                left + column * size + middle - window.left,
            )
            enlarge(cells, size, first, out[done : done + len(cells)])
            done += len(cells)
        valid = trimmed(valid, self.margin)
        if not valid.all():
            np.copyto(out, np.nan, where=~valid)
        return out


@kernel
def _halved(layers: np.ndarray) -> np.ndarray:
    """Filter with [1 3 3 1] / 8 both ways, with 0 outside, and keep every second value."""
    count, height, width = layers.shape
    out = np.empty((count, height // 2, width // 2), np.float32)
    line, outside, three = (
        np.zeros(width + 2, np.float32),
        np.zeros(width, np.float32),
        np.float32(3),
    )
    for layer in range(count):
        for y in range(height // 2):
            above = layers[layer, 2 * y - 1] if y else outside
            below = layers[layer, 2 * y + 2] if 2 * y + 2 < height else outside
            upper, lower, own = layers[layer, 2 * y], layers[layer, 2 * y + 1], out[layer, y]
            for x in range(width):
                line[x + 1] = above[x] + below[x] + three * (upper[x] + lower[x])
            for x in range(width // 2):
                inner = line[2 * x + 1] + line[2 * x + 2]
                own[x] = (line[2 * x] + line[2 * x + 3] + three * inner) * np.float32(1 / 64)
    return out


@kernel
def _detail(weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The weighted squared difference between each cell and its [1 2 1] / 4 blur."""
    height, width = sums.shape
    out, two, tiny = np.zeros(sums.shape, np.float32), np.float32(2), np.float32(1e-20)
    line_weights, line_sums = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(1, height - 1):
        for x in range(width):
            line_weights[x] = weights[y - 1, x] + weights[y + 1, x] + two * weights[y, x]
            line_sums[x] = sums[y - 1, x] + sums[y + 1, x] + two * sums[y, x]
        own, own_sums, own_weights = out[y, 1:], sums[y, 1:], weights[y, 1:]
        for x in range(width - 2):
            total = line_weights[x] + line_weights[x + 2] + two * line_weights[x + 1] + tiny
            blurred = (line_sums[x] + line_sums[x + 2] + two * line_sums[x + 1]) / total
            gap = own_sums[x] - own_weights[x] * blurred
            own[x] = gap * gap / (own_weights[x] + tiny)
    return out


def add_multiscale(builder: RecipeBuilder, band: str, scales: int = 5) -> list[str]:
    """Add the multi-scale texture of `band`, and return the new bands' names."""
    return builder.add(MultiScale.fit(builder, band, scales))
