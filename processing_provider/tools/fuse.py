"""The tool that combines class maps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import FUSIONS
from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class FuseTool(Tool):
    """Combines several class maps into one, on the grid of the first map.

    Each pixel takes the majority class, the class of the most confident map, or the class of the
    first map that has one there. Nodata and Unclassified pixels do not vote, and the earlier map
    wins a tie. Classes are matched by name, or by value if a map has no names.
    """

    key = "fuse"
    title = "Fuse class maps"
    section = "Refine"
    keywords = "fusion, majority vote, ensemble, combine, overlay, merge maps"

    def parameters(self) -> list[p.Parameter]:
        confidence_help = "The method 'confidence' needs one for each map, in the same order."
        return [
            p.rasters("LAYERS", "Class maps", "Put the most reliable map first."),
            p.choice("METHOD", "Method", "This rule chooses each pixel's class.", FUSIONS),
            p.rasters("CONFIDENCES", "Confidence rasters", confidence_help, optional=True),
            *p.class_map_output("Fused map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.fuse import fuse

        layers, confidences = call.rasters("LAYERS"), call.rasters("CONFIDENCES")
        method = call.choice("METHOD")
        fuse(layers, call.path("OUTPUT"), method, confidences, call.region, call.run_context)
