"""The tool that measures classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class ClassAreasTool(Tool):
    """Measures the area of each class, for the whole map or for each zone.

    Areas are true ground areas in any CRS. A pixel belongs to every zone that contains its centre.

    The areas include the map's errors. For error-adjusted areas with confidence intervals, use
    'Accuracy assessment'.
    """

    key = "classareas"
    title = "Class areas"
    section = "Assess"
    keywords = "area, hectares, zonal statistics, tabulate, cover, classification report"

    def parameters(self) -> list[p.Parameter]:
        field_help = "Zones with the same value are merged. By default, feature ids are used."
        return [
            p.class_map(),
            p.vector(
                "ZONES", "Zones", "Use polygons in any CRS, such as stands.", True, p.POLYGONS
            ),
            p.field("FIELD", "Zone name field", field_help, "ZONES", optional=True),
            sinks.table_output(
                "OUTPUT", "Class areas", "It has pixels, hectares, percent and square metres."
            ),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.areas import class_areas

        with sinks.outputs(call) as out:
            source, zones = call.rasters("INPUT")[0], call.optional_sites("ZONES")
            out.write_table("OUTPUT", *class_areas(source, zones, call.run_context))
