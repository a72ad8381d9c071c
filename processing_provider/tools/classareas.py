"""The tool that measures classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class ClassAreasTool(Tool):
    """Gives the hectares of each class in a class map, in all or by zone.

    Areas are on the ground, whatever the CRS. A pixel belongs to the zones that hold its centre.

    These are the map's own areas, with its errors. For areas with intervals, see 'Accuracy
    assessment'.
    """

    key = "classareas"
    title = "Class areas"
    section = "Assess"
    keywords = "area, hectares, zonal statistics, tabulate, cover, classification report"

    def parameters(self) -> Sequence[p.Parameter]:
        field_help = "Zones with the same value count as one. Empty gives each feature's id."
        return [
            p.class_map(),
            p.vector(
                "ZONES", "Zones", "Stands, parcels or districts, in any CRS.", True, p.POLYGONS
            ),
            p.field("FIELD", "Zone name field", field_help, "ZONES", optional=True),
            sinks.table_output("OUTPUT", "Class areas", "Pixels, hectares and percent."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.areas import class_areas

        with sinks.outputs(call) as out:
            zones = call.optional_sites("ZONES")
            out.write_table(
                "OUTPUT", *class_areas(call.rasters("INPUT")[0], zones, call.run_context)
            )
