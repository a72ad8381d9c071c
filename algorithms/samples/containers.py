"""Chooses what to read from a vector file that has several layers."""

from __future__ import annotations

import html
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal, ogr

from ..errors import CanopyError, comma_list

# These repeat the vertices of a GPX file's routes and tracks, or hold QGIS's own settings.
_AUXILIARY = ("route_points", "track_points", "layer_styles", "qgis_projects")


class LayerChoice(NamedTuple):
    """`names` has one layer, or all the folders of a KML file. `note` says what was chosen."""

    names: list[str]
    note: str


def choose_layers(path: str, field: str, needs_geometry: bool) -> LayerChoice | None:
    """Choose the layers to read, or return None if there is no choice. Raise if it is ambiguous.

    Empty layers are skipped, and so are those without the `field` that the tool needs.
    """
    dataset = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
    layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
    if len(layers) < 2:
        return None
    filled = [each for each in layers if each.GetName() not in _AUXILIARY and each.GetNextFeature()]
    names, file_name = [each.GetName() for each in filled], Path(path).name
    if len(filled) < 2:
        return LayerChoice(names, "") if filled else None
    if dataset.GetDriver().ShortName in ("KML", "LIBKML"):
        return LayerChoice(
            names, f"All {len(names)} folders of '{file_name}' were read: {comma_list(names)}."
        )
    suitable = [
        each.GetName()
        for each in filled
        if not (needs_geometry and each.GetGeomType() == ogr.wkbNone)
        and not (field and each.GetLayerDefn().GetFieldIndex(field) < 0)
    ]
    if len(suitable) != 1:
        raise CanopyError(
            f"'{file_name}' has several layers: {comma_list(names, 30)}. Choose one: load it in QGIS, or "
            f"add its name to the path, as in {file_name}|layername={(suitable or names)[0]}. To use "
            "several, join them first with 'Merge vector layers'."
        )
    missing = " or ".join(
        filter(None, ["geometry" if needs_geometry else "", field and f"field '{field}'"])
    )
    others = comma_list(name for name in names if name not in suitable)
    note = f"The layer '{suitable[0]}' of '{file_name}' was read."
    return LayerChoice(suitable, f"{note} The other layers ({others}) have no {missing}.")


def union_of_layers(path: str, names: list[str]) -> str:
    """A source that GDAL opens as one layer, which has the features of all these layers."""
    members = "".join(
        f'<OGRVRTLayer name="{html.escape(name)}"><SrcDataSource shared="1">{html.escape(path)}'
        "</SrcDataSource></OGRVRTLayer>"
        for name in names
    )
    union = f'<OGRVRTUnionLayer name="{html.escape(Path(path).stem)}">{members}</OGRVRTUnionLayer>'
    return f"<OGRVRTDataSource>{union}</OGRVRTDataSource>"
