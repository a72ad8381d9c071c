"""The vegetation mask tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class VegetationMaskTool(MaskTool):
    """Keeps the pixels whose NDVI is above a threshold: 1 for vegetation, 0 for the rest.

    Give the result as the Mask of any tool. Give another mask here to keep what both keep.
    """

    key = "vegetationmask"
    title = "Vegetation mask"
    product = "Vegetation mask"
    masked = ("Not vegetation", "#b5651d")
    keywords = "ndvi, threshold, green, mask, non-vegetation"

    def settings(self) -> Sequence[p.Parameter]:
        return [
            *role_parameters("red", "nir"),
            p.number("THRESHOLD", "NDVI threshold", "Pixels above it are kept.", 0.2),
            *p.advanced(sensor_parameter(), *scale_parameters()),
        ]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_vegetation_mask

        return add_vegetation_mask(builder, radiometry(call), call.number("THRESHOLD"))
