"""The shadow mask tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class ShadowMaskTool(MaskTool):
    """Cuts shadows out of a high-resolution image: 0 for shadow, 1 for the rest.

    Shadows are lit by the sky, so they are dark and bluish; by default the tool finds both limits
    from the image. Dark water looks the same, and is cut too. Look at the result before you use
    it as the Mask of another tool.
    """

    key = "shadowmask"
    title = "Shadow mask"
    product = "Shadow mask"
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

    def write_mask(self, run: FeatureRun, given: Given) -> float:
        from ...algorithms.jobs.masks import write_shadow_mask

        return write_shadow_mask(run, radiometry(given), given.optional_number("THRESHOLD"))
