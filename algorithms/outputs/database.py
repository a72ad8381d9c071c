"""Adds layers to a GeoPackage or SQLite file in one transaction. QGIS may have the file open."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ..context import current_context
from ..errors import CanopyError
from ..raster.gdal_errors import gdal_errors
from .raster_tables import copy_raster, literal, query, raster_contents
from .target import Target

_FOR_UPDATE = gdal.OF_VECTOR | gdal.OF_UPDATE | gdal.OF_VERBOSE_ERROR


def is_database(path: Path) -> bool:
    """Whether the file is an SQLite database, as a GeoPackage is."""
    if not path.is_file():
        return False
    # Closing a file drops all of this process's locks on it, and edits in QGIS could then be lost.
    # GDAL does not open a database again if QGIS has it open under exactly this path.
    if gdal.IdentifyDriverEx(str(path), 0, ["GPKG", "SQLite"]):
        return True
    with open(path, "rb") as file:
        return file.read(15) == b"SQLite format 3"


def layers_in(path: Path) -> dict[str, str | None]:
    """Layers by name in lower case, as SQLite compares names.

    The value is None for a vector layer. For a raster it is the text of its metadata.
    """
    with gdal_errors(f"open '{path.name}'"):
        # Opening it read-only would refuse a file with no layers.
        dataset = gdal.OpenEx(str(path), _FOR_UPDATE)
        try:
            names = [dataset.GetLayer(index).GetName() for index in range(dataset.GetLayerCount())]
            return {**dict.fromkeys(map(str.lower, names)), **raster_contents(dataset)}
        finally:
            del dataset


def require_writable(path: Path) -> None:
    """Raise if another program is in the middle of writing to the database."""
    with gdal_errors(f"write to '{path}', which may be in use by another program"):
        dataset = gdal.OpenEx(str(path), _FOR_UPDATE)
        try:
            dataset.StartTransaction()
            query(dataset, "CREATE TABLE canopymap_trial (id INTEGER)")
            dataset.RollbackTransaction()
        finally:
            del dataset


def table_for(target: Target, layers: dict[str, str | None], content: str = "") -> str:
    """Choose the layer that an output is written to. Only a result of the same kind is replaced.

    `content` is the text that marks such a raster in its metadata.
    """

    def is_free(name: str) -> bool:
        if name.lower() not in layers:
            return True
        metadata = layers[name.lower()]
        if target.vector or metadata is None:
            return target.vector and metadata is None
        return bool(target.layer) or bool(content and content in metadata)

    if is_free(target.table):
        return target.table
    if target.layer:
        kind = "raster" if target.vector else "vector"
        raise CanopyError(
            f"'{target.typed}' has a {kind} layer called '{target.layer}'. Choose another name."
        )
    return next(filter(is_free, (f"{target.table}_{number}" for number in count(2))))


@contextmanager
def layers_added(path: Path, drafts: Sequence[tuple[Target, Path, str]]) -> Iterator[None]:
    """Copy each (target, draft, table) into the database. Commit if the block raises no error."""
    opened, doing = [], f"write to '{path}'"
    try:
        with gdal_errors(doing):
            opened.append(gdal.OpenEx(str(path), _FOR_UPDATE))
            for number, (target, draft, _) in enumerate(drafts):
                if not target.vector:
                    query(opened[0], f"ATTACH {literal(str(draft))} AS draft{number}")
            opened[0].StartTransaction()
        for number, (target, draft, table) in enumerate(drafts):
            with gdal_errors(doing):
                if target.vector:
                    _copy_vector(draft, opened[0], table)
                else:
                    copy_raster(draft, f"draft{number}", opened[0], table)
                _drop_styles(opened[0], table)
        current_context().check()
        yield
        with gdal_errors(doing):
            opened[0].CommitTransaction()
    except BaseException:
        with suppress(CanopyError), gdal_errors(doing):
            for dataset in opened:
                dataset.RollbackTransaction()
        raise
    finally:
        dataset = None
        with suppress(CanopyError), gdal_errors(doing):
            opened.clear()


def _copy_vector(draft: Path, database: Any, table: str) -> None:
    """Copy feature by feature, since gdal.VectorTranslate commits a cancelled copy in GDAL 3.6."""
    source = gdal.OpenEx(str(draft), gdal.OF_VECTOR)
    layer, context = source.GetLayer(0), current_context()
    options = ["OVERWRITE=YES", f"FID={layer.GetFIDColumn()}"]
    if database.GetDriver().ShortName == "SQLite":
        options.append("LAUNDER=NO")
    if layer.GetGeometryColumn():
        options.append(f"GEOMETRY_NAME={layer.GetGeometryColumn()}")
    copy = database.CreateLayer(table, layer.GetSpatialRef(), layer.GetGeomType(), options)
    copy.CreateFields(layer.schema)
    row = ogr.Feature(copy.GetLayerDefn())
    for number, feature in enumerate(layer):
        if not number % 2000:
            context.check()
        row.SetFrom(feature)
        row.SetFID(feature.GetFID())
        copy.CreateFeature(row)


def _drop_styles(database: Any, table: str) -> None:
    """Delete the saved styles of the replaced layer, which would hide the new layer's classes."""
    styles = database.GetLayerByName("layer_styles")
    rows = styles or ()
    for number in [r.GetFID() for r in rows if str(r["f_table_name"]).lower() == table.lower()]:
        styles.DeleteFeature(number)
