"""The tool that tests a class map against reference data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...algorithms.errors import CanopyError
from .. import parameters as p
from .. import sinks
from ..families import ACCURACY_FIGURES, name_field_parameter
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class AccuracyTool(Tool):
    """Tests any class map against reference points, polygons or a raster.

    You get the confusion matrix, overall, user's and producer's accuracy, F1 and kappa. Classes
    match by name where both sides have names, else by value. The pairing of values is shown, and
    the tool stops if another one plainly fits. For a map of one species, all other species count
    as 'Not found'.

    With a stratified random sample it weights the points by area, and adds error-adjusted areas
    with 95 % intervals (Olofsson and others, 2014). Points from 'Stratified random sample' are
    recognised and scored on their field 'reference'. They still serve after the map's classes were
    merged.
    """

    key = "accuracy"
    title = "Accuracy assessment"
    section = "Assess"
    keywords = "confusion matrix, error matrix, kappa, validation, olofsson, area estimation"
    figures = ACCURACY_FIGURES
    implies_class_field = True

    def parameters(self) -> Sequence[p.Parameter]:
        stratified_help = (
            "The points were drawn at random within each class of this map. If the strata were "
            "others, the layer needs the fields 'stratum' and 'weight' (the area that a point stands for)."
        )
        field_help = (
            "The true class of each site. Empty means the field 'reference' of a stratified "
            "sample, or else the field 'class'."
        )
        group_help = "Sites with the same value count as one observation in the interval."
        return [
            p.class_map(),
            p.vector(
                "VALIDATION", "Reference sites", "Sites that the map was not trained on.", True
            ),
            p.field("FIELD", "Class field", field_help, "VALIDATION", True),
            p.raster("REFERENCE", "Or reference raster", "A class map on any grid.", optional=True),
            p.flag("STRATIFIED", "The points are a stratified random sample", stratified_help),
            *p.advanced(
                name_field_parameter("VALIDATION"),
                p.field("GROUP", "Group field", group_help, "VALIDATION", True),
            ),
            sinks.table_output(
                "OUTPUT", "Confusion matrix", "The map is in rows and the reference in columns."
            ),
            p.report_output("The matrix, accuracies by class, and areas."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.accuracy import assess

        if call.has("VALIDATION") == call.has("REFERENCE"):
            raise CanopyError("Give either reference sites or a reference raster.")
        if call.has("VALIDATION") and not call.sites("VALIDATION").class_field:
            raise CanopyError("Choose the class field of the reference sites.")
        reference = call.raster("REFERENCE") or call.sites("VALIDATION")
        stratified = call.flag("STRATIFIED")
        with sinks.outputs(call) as out:
            source, report = call.rasters("INPUT")[0], out.path("REPORT")
            found = assess(source, reference, stratified, report, call.run_context, call.settings)
            out.write_table("OUTPUT", *found.table())
        best = found.best
        return {"OVERALL_ACCURACY": best.overall, "KAPPA": best.kappa, "MEAN_F1": best.mean_f1}
