"""What a product's metadata says: its date, its calibration, and the files that it should have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from osgeo import gdal

from ..errors import CanopyError
from ..raster.bands import date_in
from ..raster.calibration import Calibration, metadata_value, parse_calibration
from ..raster.gdal_errors import gdal_errors
from ..raster.products import metadata_bytes
from .download import Download, find_download, reading

_MAXIMUM_TEXT_BYTES = 50_000_000
_SENTINEL_IMAGE = re.compile(r".*_(?:B0?(?P<band>\d\d?A?)|SCL)(?:_(?P<metres>\d0)m)?")
_SENTINEL_METRES = {**dict.fromkeys("2348", 10), **dict.fromkeys(("1", "9", "10"), 60)}


class ProductFile(NamedTuple):
    """A file's delivered name, its nominal pixel size, and its path, which is empty if it is missing."""

    name: str
    metres: int
    path: str


@dataclass(frozen=True)
class Product:
    """One acquisition of Sentinel-2 or Landsat.

    Attributes
    ----------
    title, date
        Such as 'Sentinel-2 L2A' and '2022-10-05'.
    metadata, calibration
        The path of the metadata file, and the gains and offsets in it.
    bands
        The files of each band, by its code. Sentinel-2 L2A has a band at several resolutions.
    land_bands
        The codes of the bands that are imported by default.
    quality_kind, quality
        The type of the cloud mask, and its files. There are none if the product lists none.
    sun
        The sun's zenith angle and azimuth in degrees, for a product whose mask has no shadows.
    """

    title: str
    date: str
    metadata: str
    calibration: Calibration
    bands: dict[str, list[ProductFile]]
    land_bands: list[str]
    quality_kind: str
    quality: list[ProductFile]
    sun: tuple[float, float] | None = None

    @property
    def paths(self) -> list[str]:
        files = (file for group in (*self.bands.values(), self.quality) for file in group)
        return [self.metadata, *(file.path for file in files if file.path)]


def open_product(path: str) -> Product:
    """Read the metadata of a Sentinel-2 or Landsat product.

    Parameters
    ----------
    path
        A ZIP or tar archive, a folder, or the product's metadata file.

    Raises
    ------
    CanopyError
        If there is no product, if there are several, or if the metadata is damaged.
    """
    download = find_download(path)
    name = download.metadata
    describe = _landsat if "_MTL." in name.upper() else _sentinel
    product = describe(download, read_text(name, download.files[name.lower()]))
    if not (product.bands and product.date):
        raise CanopyError(
            f"'{name}' does not describe the reflectance bands and the date of a product of "
            "Sentinel-2 (L1C or L2A) or Landsat 4 to 9 (TM, ETM+ or OLI)."
        )
    return product


def read_text(name: str, path: str) -> str:
    """The text of a metadata file or of a mask of polygons, which may lie in an archive."""
    with reading(name), gdal_errors(f"read '{name}'"):
        content = metadata_bytes(path, _MAXIMUM_TEXT_BYTES)
    if not content:
        raise CanopyError(f"'{name}' is empty or damaged. Download the product again.")
    return content.decode("utf-8-sig", "replace")


def parse_xml(name: str, text: str) -> list[Any]:
    """GDAL's tree of nodes, each a list of its type, its name or text, and its children."""
    with gdal_errors(f"read '{name}', which may be damaged or incomplete"):
        # The binding returns only the first node at the top, which is the XML declaration.
        return gdal.ParseXMLString(f"<file>{re.sub(r'<[?].*?[?]>', '', text)}</file>")


def elements(node: list[Any], name: str) -> Iterator[list[Any]]:
    """The elements at any depth whose name, without its namespace, matches a pattern."""
    for child in node[2:]:
        if child[0] == gdal.CXT_Element:
            if re.fullmatch(name, child[1].rpartition(":")[2]):
                yield child
            else:
                yield from elements(child, name)


