"""Morphological profiles: openings and closings by reconstruction (Pesaresi and Benediktsson, 2001)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..context import current_context
from ..errors import CanopyError
from ..stored import expect
from .erosion import erode
from .max_tree import MaxTree
from .quantise import robust_range
from .reader import trimmed
from .step import ImageSampler, Step

if TYPE_CHECKING:
    from .builder import RecipeBuilder

RADII = (2, 4, 8)
# A closing is the opening of the negated band, negated.
SIGNS = {"opening": np.float32(1), "closing": np.float32(-1)}


class Openings:
    """The openings of one block. Erosion sees `margin` pixels around it; reconstruction does not."""

    def __init__(self, values: np.ndarray, margin: int = 0) -> None:
        valid = ~np.isnan(values)
        self._ranks, self._values = _ranked(values, valid)
        self._margin = margin
        self.tree = MaxTree.of(trimmed(self._ranks, margin), trimmed(valid, margin), self._values)

    def markers(self, radius: int) -> np.ndarray:
        """The erosion's highest value in each node of `tree`."""
        current_context().check()
        return self.tree.highest(erode(self._ranks, radius, self._margin), self._values)


@dataclass(frozen=True, eq=False)
class Profile(Step):
    """The openings and closings by reconstruction of one band, for each of `radii`.

    Reconstruction has no finite margin, so in a model it runs on squares of `cell` pixels, with
    `reach` pixels around them. With `differences`, each band holds what its radius removed beyond
    the one before. A `resolution` above 0 first rounds the band to multiples of it, which saves
    sorting.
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
        suffix = " difference" if self.differences else ""
        return [f"{self.inputs[0]} {kind}{suffix} r{r}" for kind in SIGNS for r in self.radii]

    @property
    def margin(self) -> int:
        return self.reach

    @property
    def anchor(self) -> int:
        return self.cell

    def compute(self, block: np.ndarray) -> np.ndarray:
        unit = np.float32(self.resolution or 1)
        values, sides = np.rint(block[0] / unit) if self.resolution else block[0], []
        for sign in SIGNS.values():
            openings = Openings(sign * values)
            markers = [openings.markers(radius) for radius in self.radii]
            nodes = trimmed(openings.tree.node, self.reach)
            sides.append(self.side(openings.tree, markers, nodes, sign))
        return np.concatenate(sides) * unit

    def side(
        self, tree: MaxTree, markers: Sequence[np.ndarray], nodes: np.ndarray, sign: np.float32
    ) -> np.ndarray:
        """The openings (or closings, for the sign -1) at the pixels whose nodes are `nodes`."""
        out = np.empty((len(markers), *nodes.shape), np.float32)
        before, indices = tree.level, nodes.astype(np.intp)
        for marker, band in zip(markers, out):
            opened = tree.reconstruct(marker)
            by_node = before - opened if self.differences else sign * opened
            by_node.take(indices, out=band, mode="clip")
            before = opened
        return out


def _ranked(values: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unsigned ranks, and the value of each. Nodata ranks highest, so erosion ignores it."""
    if not valid.any():
        return np.zeros(values.shape, np.uint16), np.zeros(1, np.float32)
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    if high - low < 65536 and np.array_equal(np.rint(values) == values, valid):
        ranks = np.where(valid, values - np.float32(low), 65535).astype(np.uint16)
        return ranks, (low + np.arange(high - low + 1)).astype(np.float32)
    distinct, inverse = np.unique(values[valid], return_inverse=True)
    dtype = np.uint16 if distinct.size <= 65536 else np.uint32
    ranks = np.full(values.shape, np.iinfo(dtype).max, dtype)
    ranks[valid] = inverse
    return ranks, distinct


def add_profile(builder: RecipeBuilder, band: str, radii: Sequence[int] = RADII) -> list[str]:
    """Add the morphological profile of `band`, and return the new bands' names."""
    return builder.add(Profile.of(band, radii))
