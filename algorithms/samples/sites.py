"""Training and reference sites, as plain values."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal, osr

from ..errors import CanopyError, comma_list
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import spatial_reference
from .containers import choose_layers, union_of_layers

# What QGIS and GDAL put in the place of bytes that are not UTF-8.
_UNREADABLE = re.compile("[\ufffd\udc80-\udcff]")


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
    reference: object = None
    stratum_name: object = None
    mask_area: object = None


@dataclass(frozen=True)
class SiteLayer:
    """The sites of one vector layer.

    `styles` holds (label, legend text, '#rrggbb') for a layer that is styled by class. `rivals` are
    shapes of the first class that give no samples, but exclude their pixels from the other classes.
    `is_reference` says that the labels are known not to come from the map that they will test.
    """

    sites: Sequence[Site]
    class_field: str
    name: str = "training"
    styles: Sequence[tuple[object, str, str]] = ()
    files: Sequence[str] = field(default_factory=list)
    group_field: str = ""
    rivals: Sequence[bytes] = ()
    is_reference: bool = False


def read_sites(
    path: str | os.PathLike,
    class_field: str,
    crs: str,
    name_field: str = "",
    group_field: str = "",
    layer_name: str = "",
) -> SiteLayer:
    """Read training or reference sites from a vector file, without QGIS.

    Parameters
    ----------
    path
        Any vector file that GDAL reads. All folders of a KML file are read.
    class_field
        The field that holds the class of each site, as a name or a whole number.
    crs
        The WKT of the image's CRS, to which the sites are reprojected.
    name_field
        A field with a name for each class number.
    group_field
        A field whose equal values mark sites that validation must hold out together.
    layer_name
        The layer to read. It is needed if several layers have the class field, and can also be
        given in the path, as in `sites.gpkg|layername=june`.

    Returns
    -------
    SiteLayer
        The sites with their labels.

    Examples
    --------
    >>> from canopymap.algorithms.raster.scene import Scene
    >>> scene = Scene("resources/sample/landsat7.tif")
    >>> sites = read_sites("resources/sample/polygons.gpkg", "class", scene.grid.crs)
    """
    path, _, layer_in_path = os.fspath(path).partition("|layername=")
    source, layer_name = path, layer_name or layer_in_path
    name, chosen = layer_name or Path(path).stem, (class_field, name_field, group_field)
    with gdal_errors(f"read the layer '{name}'"):
        choice = None if layer_name else choose_layers(source, class_field, True)
        if choice and len(choice.names) > 1:
            source = union_of_layers(source, choice.names)
        elif choice:
            layer_name = choice.names[0]
        dataset = gdal.OpenEx(source, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        layer = dataset.GetLayerByName(layer_name) if layer_name else dataset.GetLayer(0)
        if layer is None:
            raise CanopyError(f"'{path}' has no layer '{layer_name}'.")
        fields = site_fields(chosen, [column.GetName() for column in layer.schema], name)
        from_crs = layer.GetSpatialRef()
        to_image = (
            from_crs and crs and osr.CoordinateTransformation(from_crs, spatial_reference(crs))
        )
        sites = []
        for feature in layer:
            geometry = feature.GetGeometryRef()
            if geometry and to_image:
                geometry.Transform(to_image)
            wkb = bytes(geometry.ExportToIsoWkb()) if geometry else b""
            values = (feature.GetField(column) if column else None for column in fields)
            sites.append(Site(feature.GetFID(), wkb, *values))
    require_readable(typed_texts(sites), name)
    return SiteLayer(sites, class_field, name, files=[path], group_field=fields[2])


def is_sample(fields: Iterable[str]) -> bool:
    """Whether a layer with these fields was made by 'Stratified random sample'."""
    return {"reference", "stratum", "area_share"} <= {name.lower() for name in fields}


def typed_texts(sites: Sequence[Site]) -> set[object]:
    """The different texts in the fields that people type into."""
    values = (value for s in sites for value in (s.label, s.name, s.group, s.reference))
    return {value for value in values if isinstance(value, (str, bytes))}


def require_readable(values: Iterable[object], layer_name: str) -> None:
    """Raise if text was read with the wrong encoding, since its letters are lost."""
    for value in values:
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        if isinstance(text, str) and not text.isascii() and _UNREADABLE.search(text):
            shown = _UNREADABLE.sub("?", text[:40])
            raise CanopyError(
                f"The text of '{layer_name}' is not in the UTF-8 encoding, so it is read as "
                f"'{shown}'. Save the file as UTF-8 (in Excel, 'CSV UTF-8'), or load it in QGIS and "
                "choose its encoding in the layer's properties, under Source."
            )


def site_fields(chosen: Sequence[str], available: Sequence[str], layer_name: str) -> list[str]:
    """The fields behind a site's values, given those `chosen` for its class, name and group."""
    for name in chosen:
        if name and name not in available:
            require_readable(available, layer_name)
            raise CanopyError(
                f"'{layer_name}' has no field '{name}'. It has: {comma_list(available, 30)}."
            )
    names = {name.lower(): name for name in available}
    # Grown and stratified samples have their own groups, which keep near copies out of the test set.
    group = names.get("group", "") if "pixels" in names or "stratum" in names else ""
    sampling = [names.get(name, "") for name in ("stratum", "weight", "area_share")]
    own = ("reference", "name", "mask_area")
    sampling += [names.get(key, "") if is_sample(available) else "" for key in own]
    return [*chosen[:2], chosen[2] or (group if group != chosen[0] else ""), *sampling]
