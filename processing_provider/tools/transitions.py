"""The tool that compares two class maps of different dates."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class TransitionsTool(Tool):
    """Maps what each class became between two dates, and measures each transition in hectares.

    The result has classes such as 'forest → built', on the grid of the earlier map. Classes are
    matched by name, or by value if a map has no names.

    Every error in either map looks like a change. To leave most of them out, also give the result of
    'Detect change'. Where it shows no change, a pixel keeps its earlier class.
    """

    key = "transitions"
    title = "Class transitions"
    section = "Dates"
    keywords = (
        "land cover change, from-to, transition matrix, post-classification, cross tabulation"
    )
    figures = {"CHANGED_PROPORTION": "Proportion of the area that changed"}  # noqa: RUF012
    grid_inputs = ("BEFORE",)

    def parameters(self) -> list[p.Parameter]:
        changed_help = "A pixel is unchanged where this raster is 0 or has the class 'Unchanged'."
        table_help = "It is in hectares, with earlier classes in rows and later ones in columns."
        return [
            p.raster("BEFORE", "Earlier class map", "Use a raster of classes from any program."),
            p.raster("AFTER", "Later class map", "It may have any grid or CRS."),
            p.raster("CHANGED", "Change map", changed_help, optional=True),
            *p.class_map_output("Transitions"),
            sinks.table_output("TABLE", "Transition matrix", table_help, optional=True),
            p.report_output("It shows the map, the matrix, and each class's gains and losses."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.transitions import transitions

        with sinks.outputs(call) as out:
            result = transitions(
                call.rasters("BEFORE")[0],
                call.rasters("AFTER")[0],
                out.path("OUTPUT"),
                call.raster("CHANGED"),
                out.path("REPORT"),
                call.region,
                call.run_context,
                call.settings,
            )
            out.write_table("TABLE", *result.table())
        return {"CHANGED_PROPORTION": result.changed / float(result.matrix.sum())}
