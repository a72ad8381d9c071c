"""The features that describe a crown, on a grid where a typical crown has a fixed width."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..features.reader import FeatureReader, trimmed
from ..kernels import kernel
from ..model.crowns import FEATURES_PER_CHANNEL
from ..raster.cells import CellCache
from ..raster.grid import Grid
from ..raster.resampled import ResampledScene, with_cell_size
from ..raster.scene import Scene
from ..raster.window import Window
from .blur import blurred, reach_of

# A typical crown is so many cells wide, and features are computed on squares of so many cells.
CROWN_CELLS, SQUARE = 16, 128
# The features of a channel that are its value and its three means.
LEVELS = (0, 1, 9, 17)
_SIGMAS = (1.3, 2.6, 5.2)
# Each scale is smoothed from the one before it.
_INCREMENTS = [math.sqrt(b * b - a * a) for a, b in zip((0, *_SIGMAS), _SIGMAS)]
_STEPS = np.round(_SIGMAS).astype(np.int64)
_MARGIN = sum(map(reach_of, _INCREMENTS)) + int(_STEPS[-1])


def crown_grid(grid: Grid, diameter: float) -> Grid:
    return with_cell_size(grid, diameter / CROWN_CELLS)


def detailed_scene(scene: Scene, diameter: float) -> ResampledScene:
    """The scene with 2 × 2 pixels in each cell of the crown grid, for texture and for a network."""
    grid = crown_grid(scene.grid, diameter)
    return ResampledScene(scene, grid.with_shape(2 * grid.height, 2 * grid.width))


class CrownFeatures:
    """Gaussian derivatives of each channel at three scales, followed by a network's features.

    `reader` is on a `detailed_scene`. The first `channels` of its bands `names` are channels.
    """

    def __init__(self, reader: FeatureReader, names: Sequence[str], channels: int) -> None:
        detailed = reader.scene.grid
        self.grid = detailed.with_shape(detailed.height // 2, detailed.width // 2)
        self.image_grid = reader.scene.image.grid
        self._reader, self._network = reader, names[channels:]
        # Not a method: a cycle through this object would keep the files open.
        read = partial(_channels, reader, names[:channels])
        self._channels = CellCache(read, channels + 1, SQUARE, self.grid.window)
        self.channels = channels + 1

    def valid(self, window: Window) -> np.ndarray:
        return ~np.isnan(self._channels.read(window, bands=np.s_[:1])[0])

    def read(self, window: Window) -> np.ndarray:
        """float32 (features, rows, columns). The first is NaN where the image has no value."""
        channels = self._channels.read(window.grown(_MARGIN))
        count = self.channels * FEATURES_PER_CHANNEL
        out = np.empty((count + len(self._network), *window.shape), np.float32)
        by_channel = out[:count].reshape(self.channels, FEATURES_PER_CHANNEL, *window.shape)
        by_channel[:, 0] = trimmed(channels, _MARGIN)
        valid = ~np.isnan(channels)
        sums = np.where(valid, channels, np.float32(0))
        weights = valid[:1] if (valid == valid[0]).all() else valid
        for scale, (increment, step) in enumerate(zip(_INCREMENTS, _STEPS)):
            sums, weights = blurred(sums, increment), blurred(weights, increment)
            with np.errstate(invalid="ignore"):
                _derivatives(sums / weights, step, _MARGIN, by_channel, 1 + 8 * scale)
        if self._network:
            out[count:] = self._reader.read(self._network, _doubled(window))[:, ::2, ::2]
        return out

    def of_channel(self, channel: int) -> slice:
        return np.s_[channel * FEATURES_PER_CHANNEL : (channel + 1) * FEATURES_PER_CHANNEL]

    @property
    def colours(self) -> list[int]:
        """The features that are plain means over a crown or a part of one."""
        firsts = range(0, self.channels * FEATURES_PER_CHANNEL, FEATURES_PER_CHANNEL)
        return [first + offset for first in firsts for offset in LEVELS[2:]]


def _doubled(window: Window) -> Window:
    return Window(*(2 * edge for edge in window))


def _channels(reader: FeatureReader, names: Sequence[str], window: Window) -> np.ndarray:
    return _halved(np.ascontiguousarray(reader.read(names, _doubled(window))))


@kernel
def _halved(block: np.ndarray) -> np.ndarray:
    """The mean of each 2 × 2 pixels, and as a last channel the roughness of the first band in them."""
    out = np.empty((len(block) + 1, block.shape[1] // 2, block.shape[2] // 2), np.float32)
    for y in range(out.shape[1]):
        for band in range(len(block)):
            upper, lower, result = block[band, 2 * y], block[band, 2 * y + 1], out[band, y]
            for x in range(result.size):
                result[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]) / 4
        upper, lower, result = block[0, 2 * y], block[0, 2 * y + 1], out[-1, y]
        for x in range(result.size):
            result[x] = np.sqrt(
                abs(upper[2 * x] - lower[2 * x + 1]) + abs(upper[2 * x + 1] - lower[2 * x])
            )
    return out


@kernel
def _derivatives(smooth: np.ndarray, step: int, margin: int, out: np.ndarray, first: int) -> None:
    """The mean, the gradient and the curvatures, from differences `step` cells apart."""
    two, quarter = np.float32(2), np.float32(0.25)
    for channel in range(len(smooth)):
        for y in range(out.shape[2]):
            above = smooth[channel, y + margin - step, margin - step :]
            level = smooth[channel, y + margin, margin - step :]
            below = smooth[channel, y + margin + step, margin - step :]
            north, centre, south = above[step:], level[step:], below[step:]
            north_east, east, south_east = above[2 * step :], level[2 * step :], below[2 * step :]
            mean = out[channel, first, y]
            across, down = out[channel, first + 1, y], out[channel, first + 2, y]
            laplacian, ridge = out[channel, first + 3, y], out[channel, first + 4, y]
            twist = out[channel, first + 5, y]
            slope, elongation = out[channel, first + 6, y], out[channel, first + 7, y]
            # Short loops, since the compiler gives up on one that writes many arrays.
            for x in range(mean.size):
                mean[x] = centre[x]
            for x in range(mean.size):
                across[x], down[x] = east[x] - level[x], south[x] - north[x]
            for x in range(mean.size):
                sides, ends = east[x] + level[x], south[x] + north[x]
                laplacian[x], ridge[x] = sides + ends - two * two * centre[x], sides - ends
            for x in range(mean.size):
                twist[x] = quarter * (south_east[x] + above[x] - below[x] - north_east[x])
            for x in range(mean.size):
                slope[x] = np.sqrt(across[x] * across[x] + down[x] * down[x])
            for x in range(mean.size):
                elongation[x] = np.sqrt(ridge[x] * ridge[x] + two * two * twist[x] * twist[x])
