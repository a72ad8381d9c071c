"""The terrain tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ...algorithms.raster.scene import Scene
    from ..call import ToolCall


class TerrainTool(FeatureTool):
    """Computes elevation, slope and aspect, on the grid of the elevation model or of an image.

    Slope is in degrees, and is correct in any CRS, including geographic ones. Aspect is the
    direction that the ground faces, in degrees clockwise from north, or -1 where it is flat.

    Classifiers do not need this tool, because they accept the elevation model itself.
    """

    key = "terrain"
    title = "Terrain"
    section = "Features"
    product = "Terrain"
    keywords = "dem, dtm, slope, aspect, elevation, topography"
    saves_model = False
    grid_inputs = ("REFERENCE", "INPUT")

    def inputs(self) -> list[p.Parameter]:
        unit_help = "Type 0.3048 for feet. The default is the file's unit, or else metres."
        return [
            p.raster("INPUT", "Elevation model", "Its first band holds the heights."),
            p.raster("REFERENCE", "Reference grid", "The result has this grid.", optional=True),
            *p.advanced(p.number("Z_FACTOR", "Z factor (metres per unit)", unit_help)),
        ]

    def scene(self, call: ToolCall) -> Scene:
        from ...algorithms.raster.scene import DEM, Scene, open_grid_only

        dem, unit = call.rasters("INPUT")[0], call.optional_number("Z_FACTOR")
        grid = open_grid_only(call.raster("REFERENCE") or dem)
        scene = Scene(grid, dem=dem, metres_per_height_unit=unit)
        # The grid's own bands are left out, since one of them may be called 'elevation' too.
        terrain = (entry for entry in scene.bands.values() if entry.layer == DEM)
        return scene.with_bands({entry.band.name: entry for entry in terrain})

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_bands
        from ...algorithms.raster.scene import DEM

        write_bands(run, DEM)
