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
    """The GLCM measures of one band at each window size. `cuts` separates the grey levels."""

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
    """Add the GLCM measures of `band` for each window size, and return the new bands' names."""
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
    """Compute grey-level co-occurrence (GLCM) texture in a window around each pixel.

    Parameters
    ----------
    grey
        Integer grey levels (rows, columns), from 0 to `levels` - 1. Negative values are nodata.
    levels
        The number of grey levels, from 2 to 256.
    window
        The window's size in pixels, or its (rows, columns).
    measures
        Names from `options.MEASURES`, such as 'contrast' or 'entropy'.
    distance
        The distance between the two pixels of a pair, in pixels along each axis.
    directions
        Names from `options.DIRECTIONS`. Each measure is averaged over them.

    Returns
    -------
    numpy.ndarray
        float32 (measures, rows, columns), with NaN for nodata.

    Examples
    --------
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
    largest = min(windows) - 1
    limits.require_range("The distance, which must fit in the window,", distance, 1, largest)
    for name in measures:
        expect(choose(name, MEASURES, "Measure") == name, f"spelling of '{name}'")
    for name in directions:
        expect(choose(name, DIRECTIONS, "Direction") == name, f"spelling of '{name}'")
