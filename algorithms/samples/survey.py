"""A thin, even sample of a whole image's pixels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..features.builder import SURVEY_PIXELS, RecipeBuilder


def image_sample(builder: RecipeBuilder, names: Sequence[str]) -> np.ndarray:
    """float32 (names, pixels), without nodata. Up to about 130,000 pixels, fewer with many bands."""
    wanted = min(1 << 17, (1 << 23) // len(names))
    # An odd step, so that it cannot fall in with a cell's width and keep whole columns.
    step = min(builder.scene.grid.window.pixels, SURVEY_PIXELS) // wanted | 1
    return np.concatenate(builder.scan(names, lambda values: values[:, ::step].copy()), axis=1)


def band_spreads(values: np.ndarray) -> np.ndarray:
    """Each band's standard deviation, without its most extreme values. 0 for a constant band."""
    low, high = np.percentile(values, [1, 99], axis=1, keepdims=True)
    spreads = np.clip(values, low, high).std(axis=1)
    return np.where(low[:, 0] < high[:, 0], spreads, values.std(axis=1, dtype=np.float64))
