"""The tool that draws random points from a class map."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ...algorithms.options import ALLOCATIONS
from .. import parameters as p
from .. import sinks
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class StratifiedSampleTool(Tool):
    """Draws random points in every class of a class map, for validation or for training.

    To validate the map, label the points in the CanopyMap panel, under 'Label sample', or pick the
    true class of each in the field 'reference'. The map's own class is hidden meanwhile. 'Accuracy
    assessment' then weights the points, and estimates areas with 95 % confidence intervals.

    To train from a coarse reference map, also give the image. The points then lie on its pixels,
    and those in one coarse cell have the same value in the field 'group'.
    """

    key = "stratifiedsample"
    title = "Stratified random sample"
    section = "Samples"
    keywords = "random points, sampling design, validation, olofsson, strata, reference raster"

    def parameters(self) -> list[p.Parameter]:
        allocation_help = (
            "This divides the points among the classes. The minimum per class is 50, or fewer if "
            "that would use over half of the points. Equal allocation suits training."
        )
        proportion_help = "A proportion, such as 0.1, replaces the number of points."
        image_help = "Points are drawn from its pixels, so a coarse cell can hold several."
        margin_help = (
            "This replaces the number of points with as many as give the overall accuracy a 95 % "
            "interval of this half-width. A margin of 5 needs about 350 points."
        )
        expected_help = "The margin is planned for this accuracy, from 50 to 95. Lower is safer."
        return [
            p.class_map(),
            p.integer("COUNT", "Number of points", "The total can be up to 1,000,000.", 500),
            p.number("MARGIN", "Margin of error (percentage points)", margin_help),
            p.number("SHARE", "Proportion of pixels", proportion_help),
            p.choice("ALLOCATION", "Allocation", allocation_help, ALLOCATIONS),
            p.raster("IMAGE", "Image to train on", image_help, optional=True),
            p.mask(),
            *p.advanced(
                p.integer("EXPECTED", "Expected accuracy (%)", expected_help, 70), p.seed()
            ),
            sinks.vector_output(
                "OUTPUT",
                "Sample points",
                "They are in random order. Each represents as many pixels as its field 'weight' "
                "says.",
                sinks.POINTS,
            ),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.stratified import stratified_sample
        from ..sample_style import prepare_for_labelling
        from ..vector_styles import by_class

        with sinks.outputs(call) as out:
            shapes, table, legend = stratified_sample(
                call.rasters("INPUT")[0],
                call.integer("COUNT"),
                call.optional_number("SHARE"),
                call.choice("ALLOCATION"),
                call.raster("IMAGE"),
                call.integer("SEED"),
                call.run_context,
                call.raster("MASK"),
                call.optional_number("MARGIN"),
                call.integer("EXPECTED"),
            )
            style = by_class("stratum", legend.entries)
            if not call.has("IMAGE"):
                style = partial(prepare_for_labelling, legend.names, call.rasters("INPUT")[0].path)
            out.write("OUTPUT", table.columns, zip(shapes, table.rows), "Point", style=style)
