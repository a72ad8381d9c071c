"""Files that can hold several layers, but cannot safely be given one more."""

from __future__ import annotations

import re
import zipfile
from contextlib import suppress

from osgeo import gdal

from ..errors import CanopyError, comma_list
from ..raster.gdal_errors import gdal_errors
from .database import is_database
from .target import Target

_NAMED_LAYERS = (".nc", ".nc4", ".cdf", ".h5", ".hdf", ".hdf5", ".he5", ".xlsx", ".ods")
_SEVERAL_LAYERS = (".tif", ".tiff", ".kml", ".kmz", ".gml", ".pdf", ".pix", ".ntf", ".fits")


def refuse_other_layers(target: Target) -> None:
    """Raise if replacing the whole file would delete more than an earlier copy of the output."""
    if others := _other_layers(target):
        raise CanopyError(
            f"'{target.typed}' holds other data ({comma_list(others, 4)}), which writing to it would "
            "delete. Choose a new file, or a GeoPackage, where the result is added as a layer."
        )


def _other_layers(target: Target) -> list[str]:
    path, suffix = target.path, target.path.suffix.lower()
    if is_database(path):
        return ["a database"]
    if suffix not in (*_NAMED_LAYERS, *_SEVERAL_LAYERS):
        if not zipfile.is_zipfile(path):
            return []
        vector_parts = [path.name.split(".")[0] + "."] if target.vector else []
        expected = ("model.json", "arrays/", *vector_parts)
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return [name for name in archive.namelist() if not name.startswith(expected)]
        return []
    names = _layer_names(str(path))
    if suffix in _SEVERAL_LAYERS:
        return names if len(names) > 1 else []
    if target.vector:  # a workbook shortens the names of its sheets
        return [name for name in names if name[:31] != target.table[:31]]
    return [name for name in names if not re.fullmatch(r"Band\d+", name)]


def _layer_names(path: str) -> list[str]:
    with suppress(CanopyError), gdal_errors("list a file's layers"):
        dataset = gdal.OpenEx(path, gdal.OF_RASTER | gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        names = [dataset.GetLayer(index).GetName() for index in range(dataset.GetLayerCount())]
        for address, title in dataset.GetSubDatasets():
            names.append(title if address.startswith("GTIFF") else address.rpartition(":")[2])
        if dataset.RasterCount:
            names.append(dataset.GetRasterBand(1).GetMetadataItem("NETCDF_VARNAME"))
        return [name for name in names if name]
    return []
