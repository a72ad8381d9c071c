"""Vegetation, shadow and cloud masks. Each function adds one, and returns the name of its band."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import cache
from typing import Callable

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..options import CLOUD_BANDS, choose
from .builder import RecipeBuilder
from .code_mask import CodeMask
from .formula import Formula
from .indices import Vocabulary
from .radiometry import Radiometry

# Sentinel-2's scene classes: saturated, cloud shadow, cloud of medium and high probability, cirrus.
_SCL_MASKED, _SCL_SNOW = (1, 3, 8, 9, 10), 11
# Landsat's bits: dilated cloud, cirrus, cloud and cloud shadow.
_QA_MASKED, _QA_SNOW = 0b11110, 0b100000


def add_vegetation_mask(
    builder: RecipeBuilder,
    radiometry: Radiometry | None = None,
    threshold: float = 0.2,
    allow_rgb: bool = False,
) -> str:
    """Keep pixels whose NDVI is above `threshold`. With `allow_rgb`, keep all of an RGB image."""
    limits.require_range("The NDVI threshold", threshold, -1, 1)
    rule = f"(nir - red) / (nir + red) > {threshold!r}"
    vocabulary = Vocabulary(builder, radiometry)
    roles = [role for date in vocabulary.dates.values() for role in date]
    # A fourth band may be a near infrared one that only lacks its name.
    if allow_rgb and sorted(roles) == ["blue", "green", "red"] and len(builder.image_bands) == 3:
        builder.context.warn("An RGB image has no NDVI, so bare ground is not masked.")
        return builder.add(Formula.read("vegetation mask", "red <= red", vocabulary.role))[0]
    step = Formula.read("vegetation mask", rule, vocabulary.role)
    return builder.add(replace(step, non_negative=True))[0]


def add_shadow_mask(
    builder: RecipeBuilder, radiometry: Radiometry | None = None, threshold: float | None = None
) -> str:
    """Mask pixels where c3 = atan(blue / max(red, green)) is above `threshold`, in radians.

    With no threshold, pixels that are both bluish and dark are masked.
    """
    role = Vocabulary(builder, radiometry).role
    if threshold is not None:
        limits.require_range("The c3 threshold, in radians,", threshold, 0, 1.57)
        rule = f"blue > {math.tan(threshold)!r} * max(red, green)"
    else:
        rule = _shadow_rule(builder, role)
    return builder.add(Formula.read("shadow mask", f"not ({rule})", role))[0]


def add_cloud_mask(
    builder: RecipeBuilder,
    band: str = "",
    kind: str = "automatic",
    buffer: int = 0,
    snow: bool = False,
) -> str:
    """Mask cloud, cirrus and cloud shadow, and `buffer` pixels around them."""
    limits.require_range("The buffer", buffer, 0, limits.RADIUS)
    name = _quality_band(builder, band)
    values = builder.sample(name)
    if (values % 1).any() or values[0] < 0 or values[-1] > 65535:
        raise CanopyError(f"'{name}' does not hold the codes of an SCL or QA_PIXEL band.")
    chosen = choose(kind, CLOUD_BANDS, "Band type")
    if chosen == "automatic":
        chosen = quality_band_type(name, values)
    builder.context.info(f"Reading '{name}' as {chosen}.")
    return builder.add(CodeMask((name,), cloud_lookup(chosen, snow), buffer))[0]


@cache
def cloud_lookup(kind: str, snow: bool) -> np.ndarray:
    """For each code of an SCL or QA_PIXEL band: 1 if it is clear, 0 if it is masked, -1 for fill."""
    codes = np.arange(65536)
    if kind == "SCL":
        classes = (*_SCL_MASKED, _SCL_SNOW) if snow else _SCL_MASKED
        masked, fill = np.isin(codes, classes), codes == 0
    else:
        bits = _QA_MASKED | _QA_SNOW if snow else _QA_MASKED
        masked, fill = codes & bits > 0, codes & 1 > 0
    return np.where(fill, -1, ~masked).astype(np.int8)


def _shadow_rule(builder: RecipeBuilder, role: Callable[[str], str]) -> str:
    from skimage.filters import threshold_multiotsu

    (brightness,) = builder.add(Formula.read("brightness", "(red + green + blue) / 3", role))
    values = builder.sample(brightness)
    # Glints and clouds would otherwise take a class of their own.
    counts, edges = np.histogram(values[: math.ceil(0.995 * values.size)], 128)
    if np.count_nonzero(counts) < 3:
        raise CanopyError("The image is too uniform to find shadows in. Give a threshold.")
    dark = float(threshold_multiotsu(hist=(counts, edges[1:]))[0])
    builder.context.info(f"Shadow: bluish (c3 above π/4), with a mean brightness under {dark:.4g}.")
    return f"blue > max(red, green) and (red + green + blue) / 3 < {dark!r}"


def _quality_band(builder: RecipeBuilder, typed: str) -> str:
    bands = builder.image_bands
    named = [name for name in bands if re.search(r"(?i)scl|qa_?pixel|pixel_?qa", name)]
    candidates = builder.pick(typed, "Band") or named or bands
    if len(candidates) != 1:
        raise CanopyError("The image has several bands. Choose its SCL or QA_PIXEL band.")
    return candidates[0]


def quality_band_type(name: str, values: np.ndarray) -> str:
    """'SCL' or 'QA_PIXEL', from a band's name and its sorted values."""
    if values[-1] <= _SCL_SNOW and not re.search("(?i)qa", name):
        return "SCL"
    # A QA_PIXEL band has few distinct codes, and all but fill have confidence bits set.
    distinct = np.unique(values)
    if distinct.size < 200 and (distinct[distinct > 1] > 255).all():
        return "QA_PIXEL"
    raise CanopyError(f"'{name}' looks like neither SCL nor QA_PIXEL. If it is one, choose which.")
