"""The few components of an image and its extra layers in which segments are homogeneous."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..context import current_context
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice, encoded_bands
from ..features.pca import Pca
from ..raster.scene import IMAGE
from ..raster.window import Window
from ..samples.region import Crop

_COMPONENTS = 6
# The first component is mostly light and shade, so partial whitening gives the others more weight.
_WHITENING = 0.4
# The variance of an extra layer's features, where that of the image's is 1.
_EXTRA_WEIGHT = 0.5
_VALUES_AT_ONCE = 1 << 21


class SegmentFeatures:
    """Reads the components on `grid`, whose pixels are blocks of `step` pixels of the crop."""

    def __init__(self, builder: RecipeBuilder, typed_bands: str, crop: Crop, step: int) -> None:
        self.crop, self.step, self.grid = crop, step, crop.output_grid.coarsened(step)
        self._reader, scene = builder.reader, builder.scene
        chosen = FeatureChoice(bands=typed_bands).spectral_bands(builder)
        self._layers = []
        for layer in scene.layers:
            if bands := [name for name in chosen if scene.bands[name].layer == layer]:
                weight = 1 if layer == IMAGE else _EXTRA_WEIGHT
                self._layers.append(_components(builder, encoded_bands(builder, bands), weight))
        self.count = sum(len(layer.axes) for layer in self._layers)

    def read(self, window: Window) -> np.ndarray:
        """float32 (rows, columns, features). A block is NaN only if none of its pixels has data."""
        features = np.empty((*window.shape, self.count), np.float32)
        bands = max(len(layer.inputs) for layer in self._layers)
        blocks = max(_VALUES_AT_ONCE // bands // self.step**2, 1)
        width = min(window.width, max(blocks // 16, math.isqrt(blocks)))
        for part in window.split(blocks // width, width):
            current_context().check()
            features[part.within(window)] = np.moveaxis(self._blocks(part), 0, -1)
        return features

    def _blocks(self, window: Window) -> np.ndarray:
        step, crop = self.step, self.crop
        whole = Window(*(side * step for side in window)).shifted(*crop.window[:2])
        inside = whole.clipped(crop.window)
        first, *others = (
            pca.compute(self._reader.read(pca.inputs, inside)) for pca in self._layers
        )
        # Where an extra layer has no value, the image alone decides.
        values = np.concatenate([first, *map(np.nan_to_num, others)]) if others else first
        if (outside := crop.outside(inside)) is not None:
            values[0, outside] = np.nan
        if step == 1:
            return values
        valid = ~np.isnan(values[0])
        sums = np.concatenate([valid[None], np.where(valid, values, np.float32(0))])
        for axis in (2, 1):
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], step), axis)
        return sums[1:] / np.where(sums[0] > 0, sums[0], np.float32("nan"))


def _components(builder: RecipeBuilder, bands: list[str], variance: float) -> Pca:
    """Components of the standardised bands, scaled to have this total variance."""
    fitted = Pca.fit(builder, bands, min(len(bands), _COMPONENTS), standardise=True)
    variances = np.maximum(fitted.variances[: len(fitted.axes)], 1e-9)
    wanted = variances ** (1 - _WHITENING)
    weights = np.sqrt(variance * wanted / wanted.sum() / variances)
    return replace(fitted, axes=fitted.axes * weights[:, None])
