"""The shadow mask tool."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter
from ..needs import Need, ReadText

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class ShadowMaskTool(MaskTool):
    """Masks the shadows in a high-resolution image. The result is 0 for shadow and 1 elsewhere.

    Shadows are lit only by the sky, so they are dark and bluish. By default, the thresholds for
    both are found from the image. Dark water looks the same and is masked too. Check the result
    before you use it as the Mask of another tool.
    """

    key = "shadowmask"
    title = "Shadow mask"
    product = "Shadow mask"
    masked = ("Shadow", "#d81b9a")
    remedy = "The shadow threshold depends on the sensor. Clear it for an automatic threshold."
    keywords = "shadow, shade, c3, mask, drone, aerial"

    def settings(self) -> list[p.Parameter]:
        threshold_help = (
            "A pixel is shadow if c3 = atan(blue / max(red, green)) is above this value, in "
            "radians. It depends on the sensor; 0.95 suits SPOT. Leave it empty for an automatic "
            "threshold."
        )
        return [
            *role_parameters("red", "green", "blue"),
            p.number("THRESHOLD", "Shadow index (c3) threshold", threshold_help),
            *p.advanced(sensor_parameter(), *scale_parameters()),
        ]

    def needed_packages(self, text: ReadText) -> Iterator[Need]:
        if not text("THRESHOLD"):
            yield Need("scikit-image", "the automatic threshold")

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_shadow_mask

        return add_shadow_mask(builder, radiometry(call), call.optional_number("THRESHOLD"))
