"""The tool that removes small patches from a class map."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import minimum_area_parameters, minimum_hectares
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class CleanMapTool(Tool):
    """Removes small patches from a class map with a majority filter and a minimum area (a sieve).

    First, each pixel takes the most frequent class in its window. Then each patch below the minimum
    area is merged into its largest neighbour. A patch is what 'Class polygons' makes one polygon
    of: pixels that share a side, within the study area. A small patch with only nodata around it
    becomes nodata. Small real objects are removed too, so assess the map again afterwards.
    """

    key = "cleanmap"
    title = "Clean map"
    section = "Refine"
    keywords = "majority filter, sieve, minimum mapping unit, smooth, speckle, post-classification"

    def parameters(self) -> list[p.Parameter]:
        return [
            p.class_map(),
            p.integer("WINDOW", "Majority filter", "Give an odd size in pixels, or 0 to skip.", 3),
            *minimum_area_parameters(),
            *p.advanced(
                p.integer("MIN_PIXELS", "Minimum area in pixels", "The larger minimum is used.", 0)
            ),
            *p.class_map_output("Clean map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.clean import clean_map

        minimum = minimum_hectares(call), call.integer("MIN_PIXELS")
        source, window = call.rasters("INPUT")[0], call.integer("WINDOW")
        clean_map(source, call.path("OUTPUT"), window, *minimum, call.region, call.run_context)
