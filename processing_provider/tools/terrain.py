"""The terrain tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ...algorithms.raster.scene import Scene
    from ..call import ToolCall


class TerrainTool(FeatureTool):
    """Gives elevation, slope and aspect, on the elevation model's grid or on an image's.

    Slope is in degrees, and right in any CRS, degrees included. Aspect is the direction that the
    ground faces, in degrees clockwise from north, and -1 where it is flat.

    Classifiers do not need this tool: give them the elevation model itself.
    """

    key = "terrain"
    title = "Terrain"
    section = "Features"
    product = "Terrain"
    keywords = "dem, dtm, slope, aspect, elevation, topography"
    saves_model = False
    grid_inputs = ("REFERENCE", "INPUT")

    def inputs(self) -> Sequence[p.Parameter]:
        unit_help = "0.3048 for heights in feet. Empty takes the file's unit, or else metres."
        return [
            p.raster("INPUT", "Elevation model", "Heights, in the first band."),
            p.raster("REFERENCE", "Reference grid", "The result takes its grid.", optional=True),
            *p.advanced(p.number("Z_FACTOR", "Metres per unit of height", unit_help)),
        ]

    def scene(self, call: ToolCall) -> Scene:
        from ...algorithms.raster.scene import Scene, for_grid

        dem, unit = call.rasters("INPUT")[0], call.optional_number("Z_FACTOR")
        return Scene(
            for_grid(call.raster("REFERENCE") or dem), dem=dem, metres_per_height_unit=unit
        )

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_bands
        from ...algorithms.raster.scene import DEM

        write_bands(run, DEM)
