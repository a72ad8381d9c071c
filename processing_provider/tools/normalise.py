"""The tool that matches one date to another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class NormaliseTool(Tool):
    """Matches the values of an image to a reference image of the same place on another date.

    It finds the pixels that did not change, and fits a gain and an offset for each band on them.
    This removes differences in units, illumination and haze, and keeps real change. A model that was
    trained on the reference can then be applied to the result.

    The result has the grid of the image, and the bands of the reference in their order. The images
    must overlap, at least in part. Bands are matched by name, wavelength or colour.
    """

    key = "normalise"
    title = "Normalise to another date"
    section = "Dates"
    keywords = "relative radiometric normalisation, normalize, histogram matching, invariant, MAD"

    def parameters(self) -> list[p.Parameter]:
        reference_help = "Use the image that the model was trained on. It may have any grid or CRS."
        position_help = (
            "Tick this if both images have the same bands in order, but with other names."
        )
        return [
            p.raster("INPUT", "Image", "The values of this image are adjusted."),
            p.raster("REFERENCE", "Reference image", reference_help),
            p.mask(),
            *p.advanced(p.flag("BY_POSITION", "Match bands by position", position_help)),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Normalised image", "It is in the units of the reference."),
            p.report_output("It shows each band's gain, offset and remaining difference."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.change.pair import ImagePair
        from ...algorithms.jobs.change import normalise

        pair = ImagePair(
            call.rasters("INPUT")[0], call.rasters("REFERENCE")[0], call.raster("MASK")
        )
        paths = call.path("OUTPUT"), call.output("REPORT")
        normalise(
            pair, *paths, call.flag("BY_POSITION"), call.region, call.run_context, call.settings
        )
