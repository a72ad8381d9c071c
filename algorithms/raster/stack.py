"""Several rasters as one stack of named bands."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from .. import limits
from ..errors import CanopyError
from ..options import normalised_name, unique_names
from .scene import IMAGE, RasterInput, Scene, open_grid_only
from .source import Raster


def stacked(
    layers: Sequence[RasterInput],
    reference: RasterInput | None = None,
    resampling: str = "automatic",
) -> Scene:
    """All the layers' bands, on the grid of `reference` or else of the finest in the first's CRS.

    A band keeps its own name unless it has none or another layer uses it too. `resampling` is for
    continuous bands: categorical bands and angles always take the nearest pixel.
    """
    if not layers:
        raise CanopyError("Give at least one layer.")
    frame = open_grid_only(reference) if reference else finest([*map(open_grid_only, layers)])
    scene = Scene(frame, layers, resampling=resampling)
    entries = [entry for entry in scene.bands.values() if entry.layer != IMAGE]
    limits.require_range("The number of bands", len(entries), 1, limits.BANDS)
    uses = Counter(normalised_name(entry.band.label) for entry in entries)
    names = []
    for layer, band in entries:
        raster = scene.layers[layer].raster
        if band.label and uses[normalised_name(band.label)] == 1:
            names.append(band.label)
        elif not band.label and len(raster.bands) == 1:
            names.append(raster.layer_name)
        else:
            names.append(f"{raster.layer_name}: {band.name}")
    return scene.with_bands(dict(zip(unique_names(names), entries)))


def finest(rasters: Sequence[Raster]) -> Raster:
    """The raster with the smallest pixels among those in the CRS of the first."""
    grids = [raster.grid for raster in rasters]
    # Rounded, so that the first of equally fine layers wins.
    areas = [
        float(f"{g.typical_pixel_area():.2g}") if g.same_crs(grids[0]) else math.inf for g in grids
    ]
    return rasters[areas.index(min(areas))]
