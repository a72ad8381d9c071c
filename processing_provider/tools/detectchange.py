"""The tool that finds change between two images."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class DetectChangeTool(Tool):
    """Maps what changed between two images of one place. It needs no training sites.

    The images may have different units, bands, pixel sizes and CRS. The tool learns how they differ
    where nothing changed, by iteratively reweighted multivariate alteration detection (IR-MAD). It
    marks the pixels that differ clearly more than that. The result has the grid of the earlier image.

    With red and near infrared bands, colour images or a vegetation index, it also tells vegetation
    loss from gain.

    Use images of the same season. Clouds and their shadows count as change unless they are nodata
    or masked.
    """

    key = "detectchange"
    title = "Detect change"
    section = "Dates"
    keywords = "change detection, IR-MAD, difference, deforestation, harvest, loss, gain, two dates"
    figures = {"CHANGED_PROPORTION": "Proportion of the area that changed"}  # noqa: RUF012
    grid_inputs = ("BEFORE",)
    top_output = "VEGETATION"

    def parameters(self) -> list[p.Parameter]:
        threshold_help = (
            "A pixel is changed where its magnitude is above this. Unchanged pixels lie near 1. "
            "Leave it empty to have it set above the noise, which gives 2.1 to 3.1."
        )
        band_help = "This is its number in both images. It is needed only if they do not name it."
        vegetation_help = "0 is unchanged, 1 is vegetation loss, 2 is gain and 3 is other change."
        return [
            p.raster("BEFORE", "Earlier image", "The result has the grid of this image."),
            p.raster("AFTER", "Later image", "It may have other units, bands, pixels and CRS."),
            p.mask(),
            p.number("THRESHOLD", "Threshold", threshold_help),
            *p.advanced(
                p.integer("RED", "Red band", band_help, None),
                p.integer("NIR", "Near infrared band", band_help, None),
            ),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Change map", "1 is changed, and 0 is unchanged."),
            p.raster_output("VEGETATION", "Vegetation change", vegetation_help, optional=True),
            p.raster_output(
                "MAGNITUDE",
                "Change magnitude",
                "It is each pixel's difference, as a multiple of that of unchanged pixels.",
                optional=True,
                by_default=False,
            ),
            p.report_output("It shows the map, the areas of loss and gain, and the magnitudes."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.change.detection import ChangePaths
        from ...algorithms.change.pair import ImagePair
        from ...algorithms.jobs.change import detect_change
        from ..styling import ramp_renderer

        result = detect_change(
            ImagePair(call.rasters("BEFORE")[0], call.rasters("AFTER")[0], call.raster("MASK")),
            ChangePaths(call.path("OUTPUT"), call.output("MAGNITUDE"), call.output("VEGETATION")),
            call.output("REPORT"),
            call.optional_number("THRESHOLD"),
            call.integer("RED"),
            call.integer("NIR"),
            call.region,
            call.run_context,
            call.settings,
        )
        highest = 2 * result.detector.threshold
        call.styles["MAGNITUDE"] = lambda layer: layer.setRenderer(ramp_renderer(layer, 0, highest))
        return {"CHANGED_PROPORTION": result.changed}
