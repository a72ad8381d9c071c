"""The tool that applies hand-drawn corrections to a map."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class CorrectMapTool(Tool):
    """Gives the pixels under your polygons, lines or points the class that you chose for them.

    Where corrections overlap, the later feature wins. Nodata stays nodata. A class that the map
    lacks is added, but in a map of one species every other class means 'Not found'.

    Keep the corrections in their own layer, and apply them again to each new map. Never correct a
    map from its validation sample, or the accuracy will be too high.
    """

    key = "correctmap"
    title = "Correct map"
    section = "Refine"
    keywords = "edit raster, manual correction, brush, paint, burn, override, post-classification"

    def parameters(self) -> list[p.Parameter]:
        return [
            p.class_map(),
            p.vector("CORRECTIONS", "Corrections", "Use polygons, lines or points, in any CRS."),
            p.field("FIELD", "Class field", "It holds the map's names or values.", "CORRECTIONS"),
            *p.class_map_output("Corrected map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.correct import correct_map

        source, layer = call.rasters("INPUT")[0], call.sites("CORRECTIONS")
        correct_map(source, layer, call.path("OUTPUT"), call.region, call.run_context)
