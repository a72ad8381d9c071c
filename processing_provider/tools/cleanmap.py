"""The tool that takes specks out of a map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class CleanMapTool(Tool):
    """Takes the specks out of a class map, by a majority filter and a minimum area.

    First each pixel takes the commonest class around it. Then patches under the minimum area join
    their largest neighbour; pixels that touch at a corner are one patch. Nodata stays nodata.
    Small real objects go too, so assess the map again afterwards.
    """

    key = "cleanmap"
    title = "Clean map"
    section = "Refine"
    keywords = "majority filter, sieve, minimum mapping unit, smooth, speckle, post-classification"

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            p.class_map(),
            p.integer("WINDOW", "Majority window", "An odd number of pixels; 0 for no filter.", 3),
            p.number("MIN_AREA", "Minimum area in hectares", "Empty for none."),
            *p.advanced(
                p.integer("MIN_PIXELS", "Minimum area in pixels", "The larger minimum holds.", 0)
            ),
            *p.class_map_output("Clean map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.clean import clean_map

        least = call.optional_number("MIN_AREA") or 0, call.integer("MIN_PIXELS")
        source, window = call.rasters("INPUT")[0], call.integer("WINDOW")
        clean_map(source, call.path("OUTPUT"), window, *least, call.region, call.run_context)
