"""The vegetation mask tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class VegetationMaskTool(MaskTool):
    """Keeps the pixels whose NDVI is above a threshold. The result is 1 for vegetation and 0
    elsewhere.

    You can use it as the Mask of any tool. If you give another mask here, only the pixels that pass
    both are kept.
    """

    key = "vegetationmask"
    title = "Vegetation mask"
    product = "Vegetation mask"
    masked = ("Not vegetation", "#b5651d")
    remedy = "Lower the NDVI threshold, or check the sensor, scale and offset."
    keywords = "ndvi, threshold, green, mask, non-vegetation"

    def settings(self) -> list[p.Parameter]:
        rgb_help = (
            "An image with only red, green and blue has no NDVI. Tick this to keep all its pixels "
            "instead of stopping, as the workflows do."
        )
        allow_rgb = p.optional(p.flag("ALLOW_RGB", "Keep every pixel of an RGB image", rgb_help))
        return [
            *role_parameters("red", "nir"),
            p.number("THRESHOLD", "NDVI threshold", "Pixels above it are kept.", 0.2),
            *p.advanced(sensor_parameter(), *scale_parameters(), allow_rgb),
        ]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_vegetation_mask

        return add_vegetation_mask(
            builder, radiometry(call), call.number("THRESHOLD"), call.flag("ALLOW_RGB")
        )
