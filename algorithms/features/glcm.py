"""Grey-level co-occurrence texture (Haralick, Shanmugam and Dinstein, 1973)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..context import current_context
from ..errors import CanopyError
from ..options import DIRECTIONS, MEASURES, choose
from ..stored import expect, expect_array
from .glcm_kernel import measure_windows
from .quantise import fit_cuts, quantise
from .step import Step
from .window_sums import require_windows

if TYPE_CHECKING:
    from .builder import RecipeBuilder


@dataclass(frozen=True, eq=False)
class Glcm(Step):
    """The measures of one band, at each window size."""

    kind = "glcm"
    cuts: np.ndarray
    windows: tuple[int, ...]
    measures: tuple[str, ...]
    distance: int
    directions: tuple[str, ...]

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "GLCM input")
        expect_array(self.cuts, np.float32, (None,), "grey levels")
        _check(self.windows, self.cuts.size + 1, self.measures, self.distance, self.directions)

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} {m} {w}x{w}" for w in self.windows for m in self.measures]

    @property
    def margin(self) -> int:
        return max(self.windows) // 2

    def compute(self, block: np.ndarray) -> np.ndarray:
        grey = quantise(block[0], self.cuts)
        shape = [side - 2 * self.margin for side in grey.shape]
        result = np.empty((len(self.windows), len(self.measures), *shape), np.float32)
        steps = _steps(self.directions, self.distance)
        for window, out in zip(self.windows, result):
            current_context().check()
            measure_windows(grey, self.cuts.size + 1, (window, window), steps, self.measures, out)
        return result.reshape(-1, *shape)


def add_glcm(
    builder: RecipeBuilder,
    band: str,
    windows: Sequence[int] = (7,),
    levels: int = 32,
    measures: Sequence[str] = MEASURES,
    quantiser: str = "robust",
    distance: int = 1,
    directions: Sequence[str] = tuple(DIRECTIONS),
) -> list[str]:
    _check(windows, levels, measures, distance, directions)
    cuts = fit_cuts(builder, band, levels, quantiser)
    return builder.add(Glcm((band,), cuts, (*windows,), (*measures,), distance, (*directions,)))


def glcm(
    grey: np.ndarray,
    levels: int,
    window: int | tuple[int, int],
    measures: Sequence[str] = MEASURES,
    distance: int = 1,
    directions: Sequence[str] = tuple(DIRECTIONS),
) -> np.ndarray:
    """Texture (measures, rows, columns) of an array of grey levels; negative ones are nodata.

    `window` is a size, or (rows, columns).

    >>> stripes = np.tile([0, 3], (5, 3))
    >>> float(glcm(stripes, 4, 3, ["contrast"], directions=["horizontal"])[0, 2, 2])
    9.0
    """
    shape = window if isinstance(window, tuple) else (window, window)
    _check(shape, levels, measures, distance, directions)
    limits.require_range("The highest grey level", max(int(grey.max()), 0), 0, levels - 1)
    padded = np.pad(np.maximum(grey.astype(np.int64), -1), max(shape) // 2, constant_values=-1)
    out = np.empty((len(measures), *grey.shape), np.float32)
    steps = _steps(directions, distance)
    measure_windows(padded.astype(np.int16, "C"), levels, shape, steps, measures, out)
    return out


def _steps(directions: Sequence[str], distance: int) -> np.ndarray:
    return np.array([DIRECTIONS[name] for name in directions], np.int64) * distance


def _check(
    windows: Sequence[int],
    levels: int,
    measures: Sequence[str],
    distance: int,
    directions: Sequence[str],
) -> None:
    if not (measures and directions):
        raise CanopyError("The GLCM needs at least one measure and one direction.")
    require_windows(windows)
    limits.require_range("The number of grey levels", levels, 2, limits.LEVELS)
    limits.require_range(
        "The distance, which must fit in the window,", distance, 1, min(windows) - 1
    )
    for names, known, what in (
        (measures, MEASURES, "Measure"),
        (directions, DIRECTIONS, "Direction"),
    ):
        for name in names:
            expect(choose(name, known, what) == name, f"spelling of '{name}'")
