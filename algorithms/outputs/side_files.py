"""Which dataset owns a side file, such as a .prj, a header or a style."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from osgeo import gdal, osr

from ..errors import CanopyError
from ..raster.gdal_errors import gdal_errors

# By format: the side files that are always written, and the others that are read if present.
_FORMATS = {
    "shp": ("shx dbf prj cpg", "qpj qix sbn sbx"),
    "dbf": ("", "cpg"),
    "csv": ("csvt", "prj"),
    "tab": ("dat map id", "ind"),
    "mif": ("mid", ""),
    "gml": ("xsd", "gfs"),
    "asc": ("prj", ""),
    "sdat": ("sgrd prj", "mgrd"),
    "rst": ("rdc", "smp ref"),
    **dict.fromkeys(("bil", "flt"), ("hdr prj", "clr stx")),
    **dict.fromkeys(("dat", "bsq", "envi"), ("hdr", "sta")),
    **dict.fromkeys(("tif", "tiff"), ("", "tfw tifw wld")),
    **dict.fromkeys(("jpg", "jpeg"), ("", "jgw jpgw wld")),
    "png": ("", "pgw pngw wld"),
    "jp2": ("", "j2w wld"),
    **dict.fromkeys(("gpkg", "sqlite", "geojson", "fgb", "kml", "xlsx", "zip", "vrt"), ("", "")),
}
_NOT_LAYERS = {"html", "htm", "canopymodel", "qml", "qmd", "qgs", "qgz", "sld"}
_SIDES = {side for groups in _FORMATS.values() for side in " ".join(groups).split()}
_SIDES -= {"dat", "dbf"}  # these can be datasets in their own right
# These follow the whole name of their dataset, as in map.tif.ovr.
_APPENDED = (".aux.xml", ".ovr", ".msk", ".vat.dbf", ".vat.cpg", "-wal", "-shm", "-journal")


class SideFiles:
    """The files that share an output's name, divided between it and the other datasets."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._same_stem = _same_stem(path)
        self._owners: dict[str, Path] = {}
        output_parts = _parts(path) if self._same_stem and path.exists() else set()
        datasets = [
            file for file in self._same_stem if _extension(file) not in _SIDES | _NOT_LAYERS
        ]
        others = [file for file in datasets if file.name.lower() not in output_parts]
        for other in others:
            names = _parts(other) | {_side(path, "qml")}
            # Most CSV files are plain tables, which have no use for a .prj.
            if _extension(other) == "csv" and (path.exists() or not self._existing("prj")):
                names.discard(_side(path, "prj"))
            self._owners.update(dict.fromkeys(names, other))
        for other in others:
            if _extension(other) in _FORMATS:
                self._owners.setdefault(other.name.lower(), other)
        for ending in filter(path.name.endswith, _APPENDED):
            if os.path.isfile(dataset := str(path).removesuffix(ending)):
                self._owners[path.name.lower()] = Path(dataset)

    def expected(self) -> list[Path]:
        """The files that the output's format always writes."""
        sides = _FORMATS.get(_extension(self.path), ("", ""))[0].split()
        return [self.path, *(self.path.with_suffix(f".{side}") for side in sides)]

    def stale(self) -> list[Path]:
        """The files that describe an earlier version of the output, and no other dataset."""
        files = [Path(p) for end in _APPENDED if os.path.isfile(p := f"{self.path}{end}")]
        if self.path.exists() and _extension(self.path) not in _NOT_LAYERS:
            for side in [*_known_sides(self.path), "qml"]:
                if _side(self.path, side) not in self._owners:
                    files += self._existing(side)
        return files

    def may_write(self, name: str, crs: str | None) -> bool:
        """Whether to write the file `name`. Raise if it belongs to another dataset.

        A .prj that holds `crs` serves both, and is left alone. `crs` is None while it is not yet known.
        """
        owner = self._owners.get(name.lower())
        if owner is None:
            return True
        shared = self._existing("prj") if name.lower() == _side(self.path, "prj") else []
        if shared and name != self.path.name and (crs is None or _holds_crs(shared[0], crs)):
            return False
        what = "another dataset" if owner.name == name else f"part of '{owner.name}'"
        raise CanopyError(
            f"Writing '{self.path}' would change '{name}', which is {what}. "
            "Give the output another name, or save it in another folder."
        )

    def _existing(self, side: str) -> list[Path]:
        return [path for path in self._same_stem if _extension(path) == side]


def listed_files(source: str) -> list[str]:
    """The files of a dataset, according to GDAL. Empty if it is not one."""
    with suppress(CanopyError), gdal_errors("list a dataset's files"):
        dataset = gdal.OpenEx(source, gdal.OF_RASTER | gdal.OF_VECTOR)
        return (dataset and dataset.GetFileList()) or []
    return []


def is_known_format(path: str) -> bool:
    """Whether the side files of this format are known without opening the dataset."""
    return _extension(Path(path)) in {*_FORMATS, *_SIDES, *_NOT_LAYERS}


def _extension(path: Path) -> str:
    return path.suffix[1:].lower()


def _side(path: Path, ending: str) -> str:
    return f"{path.stem}.{ending}".lower()


def _known_sides(path: Path) -> list[str]:
    return " ".join(_FORMATS.get(_extension(path), ())).split()


def _parts(path: Path) -> set[str]:
    """The names, in lower case, of the side files that a dataset has or would read."""
    if is_known_format(str(path)):
        return {_side(path, side) for side in _known_sides(path)}
    return {Path(file).name.lower() for file in listed_files(str(path))}


def _same_stem(path: Path) -> list[Path]:
    """The other files of this stem. Whether its case matters is up to the file system."""
    stem, files = path.stem.lower(), []
    for name in os.listdir(path.parent) if path.parent.is_dir() else ():
        if name.lower().startswith(stem) and stem in (Path(name).stem.lower(), name.lower()):
            other = path.with_name(path.stem + name[len(stem) :])
            same = name.lower() == path.name.lower() and path.exists()
            if other.is_file() and not same:
                files.append(other)
    return files


def _holds_crs(prj: Path, crs: str) -> bool:
    with suppress(CanopyError), gdal_errors("read a CRS"):
        stored, wanted = osr.SpatialReference(), osr.SpatialReference()
        stored.ImportFromESRI(prj.read_text(errors="replace").splitlines())
        wanted.ImportFromWkt(crs)
        # A .prj has no axis order, so both are compared in its dialect.
        wanted.ImportFromESRI([wanted.ExportToWkt(["FORMAT=WKT1_ESRI"])])
        return bool(stored.IsSame(wanted))
    return False
