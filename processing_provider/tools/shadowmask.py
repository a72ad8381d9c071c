"""The shadow mask tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class ShadowMaskTool(MaskTool):
    """Cuts shadows out of a high-resolution image: 0 for shadow, 1 for the rest.

    Shadows are lit by the sky, so they are dark and bluish; by default the tool finds both limits
    from the image. Dark water looks the same, and is cut too. Look at the result before you use
    it as the Mask of another tool.
    """

    key = "shadowmask"
    title = "Shadow mask"
    product = "Shadow mask"
    masked = ("Shadow", "#d81b9a")
    keywords = "shadow, shade, c3, mask, drone, aerial"

    def settings(self) -> Sequence[p.Parameter]:
        threshold_help = (
            "Shadow is where atan(blue / max(red, green)) is above this, in radians. It depends on "
            "the sensor; 0.95 suits SPOT. Empty lets the tool choose."
        )
        return [
            *role_parameters("red", "green", "blue"),
            p.number("THRESHOLD", "c3 threshold", threshold_help),
            *p.advanced(sensor_parameter(), *scale_parameters()),
        ]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_shadow_mask

        return add_shadow_mask(builder, radiometry(call), call.optional_number("THRESHOLD"))
