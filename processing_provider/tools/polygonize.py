"""The tool that turns a class map into polygons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..families import minimum_area_parameters, minimum_hectares
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class PolygonizeTool(Tool):
    """Converts a class map to polygons that have its class names, colours and areas.

    A noisy map gives very many polygons, so give a minimum area, or run 'Clean map' first. The
    fields 'hectares' and 'square_m' hold each polygon's area on the ground.

    Smoothing removes the pixel steps. Neighbours still share their boundaries, with no gaps or
    overlaps, and each polygon keeps its area.
    """

    key = "polygonize"
    title = "Class polygons"
    section = "Refine"
    keywords = "polygonize, vectorise, raster to vector, stands, patches, area, smooth, generalise"

    def parameters(self) -> list[p.Parameter]:
        return [
            p.class_map(),
            p.text(
                "CLASSES",
                "Classes to keep",
                "Type names or values, such as oak; ash. The default is all.",
            ),
            *minimum_area_parameters(),
            p.optional(p.flag("SMOOTH", "Smooth the outlines", "They move by less than a pixel.")),
            *p.region(),
            sinks.vector_output("OUTPUT", "Class polygons", "Each is one patch.", p.POLYGONS),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.raster.classmap import ClassMap
        from ...algorithms.refining.polygons import polygons
        from ..vector_styles import by_class

        with sinks.outputs(call) as out:
            class_map = ClassMap(call.rasters("INPUT")[0], call.run_context.part(0, 0.05))
            patches = polygons(
                class_map,
                call.text("CLASSES"),
                call.region,
                call.run_context,
                minimum_hectares(call),
                call.flag("SMOOTH"),
            )
            features = ((wkb, (entry.name, entry.value, *areas)) for wkb, entry, *areas in patches)
            columns = [("class", str), ("value", int), ("hectares", float), ("square_m", float)]
            style = by_class("value", class_map.legend.entries)
            out.write("OUTPUT", columns, features, "Polygon", style=style)
