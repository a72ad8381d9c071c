"""The cloud mask tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import CLOUD_BANDS
from .. import parameters as p
from ..families import MaskTool

if TYPE_CHECKING:
    from ...algorithms.features.builder import RecipeBuilder
    from ..call import ToolCall


class CloudMaskTool(MaskTool):
    """Masks cloud, cirrus and cloud shadow, using Sentinel-2's SCL or Landsat's QA_PIXEL band.

    The result is 0 for cloud and 1 for clear ground. You can use it as the Mask of any tool,
    whatever the resolution of the image.
    """

    key = "cloudmask"
    title = "Cloud mask"
    product = "Cloud mask"
    masked = ("Cloud or its shadow", "#d81b9a")
    keywords = "cloud, scl, qa_pixel, sentinel-2, landsat, quality, mask, cirrus"

    def inputs(self) -> list[p.Parameter]:
        return [
            p.raster(
                "INPUT",
                "SCL or QA_PIXEL band",
                "Use the quality band of a Sentinel-2 Level 2A or Landsat Collection 2 product.",
            ),
            p.integer("BUFFER", "Buffer", "This many pixels around each cloud are masked too.", 0),
            p.flag("SNOW", "Mask snow and ice", "Snow and ice are kept by default."),
            p.mask(),
            *p.advanced(
                p.band("BAND", "Band", "Choose it if no band is named SCL or QA_PIXEL."),
                p.choice("KIND", "Band type", "By default, it is detected.", CLOUD_BANDS),
            ),
        ]

    def add_mask(self, builder: RecipeBuilder, call: ToolCall) -> str:
        from ...algorithms.features.masks import add_cloud_mask

        band, kind = call.band("BAND"), call.choice("KIND")
        return add_cloud_mask(builder, band, kind, call.integer("BUFFER"), call.flag("SNOW"))
