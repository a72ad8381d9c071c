"""Copies a raster between GeoPackages with SQL, since GDAL cannot do that within a transaction."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ..raster.writer import CONTENT_KEY

# The tables that describe a raster, each with the column that names it.
_DESCRIPTIONS = {
    "gpkg_contents": "table_name",
    "gpkg_tile_matrix_set": "table_name",
    "gpkg_tile_matrix": "table_name",
    "gpkg_2d_gridded_coverage_ancillary": "tile_matrix_set_name",
    "gpkg_2d_gridded_tile_ancillary": "tpudt_name",
    "gpkg_extensions": "table_name",
    "gpkg_metadata_reference": "table_name",
}
_TILE_COLUMNS = (
    "id INTEGER PRIMARY KEY AUTOINCREMENT, zoom_level INTEGER NOT NULL, "
    "tile_column INTEGER NOT NULL, tile_row INTEGER NOT NULL, tile_data BLOB NOT NULL, "
    "UNIQUE (zoom_level, tile_column, tile_row)"
)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def query(database: Any, sql: str, *values: str) -> list[list[Any]]:
    """Run SQL in which each {} stands for the next of `values`, which must be quoted already."""
    result = database.ExecuteSQL(sql.format(*values) if values else sql)
    if result is None:
        return []
    try:
        return [[row.GetField(index) for index in range(row.GetFieldCount())] for row in result]
    finally:
        database.ReleaseResultSet(result)


def raster_contents(database: Any) -> dict[str, str]:
    """The text of each raster's metadata, by the raster's name in lower case."""
    tables = _tables(database, "main")
    if "gpkg_tile_matrix_set" not in tables:
        return {}
    names = query(database, "SELECT table_name FROM gpkg_tile_matrix_set")
    contents = {row[0].lower(): "" for row in names}
    if {"gpkg_metadata", "gpkg_metadata_reference"} <= tables:
        sql = "SELECT table_name, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id"
        for name, text in query(database, sql):
            if name and name.lower() in contents:
                contents[name.lower()] += text
    return contents


def content_mark(metadata: str | None) -> str:
    """The part of a raster's metadata that holds `CONTENT_KEY` and its value."""
    return "".join(re.findall(f'"{CONTENT_KEY}">[^<]*<', metadata or "")[:1])


def copy_raster(draft: Path, schema: str, database: Any, table: str) -> None:
    """Copy the only raster of `draft`, which is attached as `schema`, over `table`."""
    name, quoted = literal(table), _identifier(table)
    present, offered = _tables(database, "main"), _tables(database, schema)
    for owner, sql in query(database, "SELECT tbl_name, sql FROM {}.sqlite_master", schema):
        if sql and owner in {*_DESCRIPTIONS, "gpkg_metadata"} - present:
            query(database, sql)
    _drop_raster(database, table)
    ((source,),) = query(database, "SELECT table_name FROM {}.gpkg_tile_matrix_set", schema)
    query(database, "CREATE TABLE main.{} ({})", quoted, _TILE_COLUMNS)
    query(database, "INSERT INTO main.{} SELECT * FROM {}.{}", quoted, schema, _identifier(source))
    changed = {"srs_id": _crs_id(draft, database), "id": "NULL"}
    changed["identifier"] = "NULL" if _has_identifier(database, name) else name
    if "gpkg_metadata" in offered:
        ((last,),) = query(database, "SELECT coalesce(max(id), 0) + 0 FROM main.gpkg_metadata")
        _copy_rows(database, schema, "gpkg_metadata", {"id": f"id + {last}"}, "1")
        changed["md_file_id"] = f"md_file_id + {last}"
    for described, column in _DESCRIPTIONS.items():
        if described in offered:
            rows = f"{column} = {literal(source)}"
            _copy_rows(database, schema, described, {**changed, column: name}, rows)
    if "gpkg_extensions" in offered:  # those that the added tables themselves need
        known = "SELECT coalesce(table_name, '') FROM main.gpkg_extensions"
        rows = f"table_name LIKE 'gpkg%' AND column_name IS NULL AND table_name NOT IN ({known})"
        _copy_rows(database, schema, "gpkg_extensions", {}, rows)


def _drop_raster(database: Any, table: str) -> None:
    present, name = _tables(database, "main"), literal(table)
    if table.lower() not in raster_contents(database):
        return
    if "gpkg_metadata_reference" in present:
        sql = (
            "DELETE FROM main.gpkg_metadata WHERE id IN (SELECT md_file_id FROM "
            "main.gpkg_metadata_reference GROUP BY 1 HAVING min(lower(table_name) IS lower({})))"
        )
        query(database, sql, name)
    for described, column in reversed(_DESCRIPTIONS.items()):
        if described in present:
            sql = "DELETE FROM main.{} WHERE lower({}) = lower({})"
            query(database, sql, described, column, name)
    query(database, "DROP TABLE IF EXISTS main.{}", _identifier(table))


def _copy_rows(database: Any, schema: str, table: str, changed: dict[str, str], rows: str) -> None:
    sql = "SELECT name FROM pragma_table_info({}, {})"
    existing, other = (query(database, sql, literal(table), literal(s)) for s in ("main", schema))
    columns = [row[0] for row in other if row in existing]
    values = ", ".join(changed.get(column, column) for column in columns)
    sql = "INSERT INTO main.{} ({}) SELECT {} FROM {}.{} WHERE {}"
    query(database, sql, table, ", ".join(columns), values, schema, table, rows)


def _crs_id(draft: Path, database: Any) -> str:
    """Return the database's id for the draft's CRS. A temporary layer makes GDAL register it."""
    crs = gdal.Open(str(draft)).GetSpatialRef()
    if crs is None or crs.IsLocal():
        return "-1"
    database.CreateLayer("canopymap_crs", crs, ogr.wkbPoint, ["SPATIAL_INDEX=NO"]).SyncToDisk()
    sql = "SELECT srs_id + 0 FROM main.gpkg_geometry_columns WHERE table_name = 'canopymap_crs'"
    ((number,),) = query(database, sql)
    database.DeleteLayer(database.GetLayerCount() - 1)
    return str(number)


def _has_identifier(database: Any, name: str) -> bool:
    return bool(query(database, "SELECT 1 FROM main.gpkg_contents WHERE identifier = {}", name))


def _tables(database: Any, schema: str) -> set[str]:
    return {row[0] for row in query(database, "SELECT name FROM {}.sqlite_master", schema)}


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
