"""Features from a pretrained network, reduced to principal components."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from .. import limits
from ..errors import CanopyError, comma_list
from ..networks import RESNET_18, Network
from ..raster.sampling import evenly_ordered
from ..stored import expect, expect_array
from .choice import FeatureChoice, continuous_bands
from .encoder import MARGIN, MAX_SIDE, MIN_SIDE, encoder
from .enlargement import enlarge
from .pca import principal_axes, project
from .quantise import robust_range
from .reader import trimmed
from .roles import find_roles
from .step import Step

if TYPE_CHECKING:
    from ..raster.bands import Band
    from .builder import RecipeBuilder

COMPONENTS, MAX_COMPONENTS = 24, 256
# The components are fitted on every fourth row and column of this many cells.
_FITTED_CELLS, _FITTED_STRIDE = 12, 4
# Pretrained encoders expect colours from 0 to 1, standardised with ImageNet's statistics.
_MEANS = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
_DEVIATIONS = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


@dataclass(frozen=True, eq=False)
class NetworkFeatures(Step):
    """Component k is axes[k] · (feature maps − means), interpolated to every pixel.

    The inputs are shown to the network as red, green and blue, with `lows` as 0 and `highs` as 1.
    It runs on squares of `side` pixels that are fixed to the image's corner. Nodata is shown as
    the mean colour.
    """

    kind = "network features"
    network: str
    sha256: str
    side: int
    lows: np.ndarray
    highs: np.ndarray
    means: np.ndarray
    axes: np.ndarray

    def __post_init__(self) -> None:
        expect(1 <= len(self.inputs) <= 3 and MIN_SIDE <= self.side <= MAX_SIDE, "input")
        for array in (self.lows, self.highs):
            expect_array(array, np.float32, (len(self.inputs),), "stretch")
        expect_array(self.means, np.float64, (None,), "means")
        expect_array(self.axes, np.float64, (None, self.means.size), "axes")
        expect(0 < len(self.axes) <= MAX_COMPONENTS, "axes")

    @classmethod
    def fit(
        cls, builder: RecipeBuilder, bands: Sequence[str], network: Network, components: int
    ) -> NetworkFeatures:
        limits.require_range("The number of components", components, 1, MAX_COMPONENTS)
        loaded = encoder(network)
        pixels = np.sort(builder.pixels(bands, 1 << 16, 1 << 18))
        lows, highs = np.array([*map(robust_range, pixels)], np.float32).T.copy()
        zeros = np.zeros((1, loaded.channels))
        step = cls(tuple(bands), *network, loaded.side, lows, highs, zeros[0], zeros)
        cells = evenly_ordered(builder.scene.grid.window.cells(step.anchor))
        blocks = (builder.reader.read(bands, cell.grown(MARGIN)) for cell in cells)
        samples = []
        for block in islice((b for b in blocks if _valid(b).any()), _FITTED_CELLS):
            builder.context.check()
            rows, columns = np.nonzero(_valid(block))
            valid = np.zeros((-(-step.anchor // _FITTED_STRIDE),) * 2, bool)
            valid[rows // _FITTED_STRIDE, columns // _FITTED_STRIDE] = True
            maps = [step._enlarged(own, _FITTED_STRIDE) for own in step.feature_maps(block)]
            samples.append(np.concatenate(maps)[:, valid])
        values = np.hstack(samples).astype(np.float64)
        means = values.mean(axis=1)
        # Each channel is standardised, but one that hardly responds is not amplified.
        scales = np.maximum(values.std(axis=1), 0.1 * values.std(axis=1).mean() + 1e-12)
        values = (values - means[:, None]) / scales[:, None]
        axes = principal_axes(values @ values.T, min(components, len(values)))[1]
        return replace(step, means=means, axes=axes / scales)

    @property
    def names(self) -> list[str]:
        return [f"network component {number}" for number in range(1, len(self.axes) + 1)]

    @property
    def margin(self) -> int:
        return MARGIN

    @property
    def anchor(self) -> int:
        return self.side - 2 * MARGIN

    def adapted(self, bands: Mapping[str, Band]) -> Step:
        """Raise before any work is done if the weights are missing or do not fit."""
        loaded = encoder(Network(self.network, self.sha256))
        if (loaded.side, loaded.channels) != (self.side, self.means.size):
            raise CanopyError(f"The model does not fit the network '{self.network}'. Train again.")
        return self

    def feature_maps(self, block: np.ndarray) -> list[np.ndarray]:
        spans = np.where(self.highs > self.lows, self.highs - self.lows, np.float32(1))
        # Values a little beyond the stretch are kept, since flowers and shadows lie there.
        colours = np.clip((block - self.lows[:, None, None]) / spans[:, None, None], -0.25, 1.25)
        image = (colours[np.arange(3) % len(block)] - _MEANS) / _DEVIATIONS
        image[:, np.isnan(image).any(axis=0)] = 0
        return encoder(Network(self.network, self.sha256)).run(image)

    def compute(self, block: np.ndarray) -> np.ndarray:
        out, end = np.zeros((len(self.axes), self.anchor, self.anchor), np.float32), 0
        # The projection is linear, so each map is reduced while it is still small.
        for maps in self.feature_maps(block):
            own, end = slice(end, end + len(maps)), end + len(maps)
            scores = project(maps.reshape(len(maps), -1), self.means[own], self.axes[:, own])
            out += self._enlarged(scores.reshape(-1, *maps.shape[1:]))
        out[:, ~_valid(block)] = np.nan
        return out

    def _enlarged(self, maps: np.ndarray, spacing: int = 1) -> np.ndarray:
        """The maps' values at every `spacing`th pixel inside the margin."""
        stride, count = self.side / maps.shape[1], -(-self.anchor // spacing)
        # ResNet's padding centres each value on the first pixel of its cell.
        centre = 0 if self.sha256 == RESNET_18.sha256 else (stride - 1) / 2
        out, first = np.empty((len(maps), count, count), np.float32), (centre - MARGIN) / spacing
        enlarge(maps, stride / spacing, (first, first), out)
        return out


def _valid(block: np.ndarray) -> np.ndarray:
    return ~np.isnan(trimmed(block, MARGIN)).any(axis=0)


def colour_bands(builder: RecipeBuilder, typed: str = "") -> list[str]:
    """The red, green and blue among the chosen bands, or else up to three bands or components."""
    chosen = FeatureChoice(bands=typed).spectral_bands(builder)
    chosen = continuous_bands(builder, [n for n in chosen if n in builder.image_bands] or chosen)
    known = builder.scene.bands
    roles = find_roles({name: known[name].band for name in chosen if name in known})
    if roles.keys() >= {"red", "green", "blue"}:
        return [roles["red"], roles["green"], roles["blue"]]
    return chosen if len(chosen) <= 3 else builder.components(chosen, 3)


def add_network(
    builder: RecipeBuilder,
    bands: Sequence[str],
    network: Network = RESNET_18,
    components: int = COMPONENTS,
) -> list[str]:
    """Add the network's features of `bands`, and return the new bands' names."""
    step = NetworkFeatures.fit(builder, bands, network, components)
    builder.context.info(f"{network.name} reads {comma_list(bands)} as red, green and blue.")
    return builder.add(step)


def network_features(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    return add_network(builder, colour_bands(builder, choice.bands))
