"""The cloud mask tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import CLOUD_BANDS
from .. import parameters as p
from ..families import MaskTool

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class CloudMaskTool(MaskTool):
    """Cuts cloud, cirrus and cloud shadow, from Sentinel-2's SCL or Landsat's QA_PIXEL band.

    The result is 0 for cloud and 1 for clear ground. It serves as the Mask of any tool, whatever
    that image's resolution.
    """

    key = "cloudmask"
    title = "Cloud mask"
    product = "Cloud mask"
    masked = ("Cloud or its shadow", "#d81b9a")
    keywords = "cloud, scl, qa_pixel, sentinel-2, landsat, quality, mask, cirrus"

    def inputs(self) -> Sequence[p.Parameter]:
        return [
            p.raster(
                "INPUT", "SCL or QA_PIXEL band", "Of Sentinel-2 Level 2A, or Landsat Collection 2."
            ),
            p.integer("BUFFER", "Buffer", "Also cut this many pixels around each cloud.", 0),
            p.flag("SNOW", "Cut snow too", "Snow and ice are kept by default."),
            p.mask(),
            *p.advanced(
                p.band("BAND", "Band", "For a stack in which no band is named SCL or QA_PIXEL."),
                p.choice("KIND", "Kind of band", "By default the values tell.", CLOUD_BANDS),
            ),
        ]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_cloud_mask

        band, kind = call.band("BAND"), call.choice("KIND")
        return add_cloud_mask(builder, band, kind, call.integer("BUFFER"), call.flag("SNOW"))
