"""The tool that merges and renames classes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class RecodeTool(Tool):
    """Merges, renames, renumbers or removes the classes of a map.

    Classes that are not in the table stay unchanged. Rows with the same new class are merged.
    """

    key = "recode"
    title = "Recode classes"
    section = "Refine"
    keywords = "reclassify, merge classes, rename, remap, legend"

    def parameters(self) -> list[p.Parameter]:
        table_help = (
            "Under From, type names or values, such as oak; ash or 2-3. Under To, type a name, a "
            "value, nodata or unclassified. Scripts can also give lines such as: oak; ash -> "
            "broadleaf."
        )
        table = p.table("TABLE", "Classes", table_help, ["From", "To"])
        return [p.class_map(), table, *p.class_map_output("Recoded map")]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.recode import recode
        from ...algorithms.refining.recoding import table_rows

        rows = table_rows(call.cells("TABLE"))
        recode(call.rasters("INPUT")[0], rows, call.path("OUTPUT"), call.region, call.run_context)
