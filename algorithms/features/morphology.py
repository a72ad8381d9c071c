"""Morphological profiles: openings and closings by reconstruction (Pesaresi and Benediktsson, 2001)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..stored import expect
from .quantise import robust_range
from .reconstruction import RADII_AT_ONCE, Reconstruction
from .step import ImageSampler, Step

if TYPE_CHECKING:
    from .builder import RecipeBuilder

RADII = (2, 4, 8)


@dataclass(frozen=True, eq=False)
class Profile(Step):
    """The openings and closings by reconstruction of one band, for each of `radii`.

    Reconstruction has no finite margin, so in a model it runs on squares of `cell` pixels, with
    `reach` pixels around them. With `differences`, each band holds what its radius removed beyond
    the one before. A `resolution` above 0 first rounds the band to multiples of it.
    """

    kind = "profile"
    radii: tuple[int, ...]
    differences: bool
    cell: int
    reach: int
    resolution: float = 0.0

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "input")
        if not self.radii:
            raise CanopyError("Give at least one radius.")
        for radius in self.radii:
            limits.require_range("The radius", radius, 1, limits.RADIUS)
        expect(16 <= self.cell <= 1024 and 0 <= self.reach <= 2 * limits.RADIUS, "cell")

    @classmethod
    def of(cls, band: str, radii: Sequence[int] = RADII, differences: bool = False) -> Profile:
        largest = max(radii, default=0)
        cell, reach = (256, 64) if largest <= 32 else (512, 2 * largest)
        return cls((band,), tuple(sorted(radii)), differences, cell, reach)

    @classmethod
    def coarse(cls, sampler: ImageSampler, band: str) -> Profile:
        """The default radii, on about 128 levels across the band's usual range."""
        low, high = robust_range(sampler.sample(band))
        return replace(cls.of(band), resolution=(high - low) / 128)

    @property
    def names(self) -> list[str]:
        kinds, suffix = ("opening", "closing"), " difference" if self.differences else ""
        return [f"{self.inputs[0]} {kind}{suffix} r{r}" for kind in kinds for r in self.radii]

    @property
    def margin(self) -> int:
        return self.reach

    @property
    def anchor(self) -> int:
        return self.cell

    @property
    def batches(self) -> dict[int, tuple[int, ...]]:
        """The radii that are reconstructed together, by the index of the first band that they give.

        A difference needs the radius before it too. The radius 0 gives the band itself.
        """
        radii = (0, *self.radii) if self.differences else self.radii
        step = RADII_AT_ONCE - 1 if self.differences else RADII_AT_ONCE
        return {
            first: radii[first : first + RADII_AT_ONCE] for first in range(0, len(self.radii), step)
        }

    def compute(self, block: np.ndarray) -> np.ndarray:
        unit = np.float32(self.resolution or 1)
        values = np.rint(block[0] / unit) if self.resolution else block[0]
        inner = [slice(self.reach, side - self.reach) for side in values.shape]
        parts = [self.finish(Reconstruction(values, own), *inner) for own in self.batches.values()]
        out = np.concatenate(parts, axis=1)
        out *= unit
        return out.reshape(-1, *out.shape[2:])

    def finish(self, reconstruction: Reconstruction, rows: slice, columns: slice) -> np.ndarray:
        """Finish one batch: its openings and closings (2, radii, rows, columns) in a part."""
        reconstruction.spread()
        out = reconstruction.bands(rows, columns)
        return np.abs(np.diff(out, axis=1)) if self.differences else out


def add_profile(builder: RecipeBuilder, band: str, radii: Sequence[int] = RADII) -> list[str]:
    """Add the morphological profile of `band`, and return the new bands' names."""
    return builder.add(Profile.of(band, radii))
