"""The tool that joins class maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import FUSIONS
from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class FuseTool(Tool):
    """Joins several class maps into one, on the first map's grid.

    Each pixel takes the class that most maps give it, that of the most confident map, or that of
    the first map with a class there. Nodata and Unclassified have no say, and a tie goes to the
    earlier map. Classes match by name, or by value if a map has no names.
    """

    key = "fuse"
    title = "Fuse class maps"
    section = "Refine"
    keywords = "fusion, majority vote, ensemble, combine, overlay, merge maps"

    def parameters(self) -> Sequence[p.Parameter]:
        confidence_help = "For the method 'confidence': one for each map, in the same order."
        return [
            p.rasters("LAYERS", "Class maps", "The most trusted first."),
            p.choice("METHOD", "Method", "How a pixel's class is chosen.", FUSIONS),
            p.rasters("CONFIDENCES", "Confidence rasters", confidence_help, optional=True),
            *p.class_map_output("Fused map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.fuse import fuse

        layers, confidences = call.rasters("LAYERS"), call.rasters("CONFIDENCES")
        method = call.choice("METHOD")
        fuse(layers, call.path("OUTPUT"), method, confidences, call.region, call.run_context)
