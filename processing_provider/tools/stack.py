"""The tool that stacks bands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ...algorithms.raster.scene import Scene
    from ..given import Given


class StackTool(FeatureTool):
    """Joins band files or dates, at any resolutions and CRSs, into one stack with named bands.

    Bands keep their names and wavelengths; a band with no name takes its layer's. Coarser layers
    are interpolated, finer ones averaged, and class maps take the nearest pixel.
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
        return [
            p.rasters("LAYERS", "Layers", "In the order that their bands should have."),
            p.raster("REFERENCE", "Reference grid", reference_help, optional=True),
        ]

    def scene(self, given: Given) -> Scene:
        from ...algorithms.jobs.stack import stacked

        return stacked(given.rasters("LAYERS"), given.raster("REFERENCE"))

    def write(self, run: FeatureRun, given: Given) -> None:
        from ...algorithms.jobs.features import write_bands

        write_bands(run)
