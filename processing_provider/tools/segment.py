"""The tool that divides an image into homogeneous polygons."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class SegmentTool(Tool):
    """Divides an image into homogeneous polygons, for object-based classification.

    Similar neighbouring regions are merged until the mean area is about the square of the segment
    size. Segments are smaller where the image has more detail. Choose a size that is less than the
    width of the objects to map, and then run 'Classify objects'.

    The polygons cover every valid pixel, and have no gaps or overlaps.
    """

    key = "segment"
    title = "Segment image"
    section = "Objects"
    keywords = "segmentation, obia, geobia, superpixels, region merging, mean shift, stands"

    def parameters(self) -> list[p.Parameter]:
        size_help = (
            "This is the width of a typical segment. For an image with no CRS, it is in pixels. The "
            "default is 10 pixels, or 20 on a drone or aerial image."
        )
        extra_help = "Segments also follow the edges in these rasters, such as a height model."
        labels_help = "Each pixel holds the number of its segment."
        return [
            p.image(),
            p.number("SIZE", "Segment size in metres", size_help),
            p.rasters("EXTRA", "Extra layers", extra_help, optional=True),
            p.mask(),
            *p.advanced(p.bands()),
            p.fill(),
            *p.region(),
            sinks.vector_output("OUTPUT", "Segments", "Each has a number and an area.", p.POLYGONS),
            p.raster_output("LABELS", "Segment numbers", labels_help, True, False),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.objects.segmentation import segments
        from ..vector_styles import outlines_only

        with sinks.outputs(call) as out:
            settings = call.optional_number("SIZE"), call.text("BANDS"), out.path("LABELS")
            found = segments(call.scene(), *settings, call.region, call.run_context)
            columns = [("segment", int), ("pixels", int), ("hectares", float)]
            with closing(found):
                features = ((each.wkb, each[1:]) for each in found)
                out.write("OUTPUT", columns, features, "Polygon", style=outlines_only)
