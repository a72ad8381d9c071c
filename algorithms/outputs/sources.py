"""Finds every file that an input reads, directly or through other files."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from osgeo import gdal

from ..errors import CanopyError
from ..raster.gdal_errors import gdal_errors
from .side_files import is_known_format, listed_files

_REMOTE = re.compile(r"(https?|ftp)://|/vsi(curl|s3|gs|az|adls|oss|swift|hdfs|webhdfs)")
_PATH_STARTS = re.compile(r'^|://|/vsi\w+(?=/)/?|[:,"{]')
_PATH_ENDS = re.compile(r'[:"}|?/\\]|$')
_VRT = re.compile(r"<(VRTDataset|OGRVRTDataSource|GDALTileIndexDataset)")
_VRT_SOURCES = re.compile(
    r"<(?:SourceFilename|SourceDataset|SrcDataSource|IndexDataset)([^>]*)>(?:<!\[CDATA\[)?(.*?)(?:]]>)?</",
    re.IGNORECASE | re.DOTALL,
)
_RELATIVE = re.compile(r"relativeToVRT\s*=\s*.(1|true|yes|on)", re.IGNORECASE)


def files_read(sources: Iterable[str]) -> set[str]:
    """The files on disk that paths or GDAL connection strings read, also through nested VRTs."""
    waiting, visited, files = [(os.fspath(source), "") for source in sources], set(), set()
    while waiting:
        source, folder = entry = waiting.pop()
        if entry in visited or not source:
            continue
        visited.add(entry)
        if _VRT.search(source):  # the text of a VRT serves as its name
            waiting += _vrt_sources(source, "")
        elif not _REMOTE.search(source):
            for path in _paths_in(source, folder):
                real = os.path.normpath(path) if path.startswith("/vsi") else os.path.realpath(path)
                if real not in files:
                    files.add(real)
                    waiting += _references(path)
    return {path for path in files if os.path.exists(path)}


def _paths_in(source: str, folder: str) -> Iterator[str]:
    """The paths within a name such as NETCDF:"a.nc":b or /vsizip/a.zip/b.tif."""
    whole = os.path.join(folder, source)
    if os.path.exists(whole):
        yield whole
        return
    if whole.startswith("/vsi"):
        yield whole.partition("|")[0]
    for start in _PATH_STARTS.finditer(source):
        for end in _PATH_ENDS.finditer(source, start.end()):
            path = os.path.join(folder, source[start.end() : end.start()])
            if os.path.isfile(path):
                yield path


def _references(path: str) -> list[tuple[str, str]]:
    """The sources that a file names, each with the folder that it is relative to."""
    if _VRT.search(_text(path, 2048)):
        text = _text(path, gdal.VSIStatL(path).size)
        # GDAL versions differ on where the sources of a linked VRT lie.
        folders = {os.path.dirname(path)}
        if os.path.islink(path):
            folders.add(os.path.dirname(os.path.realpath(path)))
        return [source for folder in folders for source in _vrt_sources(text, folder)]
    if re.search(r"\.gti\.(gpkg|fgb)$", path, re.IGNORECASE):
        return [(tile, os.path.dirname(path)) for tile in _indexed_tiles(path)]
    return [] if is_known_format(path) else [(file, "") for file in listed_files(path)]


def _vrt_sources(text: str, folder: str) -> list[tuple[str, str]]:
    return [
        (html.unescape(name.strip()), folder if _RELATIVE.search(attributes) else "")
        for attributes, name in _VRT_SOURCES.findall(text)
    ]


def _indexed_tiles(path: str) -> list[str]:
    with suppress(CanopyError), gdal_errors("read a tile index"):
        index = gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)
        rows = index.GetLayer(0)
        return [value for row in rows for value in row.items().values() if isinstance(value, str)]
    return []


def _text(path: str, size: int) -> str:
    """The start of a file, which may lie in an archive."""
    if path.lower().endswith((".gpkg", ".sqlite", ".db")):  # closing one would drop SQLite's locks
        return ""
    with suppress(CanopyError), gdal_errors("read a file"):
        if file := gdal.VSIFOpenL(path, "rb"):
            try:
                return bytes(gdal.VSIFReadL(1, size, file) or b"").decode(errors="replace")
            finally:
                gdal.VSIFCloseL(file)
    return ""
