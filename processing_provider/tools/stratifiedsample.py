"""The tool that draws random points from a class map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import ALLOCATIONS
from .. import parameters as p
from .. import sinks
from ..tool import Tool
from ..vector_styles import by_class

if TYPE_CHECKING:
    from ..call import ToolCall


class StratifiedSampleTool(Tool):
    """Draws random points in every class of a class map, to validate it or to train from it.

    To validate: type what is really at each point into the field 'reference', then run 'Accuracy
    assessment' with that field. It weights the points and gives areas with 95 % intervals.

    To train from a coarse reference map: also give the image. The points then lie on its pixels,
    and those in one coarse cell share a value in the field 'group'.
    """

    key = "stratifiedsample"
    title = "Stratified random sample"
    section = "Samples"
    keywords = "random points, sampling design, validation, olofsson, strata, reference raster"

    def parameters(self) -> Sequence[p.Parameter]:
        allocation_help = (
            "How points are shared among the classes. The minimum is 50, or less if that would take "
            "over half of the points. Equal suits training."
        )
        share_help = "A fraction of all pixels, such as 0.1. It takes the place of the number."
        image_help = (
            "Draw among this image's pixels, so that a coarse cell can hold several points."
        )
        return [
            p.class_map(),
            p.integer(
                "COUNT", "Number of points", "In all classes together; up to 1,000,000.", 500
            ),
            p.number("SHARE", "Or share of the pixels", share_help),
            p.choice("ALLOCATION", "Allocation", allocation_help, ALLOCATIONS),
            p.raster("IMAGE", "Image to train on", image_help, optional=True),
            *p.advanced(p.seed()),
            sinks.vector_output(
                "OUTPUT",
                "Sample points",
                "In random order. 'weight' is how many pixels a point stands for.",
                sinks.POINTS,
            ),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.stratified import stratified_sample

        with sinks.outputs(call) as out:
            shapes, table, legend = stratified_sample(
                call.rasters("INPUT")[0],
                call.integer("COUNT"),
                call.optional_number("SHARE"),
                call.choice("ALLOCATION"),
                call.raster("IMAGE"),
                call.integer("SEED"),
                call.run_context,
            )
            style = by_class("stratum", legend.entries)
            out.write("OUTPUT", table.columns, zip(shapes, table.rows), "Point", style=style)
