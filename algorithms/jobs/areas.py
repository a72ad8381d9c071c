"""Areas by class, and by zone."""

from __future__ import annotations

import numpy as np

from ..area_units import rounded_areas
from ..assessment.areas import ZoneAreas, tally_map, tally_zones
from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..samples.labels import label_text
from ..samples.sites import SiteLayer
from ..tables import ResultTable

_COLUMNS = {
    "class": str,
    "value": int,
    "pixels": int,
    "hectares": float,
    "percent": float,
    "square_m": float,
}


def class_areas(
    source: RasterInput, zones: SiteLayer | None = None, context: RunContext | None = None
) -> ResultTable:
    """A table of the area of each class, per zone if `zones` are given.

    Polygons with the same label form one zone. Without a class field, each feature is a zone.
    """
    context = context or RunContext()
    class_map = ClassMap(source, context.part(0, 0.3))
    legend = class_map.legend
    if zones:
        names, areas = _by_zone(class_map, zones, context.part(0.3, 1))
    else:
        tally = tally_map(class_map, context.part(0.3, 1))
        present = np.arange(len(legend) + bool(tally.pixels[-1]))
        area = tally.pixels * np.nan if tally.square_metres is None else tally.square_metres
        names, areas = [], ZoneAreas(present * 0, present, tally.pixels[present], area[present])
    measured = not np.isnan(areas.square_metres).any()
    if not measured:
        context.warn(f"'{class_map.name}' has no CRS, so areas are in pixels only.")
    sizes = areas.square_metres if measured else areas.pixels
    percents = 100 * sizes / np.maximum(np.bincount(areas.zones, sizes), 1e-300)[areas.zones]
    # Another tool's value for unclassified pixels is not the one that a legend would pick.
    classes = [*([entry.name, entry.value] for entry in legend.classes), ["Unclassified", None]]
    hectares, square_metres = rounded_areas(areas.square_metres)
    counts = (column.tolist() for column in (areas.zones, areas.classes, areas.pixels))
    rows = [
        [*names[zone : zone + 1], *classes[index], *figures]
        for zone, index, *figures in zip(
            *counts, hectares, percents.round(4).tolist(), square_metres
        )
    ]
    return ResultTable([("zone", str), *_COLUMNS.items()] if zones else [*_COLUMNS.items()], rows)


def _by_zone(
    class_map: ClassMap, zones: SiteLayer, context: RunContext
) -> tuple[list[str], ZoneAreas]:
    labels = [site.label if zones.class_field else site.id for site in zones.sites]
    # Unlike classes, stands '01' and '1', or '3a' and '3A', may well be different ones.
    numbers: dict[object, int] = {}
    zone_of = np.array(
        [numbers.setdefault(label_text(label), len(numbers)) for label in labels], int
    )
    names = [label_text(labels[first]) for first in np.unique(zone_of, return_index=True)[1]]
    areas = tally_zones(class_map, [site.wkb for site in zones.sites], zone_of, context)
    if not areas.zones.size:
        raise CanopyError(f"No zone of '{zones.name}' lies on the map. Check the layer's CRS.")
    empty = np.setdiff1d(zone_of, areas.zones)
    if empty.size:
        context.warn(
            f"Left out of '{zones.name}': {counted(empty.size, 'zone')} with no geometry, off the "
            f"map or on nodata: {comma_list(names[index] for index in empty)}."
        )
    return names, areas
