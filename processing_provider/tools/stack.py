"""The tool that stacks bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ...algorithms.raster.scene import Scene
    from ..call import ToolCall

RESAMPLINGS = ("automatic", "nearest neighbour", "bilinear", "cubic", "average")


class StackTool(FeatureTool):
    """Joins band files or dates, at any resolutions and CRSs, into one stack with named bands.

    Bands keep their names and wavelengths; a band with no name takes its layer's. Coarser layers
    are interpolated and finer ones averaged. Categorical bands (class maps, SCL and QA bands) and
    aspect always take the nearest pixel, and categorical bands stay categorical in the stack.
    """

    key = "stack"
    title = "Stack bands"
    section = "Prepare"
    product = "Stack"
    keywords = "band set, layer stack, merge, composite, resample, align, dates, multitemporal"
    saves_model = False
    grid_inputs = ("REFERENCE", "LAYERS")

    def inputs(self) -> Sequence[p.Parameter]:
        reference_help = (
            "The result takes its grid. Empty means the finest of those in the first layer's CRS."
        )
        resampling_help = (
            "How continuous bands are brought onto the grid. Automatic is bilinear for coarser "
            "layers and the average for finer ones. Nearest neighbour keeps the original values."
        )
        return [
            p.rasters("LAYERS", "Layers", "In the order that their bands should have."),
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
