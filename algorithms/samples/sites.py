"""Training and reference sites, as plain values."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal, osr

from ..errors import CanopyError, listed
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import spatial_reference


class Site(NamedTuple):
    """One feature. `wkb` is in the image's CRS, and empty if there is no geometry."""

    id: int
    wkb: bytes
    label: object
    name: object = None
    group: object = None
    # Of a point in a stratified random sample.
    stratum: object = None
    weight: object = None
    area_share: object = None


@dataclass(frozen=True)
class SiteLayer:
    """`styles` holds (label, legend text, '#rrggbb') for a layer that is styled by class.

    `rivals` are shapes of the first class that give no pixel, but take theirs from any other class.
    """

    sites: Sequence[Site]
    class_field: str
    name: str = "training"
    styles: Sequence[tuple[object, str, str]] = ()
    files: Sequence[str] = field(default_factory=list)
    group_field: str = ""
    rivals: Sequence[bytes] = ()


def read_sites(
    path: str | os.PathLike,
    class_field: str,
    crs: str,
    name_field: str = "",
    group_field: str = "",
    layer_name: str = "",
) -> SiteLayer:
    """Sites from a vector file, in the CRS with the WKT `crs`. For scripts that have no QGIS."""
    name, chosen = layer_name or Path(path).stem, (class_field, name_field, group_field)
    with gdal_errors(f"read the layer '{name}'"):
        dataset = gdal.OpenEx(os.fspath(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layer = dataset.GetLayerByName(layer_name) if layer_name else dataset.GetLayer(0)
        if layer is None:
            raise CanopyError(f"'{path}' has no layer '{layer_name}'.")
        fields = site_fields(chosen, [column.GetName() for column in layer.schema], name)
        own = layer.GetSpatialRef()
        to_image = own and crs and osr.CoordinateTransformation(own, spatial_reference(crs))
        sites = []
        for feature in layer:
            geometry = feature.GetGeometryRef()
            if geometry and to_image:
                geometry.Transform(to_image)
            wkb = bytes(geometry.ExportToIsoWkb()) if geometry else b""
            values = (feature.GetField(column) if column else None for column in fields)
            sites.append(Site(feature.GetFID(), wkb, *values))
    return SiteLayer(sites, class_field, name, files=[os.fspath(path)], group_field=fields[2])


def site_fields(chosen: Sequence[str], found: Sequence[str], layer_name: str) -> list[str]:
    """The fields behind a site's values, given those `chosen` for its class, name and group."""
    for name in chosen:
        if name and name not in found:
            raise CanopyError(f"'{layer_name}' has no field '{name}'. It has: {listed(found, 30)}.")
    own = {name.lower(): name for name in found}
    # Grown and stratified samples say which of them are near copies; ignoring that would leak.
    made = own.get("group", "") if "pixels" in own or "stratum" in own else ""
    sampling = [own.get(name, "") for name in ("stratum", "weight", "area_share")]
    return [*chosen[:2], chosen[2] or (made if made != chosen[0] else ""), *sampling]
