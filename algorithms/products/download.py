"""Finds a product's files in an archive or a folder. Nothing is unpacked."""

from __future__ import annotations

import os
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple, TypeVar

from osgeo import gdal

from ..context import current_context
from ..errors import CanopyError, comma_list
from ..raster.gdal_errors import gdal_errors

AnyPath = TypeVar("AnyPath", bound=PurePath)
_METADATA = re.compile(r"(?i)MTD_MSIL(1C|2A)\.xml|[^.].*_MTL\.(txt|xml|json)")
_LANDSAT_ID = re.compile(r"(?i)L[COTE]0\d_L[12][A-Z]{2}_\d{6}_\d{8}_\d{8}_\d\d_[A-Z\d]{2}")
_ARCHIVE = re.compile(r"(?i)[^.].*\.(zip|tar|gz|tgz)")


class Download(NamedTuple):
    """The name of a product's metadata file, and GDAL's path for each file name in lower case."""

    metadata: str
    files: dict[str, str]


def find_download(path: str) -> Download:
    """The files of the one product that `path` holds or belongs to."""
    given = Path(os.path.abspath(path))
    if not given.exists():
        raise CanopyError(f"The product '{path}' does not exist.")
    if given.is_file() and _ARCHIVE.fullmatch(given.name):
        status = given.stat()
        members = _members(given, status.st_size, status.st_mtime_ns)
        metadata: PurePath = _only(_metadata_among(members), given)
    else:
        metadata = _only(_in_folder(given) if given.is_dir() else _around(given), given)
        if _ARCHIVE.fullmatch(metadata.name):
            return find_download(str(metadata))
        folder = Path(metadata.parent)
        members = {file: str(file) for file in (*folder.glob("*"), *folder.glob("GRANULE/**/*"))}
    own = (file for file in sorted(members) if metadata.parent in file.parents)
    return Download(metadata.name, {file.name.lower(): members[file] for file in own})


def is_product(path: str) -> bool:
    """Whether `path` is the archive, the folder or the metadata file of a product."""
    with suppress(CanopyError, OSError, ValueError):
        is_image = path.lower().endswith((".jp2", ".tif", ".tiff"))
        return bool(path and not is_image and find_download(path))
    return False


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Set this thread's GDAL options for the file `name`. GDAL then leaves no note beside a .tar.gz."""
    threads = "2" if name.endswith(".jp2") else "1"  # see `bands._read_in_cells`
    options = {"CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO", "GDAL_NUM_THREADS": threads}
    earlier = {key: gdal.GetThreadLocalConfigOption(key, None) for key in options}
    try:
        for key, value in options.items():
            gdal.SetThreadLocalConfigOption(key, value)
        yield
    finally:
        for key, value in earlier.items():
            gdal.SetThreadLocalConfigOption(key, value)


def _only(found: list[AnyPath], given: Path) -> AnyPath:
    if len(found) > 1:
        names = (each.parent.name if each.name.startswith("MTD_") else each.name for each in found)
        raise CanopyError(
            f"'{given.name}' holds {len(found)} products: {comma_list(names, 4)}. Give one of them. "
            "To import them all, press 'Run as Batch Process'."
        )
    if not found:
        raise CanopyError(
            f"'{given.name}' is not a Sentinel-2 or Landsat product, or its metadata file is "
            "missing. Sentinel-2 needs MTD_MSIL1C.xml or MTD_MSIL2A.xml, and Landsat needs the file "
            "that ends in _MTL.txt. For other images, use 'Stack bands' and 'Convert to reflectance'."
        )
    return found[0]


@lru_cache(maxsize=4)
def _members(archive: Path, _size: int, _changed: int) -> dict[PurePath, str]:
    """GDAL's path for each file of an archive. Listing a .tar.gz reads all of it, so it is cached."""
    members: dict[PurePath, str] = {}
    try:
        with archive.open("rb") as file, gdal_errors("list the archive"):
            start = file.read(2)
            if start == b"PK":
                root = (
                    f"/vsizip/{archive}" if archive.suffix == ".zip" else f"/vsizip/{{{archive}}}"
                )
                return {PurePosixPath(n): f"{root}/{n}" for n in gdal.ReadDirRecursive(root)}
        # GDAL's own reader cuts Sentinel-2's long names in tar files that macOS or Python wrote.
        whole = f"/vsigzip/{archive}" if start == b"\x1f\x8b" else archive
        with tarfile.open(archive, "r:gz" if start == b"\x1f\x8b" else "r:") as tar:
            for member in filter(tarfile.TarInfo.isfile, tar):
                current_context().check()
                part = f"/vsisubfile/{member.offset_data}_{member.size},{whole}"
                members[PurePosixPath(member.name)] = part if member.size else ""
    except (CanopyError, OSError, EOFError, TypeError, tarfile.TarError, zlib.error):
        raise CanopyError(
            f"The archive '{archive.name}' is damaged or incomplete. Download it again."
        ) from None
    return members


def _in_folder(folder: Path) -> list[Path]:
    """The metadata files nearest to the top or, if there is none, the archives at the top."""
    # Unpacking often puts a product into one or two more folders.
    for pattern in ("*", "*/*", "*/*/*"):
        if found := _metadata_among(folder.glob(pattern)):
            return found
    return sorted(file for file in folder.glob("*") if _ARCHIVE.fullmatch(file.name))


def _around(file: Path) -> list[Path]:
    """The metadata of the product that a file, such as a band or manifest.safe, is part of."""
    if _METADATA.fullmatch(file.name):
        return [file]
    if product := _LANDSAT_ID.match(file.name):
        return _metadata_among(file.parent.glob(f"{product[0]}_*"))
    tops = [folder.parent for folder in file.parents if folder.name == "GRANULE"]
    if file.name in ("manifest.safe", "INSPIRE.xml"):
        tops = [file.parent]
    return _metadata_among(tops[0].glob("MTD_*")) if tops else []


def _metadata_among(paths: Iterable[AnyPath]) -> list[AnyPath]:
    """One file for each product. Landsat delivers the same metadata in three formats."""
    found: dict[AnyPath, AnyPath] = {}
    candidates = (path for path in paths if _METADATA.fullmatch(path.name))
    for path in sorted(candidates, key=lambda path: (path.suffix.lower() != ".txt", path)):
        found.setdefault(path.with_suffix(""), path)
    return list(found.values())
