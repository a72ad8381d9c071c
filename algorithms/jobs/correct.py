"""Applies hand-drawn corrections to a class map."""

from __future__ import annotations

from ..context import RunContext
from ..errors import CanopyError, counted
from ..mapping.writing import write_classes
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..refining.corrections import Corrections
from ..samples.pixels import ON_NODATA
from ..samples.region import Region
from ..samples.sites import SiteLayer
from ..staging import staged


def correct_map(
    source: RasterInput, layer: SiteLayer, output: str, region: Region, context: RunContext
) -> None:
    old = ClassMap(source, context.part(0, 0.2))
    with staged([output], [*old.files, *layer.files, *region.files]) as (path,):
        corrections = Corrections(layer, old.legend, old.grid, context.part(0.2, 0.2))
        used = corrections.on_values(old, context.part(0.2, 0.3))
        corrections.left_out.keep_only(used, ON_NODATA)
        if not corrections.on_grid:
            raise CanopyError(f"All of '{layer.name}' lies off the image. Check the layer's CRS.")
        for name in corrections.legend.names[len(old.legend) :]:
            context.warn(f"The map had no class '{name}', so it was added.")
        context.info(f"Applying {counted(used.size, 'correction')}.")
        write_classes(
            lambda tile: corrections.apply(old.read(tile), tile),
            corrections.legend,
            path,
            region.on(old.grid, context),
            context.part(0.3, 1),
        )
