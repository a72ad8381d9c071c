"""Two images of one place, read on the grid of the first, and a sample of their common pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..raster import runner
from ..raster.aligned import Aligned
from ..raster.bands import Band
from ..raster.dates import certain_date
from ..raster.sampling import evenly_ordered
from ..raster.scene import RasterInput, Scene
from ..raster.source import Raster
from ..raster.window import Window

MIN_PIXELS = 50
_CELL_SIZE, _CELLS = 64, 64
_MIN_SAMPLE, _MAX_SAMPLE, _SAMPLE_VALUES = 1000, 16_000, 400_000
# Resampling blurs the second image, unless its pixels are this many times narrower.
_FINER = 1.4


@dataclass(frozen=True)
class PairSample:
    """Pixels of both images in random order.

    `patches` is (bands, 3, pixels, 3): each pixel with its eight neighbours, in the bands of the
    first image and then those of the second. `positions` is (2, pixels): their rows and columns.
    """

    patches: np.ndarray
    positions: np.ndarray

    @property
    def values(self) -> np.ndarray:
        """The pixels themselves, as (bands, pixels)."""
        return self.patches[:, 1, :, 1]

    def where(self, kept: np.ndarray) -> PairSample:
        """The pixels with these indices."""
        return PairSample(self.patches.take(kept, axis=2), self.positions[:, kept])


class ImagePair:
    """The continuous bands of two images, on the first one's grid and at the coarser resolution.

    Pixels where `mask` is 0 or nodata are nodata in both.
    """

    def __init__(
        self, first: RasterInput, second: RasterInput, mask: RasterInput | None = None
    ) -> None:
        self.scene = Scene(first, mask=mask)
        self.first, self.second, self.grid = self.scene.image, Raster(second), self.scene.grid
        self.files = [*self.scene.files, *self.second.files]
        self.first_bands, self.second_bands = map(continuous_bands, (self.first, self.second))
        self._second = Aligned(self.second, self.grid)
        self._blurred = None
        footprint = self.grid.footprint(self.grid.window, self.second.grid)
        is_resampled = self.grid.offset_in(self.second.grid) is None
        if is_resampled and footprint.pixels < _FINER**2 * self.grid.window.pixels:
            # The first image is blurred alike, or every edge would look like a change.
            self._blurred = Aligned(cast(Raster, _Averaged(self.first, self.second)), self.grid)

    @property
    def band_count(self) -> int:
        return len(self.first_bands) + len(self.second_bands)

    def require_time_order(self) -> None:
        """Refuse a first image that is dated after the second, since loss would pass for gain."""
        first, second = (
            max(band.date for band in bands) or certain_date(raster.name)
            for raster, bands in ((self.first, self.first_bands), (self.second, self.second_bands))
        )
        if second and first > second:
            raise CanopyError(
                f"The earlier image '{self.first.name}' is from {first}, but the later image "
                f"'{self.second.name}' is from {second}. Swap them."
            )

    def rows_of(self, first: Band, second: Band) -> tuple[int, int]:
        """Where `read` and the sample have these bands of the first and the second image."""
        split = len(self.first_bands)
        return self.first_bands.index(first), split + self.second_bands.index(second)

    def read(self, window: Window) -> np.ndarray:
        """float32 (bands, rows, columns): the first image's bands and then the second's."""
        numbers = [band.number for band in self.first_bands]
        first = self.first.read(numbers, window)
        if self._blurred:
            first = np.where(np.isnan(first), first, self._blurred.read(numbers, window))
        second = self._second.read([band.number for band in self.second_bands], window)
        block = np.concatenate([first, second])
        if self.scene.has_mask:
            np.copyto(block, np.nan, where=self.scene.masked(window))
        return block

    def sample(self, context: RunContext) -> PairSample:
        """Pixels that have a value in both images. It costs about the same at any image size."""
        size = min(max(_SAMPLE_VALUES // self.band_count, _MIN_SAMPLE), _MAX_SAMPLE)
        other = self.second.grid
        overlap = other.footprint(other.window, self.grid).clipped(self.grid.window)
        cells = evenly_ordered(
            (overlap if overlap.pixels else self.grid.window).split(_CELL_SIZE, _CELL_SIZE)
        )
        quota, split = 2 * size // min(len(cells), _CELLS), len(self.first_bands)

        def pick(cell: Window) -> PairSample:
            block = self.read(cell.grown(1))
            missing = np.isnan(block[:, 1:-1, 1:-1])
            valid = np.flatnonzero(~missing[:split].all(axis=0) & ~missing[split:].all(axis=0))
            chosen = np.random.default_rng([cell.top, cell.left]).permutation(valid)[:quota]
            rows, columns = np.divmod(chosen, cell.width)
            steps, width = np.arange(3), block.shape[2]
            around = (rows[:, None] + steps[:, None, None]) * width + columns[:, None] + steps
            patches = block.reshape(len(block), -1).take(around, axis=1)
            return PairSample(patches, np.array([rows + cell.top, columns + cell.left]))

        parts: list[PairSample] = []
        count = 0
        # Later rounds are for images that are mostly nodata.
        for start in range(0, len(cells), _CELLS):
            progress = context.part(1, 1) if start else context
            parts += runner.run(pick, cells[start : start + _CELLS], progress)
            count = sum(part.positions.shape[1] for part in parts)
            if count >= size // 2:
                break
        self.require_pixels(count)
        patches = np.concatenate([part.patches for part in parts], axis=2)
        whole = PairSample(patches, np.hstack([part.positions for part in parts]))
        return whole.where(np.random.default_rng(0).permutation(count)[:size])

    def require_pixels(self, count: int) -> None:
        if count < MIN_PIXELS:
            raise CanopyError(
                f"'{self.first.name}' and '{self.second.name}' have fewer than {MIN_PIXELS} pixels "
                "with a value in all bands of both. Check their extents, their nodata and the mask."
            )


class _Averaged:
    """A stand-in for `raster`, averaged onto the grid of the raster `like`."""

    def __init__(self, raster: Raster, like: Raster) -> None:
        self.name, self.bands, self.angles = raster.name, raster.bands, raster.angles
        self.grid, self.read = like.grid, Aligned(raster, like.grid, resampling="average").read


def continuous_bands(raster: Raster) -> list[Band]:
    """The bands that are neither categorical nor angles. Raise if there is none."""
    bands = [b for b in raster.bands if not b.categories and b.number not in raster.angles]
    if not bands:
        raise CanopyError(
            f"'{raster.name}' holds classes or directions, and is not an image. To compare two "
            "class maps, use 'Class transitions'."
        )
    return bands
