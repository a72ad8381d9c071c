"""The tool that turns a class map into polygons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class PolygonizeTool(Tool):
    """Converts a class map to polygons that have its class names, colours and areas in hectares.

    A noisy map gives very many polygons, so run 'Clean map' first.
    """

    key = "polygonize"
    title = "Class polygons"
    section = "Refine"
    keywords = "polygonize, vectorise, raster to vector, stands, patches, area"

    def parameters(self) -> list[p.Parameter]:
        return [
            p.class_map(),
            p.text(
                "CLASSES",
                "Classes to keep",
                "Type names or values, such as oak; ash. The default is all.",
            ),
            *p.region(),
            sinks.vector_output("OUTPUT", "Class polygons", "Each is one patch.", p.POLYGONS),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.raster.classmap import ClassMap
        from ...algorithms.refining.polygons import polygons
        from ..vector_styles import by_class

        with sinks.outputs(call) as out:
            class_map = ClassMap(call.rasters("INPUT")[0], call.run_context.part(0, 0.05))
            patches = polygons(class_map, call.text("CLASSES"), call.region, call.run_context)
            features = (
                (wkb, (entry.name, entry.value, hectares)) for wkb, entry, hectares in patches
            )
            columns = [("class", str), ("value", int), ("hectares", float)]
            style = by_class("value", class_map.legend.entries)
            out.write("OUTPUT", columns, features, "Polygon", style=style)
