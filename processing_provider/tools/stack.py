"""The tool that stacks bands."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ...algorithms.raster.scene import Scene
    from ..call import ToolCall

RESAMPLINGS = ("automatic", "nearest neighbour", "bilinear", "cubic", "average")


class StackTool(FeatureTool):
    """Combines band files or dates, of any resolution and CRS, into one raster with named bands.

    Bands keep their names and wavelengths, and an unnamed band takes the name of its layer. Coarser
    layers are interpolated, and finer ones are averaged. Categorical bands (class maps, SCL and QA
    bands) and aspect always use the nearest neighbour. Categorical bands stay categorical in the
    stack.
    """

    key = "stack"
    title = "Stack bands"
    section = "Prepare"
    product = "Stack"
    keywords = "band set, layer stack, merge, composite, resample, align, dates, multitemporal"
    saves_model = False
    grid_inputs = ("REFERENCE", "LAYERS")

    def inputs(self) -> list[p.Parameter]:
        reference_help = (
            "The result has this grid. The default is the finest grid in the first layer's CRS."
        )
        resampling_help = (
            "This method resamples continuous bands. Automatic is bilinear for coarser layers and "
            "the average for finer ones. Nearest neighbour keeps the original values."
        )
        return [
            p.rasters("LAYERS", "Layers", "Their bands are stacked in this order."),
            p.raster("REFERENCE", "Reference grid", reference_help, optional=True),
            p.optional(p.choice("RESAMPLING", "Resampling", resampling_help, RESAMPLINGS)),
        ]

    def scene(self, call: ToolCall) -> Scene:
        from ...algorithms.raster.stack import stacked

        resampling = call.choice("RESAMPLING") if call.has("RESAMPLING") else "automatic"
        return stacked(call.rasters("LAYERS"), call.raster("REFERENCE"), resampling)

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_bands

        write_bands(run)