def _texts(node: list[Any], name: str) -> list[str]:
    children = (child for element in elements(node, name) for child in element[2:])
    return [child[1].strip() for child in children if child[0] == gdal.CXT_Text]


def _landsat(download: Download, text: str) -> Product:
    (metadata, present), calibration = download, parse_calibration(text)
    is_surface = "LEVEL2_SURFACE_REFLECTANCE_PARAMETERS" in text
    infix = "_SR_B" if is_surface else "_B"
    listed = re.search(rf"(\w+){infix}\d\.TIF", text)
    stem = listed[1] if listed else metadata.rpartition("_")[0]

    def file(ending: str, metres: int = 30) -> list[ProductFile]:
        name = f"{stem}{ending}.TIF"
        return [ProductFile(name, metres, present.get(name.lower(), ""))]

    bands = {code: file(infix + code, 15 if code == "8" else 30) for code in calibration.bands}
    quality = file("_QA_PIXEL")
    satellite = (metadata_value(text, "SPACECRAFT_ID", r"\w+") or "?")[-1]
    return Product(
        f"Landsat {satellite} Level {2 if is_surface else 1}",
        date_in(metadata_value(text, "DATE_ACQUIRED", "[0-9-]+") or stem),
        present[metadata.lower()],
        calibration,
        bands,
        [code for code in bands if code not in ("8", "9")],  # panchromatic and cirrus
        "QA_PIXEL",
        quality if quality[0].path or "QA_PIXEL" in text else [],
    )


def _sentinel(download: Download, text: str) -> Product:
    metadata, present = download
    tree, calibration = parse_xml(metadata, text), parse_calibration(text)
    images = {
        name.rpartition(".")[0]: path
        for name, path in present.items()
        if name.endswith((".jp2", ".tif", ".tiff"))
    }
    files: dict[str, list[ProductFile]] = {}
    for listed in _texts(tree, "IMAGE_FILE(_2A)?"):
        stem = listed.rpartition("/")[2].removesuffix(".jp2")
        if match := _SENTINEL_IMAGE.fullmatch(stem):
            code = match["band"] or "SCL"
            metres = int(match["metres"] or _SENTINEL_METRES.get(code, 20))
            file = ProductFile(f"{stem}.jp2", metres, images.get(stem.lower(), ""))
            files.setdefault(code, []).append(file)
    bands = {code: files[code] for code in calibration.bands if code in files}
    level = metadata[-6:-4].upper()
    kind, quality, sun = "SCL", files.get("SCL", []), None
    if level == "1C":
        kind, (quality, sun) = "L1C", _cloud_mask_and_sun(present)
    return Product(
        f"Sentinel-2 L{level}",
        date_in(" ".join(_texts(tree, "PRODUCT_START_TIME|IMAGE_FILE"))),
        present[metadata.lower()],
        calibration,
        bands,
        [code for code in bands if _SENTINEL_METRES.get(code) != 60],  # atmospheric bands
        kind,
        quality,
        sun,
    )


def _cloud_mask_and_sun(
    present: dict[str, str],
) -> tuple[list[ProductFile], tuple[float, float] | None]:
    """Level 1C has a raster of clouds from processing baseline 04.00 on, and polygons before it."""
    path = present.get("mtd_tl.xml", "")
    text = read_text("MTD_TL.xml", path) if path else ""
    masks = [
        ProductFile(name, 60, present.get(name.lower(), ""))
        for name in ("MSK_CLASSI_B00.jp2", "MSK_CLOUDS_B00.gml")
        if name in text or name.lower() in present
    ]
    means = list(elements(parse_xml("MTD_TL.xml", text), "Mean_Sun_Angle"))
    try:
        zenith, azimuth = (float(_texts(means[0], f"{n}_ANGLE")[0]) for n in ("ZENITH", "AZIMUTH"))
    except (IndexError, ValueError):
        return masks, None
    return masks, (zenith, azimuth) if 0 <= zenith < 89 and abs(azimuth) <= 360 else None
