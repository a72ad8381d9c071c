"""The base class of feature steps, and the protocol through which they sample the image."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Callable, Protocol, TypeVar

import numpy as np

from ..raster.bands import Band
from ..raster.window import Window
from ..stored import Stored

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Step(Stored):
    """Turns named bands into new ones. Its fields hold all that was fitted."""

    inputs: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        """The names of the bands that it computes."""
        raise NotImplementedError

    @property
    def margin(self) -> int:
        """How many pixels around a block it reads."""
        return 0

    @property
    def anchor(self) -> int:
        """The size of the fixed cells that it runs on, if it reaches beyond any margin. Else 0."""
        return 0

    def bands(self) -> list[Band]:
        """The descriptions of its bands, for an output file."""
        return [Band(number, name) for number, name in enumerate(self.names, 1)]

    def adapted(self, bands: Mapping[str, Band]) -> Step:
        """This step for another image, whose `bands` are given under the recipe's names."""
        return self

    def compute(self, block: np.ndarray) -> np.ndarray:
        """From float32 (inputs, rows + 2·margin, columns + 2·margin) to (names, rows, columns).

        NaN is nodata. A pixel that is nodata in the input must be nodata in the result, and
        `block` must be left as it is.
        """
        raise NotImplementedError

    def compute_at(self, block: np.ndarray, window: Window) -> np.ndarray:
        """Like `compute`. A step overrides it if it needs the result's `window` in the image."""
        return self.compute(block)


class ImageSampler(Protocol):
    """Samples the image in a way that does not depend on tiles or threads."""

    def scan(
        self, names: Sequence[str], summarise: Callable[[np.ndarray], Result], whole: bool = False
    ) -> list[Result]:
        """Apply `summarise` to the valid pixels (names, n) of each cell in a fixed sample."""

    def sample(self, name: str) -> np.ndarray:
        """Sorted valid values of one band, from all over the image."""
