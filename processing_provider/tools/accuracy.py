"""The tool that tests a class map against reference data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ...algorithms.errors import CanopyError
from .. import parameters as p
from .. import sinks
from ..families import ACCURACY_FIGURES, name_field_parameter
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall

_STRATIFIED = "The points are a stratified random sample"


class AccuracyTool(Tool):
    """Assesses a class map against reference points, polygons or a raster.

    It reports the confusion matrix, the overall, user's and producer's accuracy, F1 and kappa.
    Classes are matched by name if both sides have names, and otherwise by value. The log shows how
    values were paired, and the tool stops if another pairing clearly fits better, or if a label
    misspells a class. For a map of one species, all other species count as 'Not found'.

    With a stratified random sample, it weights the points by area and adds error-adjusted areas
    with 95 % confidence intervals (Olofsson and others, 2014). Points from 'Stratified random
    sample' are recognised and scored on their field 'reference'. They remain valid after the map's
    classes are merged.
    """

    key = "accuracy"
    title = "Accuracy assessment"
    section = "Assess"
    keywords = "confusion matrix, error matrix, kappa, validation, olofsson, area estimation"
    figures: ClassVar[dict[str, str]] = {
        **ACCURACY_FIGURES,
        "ACCURACY_LOW": "Lower bound of the overall accuracy (95 %)",
        "ACCURACY_HIGH": "Upper bound of the overall accuracy (95 %)",
    }
    implies_class_field = True

    def parameters(self) -> list[p.Parameter]:
        stratified_help = (
            "Tick this if the points were drawn at random within each class of this map. With "
            "other strata, the layer needs the fields 'stratum' and 'weight' (the area that a "
            "point represents)."
        )
        field_help = (
            "This field holds each site's true class. If it is empty, 'reference' is used for a "
            "stratified sample, and 'class' for other layers."
        )
        group_help = "Sites with the same value count as one independent observation."
        return [
            p.class_map(),
            p.vector("VALIDATION", "Reference sites", "They must not be training sites.", True),
            p.field("FIELD", "Class field", field_help, "VALIDATION", True),
            p.raster("REFERENCE", "Reference raster", "It replaces the sites.", optional=True),
            p.flag("STRATIFIED", _STRATIFIED, stratified_help),
            *p.advanced(
                name_field_parameter("VALIDATION"),
                p.field("GROUP", "Group field", group_help, "VALIDATION", True),
            ),
            sinks.table_output("OUTPUT", "Confusion matrix", "Each row is a class of the map."),
            p.report_output("It shows the matrix, the accuracy of each class, and the areas."),
        ]

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.accuracy import assess

        if call.has("VALIDATION") == call.has("REFERENCE"):
            raise CanopyError("Give either reference sites or a reference raster.")
        if call.has("VALIDATION") and not call.sites("VALIDATION").class_field:
            raise CanopyError("Choose the class field of the reference sites.")
        reference = call.raster("REFERENCE") or call.sites("VALIDATION")
        stratified = call.flag("STRATIFIED")
        if not stratified:  # a "no" would mislead, since our own samples need no tick
            call.settings.pop(f"{_STRATIFIED} (STRATIFIED)", None)
        with sinks.outputs(call) as out:
            source, report = call.rasters("INPUT")[0], out.path("REPORT")
            result = assess(source, reference, stratified, report, call.run_context, call.settings)
            out.write_table("OUTPUT", *result.table())
        best = result.best
        return dict(zip(self.figures, (best.overall, best.kappa, best.mean_f1, *result.interval)))
