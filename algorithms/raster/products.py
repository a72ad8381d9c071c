"""Recognises the bands of Sentinel-2 and Landsat products, and finds their calibration."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from osgeo import gdal

from .. import limits
from ..errors import CanopyError
from ..sensors import SENTINEL_2, sensor_in_name
from .bands import Band, Scaling, band_code, date_in
from .calibration import LANDSAT_SURFACE, Calibration, parse_calibration

# Only a file that still has its delivered name is known to hold the delivered numbers.
_SENTINEL_FILE = re.compile(
    r"(?i)(?P<id>(l2a_)?t\d\d[a-z]{3}_\d{8}t\d{6}_)?b(0[1-9]|1[0-2]|8a)(_\d0m)?\.(jp2|tiff?)"
)
_LANDSAT_FILE = re.compile(r"(?i)(?P<id>l[cote]0?[45789]\w+?)(?P<surface>_sr)?_b[1-9]\.tiff?")


def from_product_file(band: Band, path: str, data_type: int) -> Band:
    """Add the product's metadata to `band`, which is the only band of the file at `path`."""
    path = path.replace("\\", "/")
    name = path.rpartition("/")[2]
    folder, code = path[: -len(name)], band_code(name) or ""
    sensor, calibration = sensor_in_name(name), None
    if (match := _SENTINEL_FILE.fullmatch(name)) and data_type == gdal.GDT_UInt16:
        calibration = _sentinel_metadata(folder, name.rpartition(".")[0] if match["id"] else "")
    elif (match := _LANDSAT_FILE.fullmatch(name)) and data_type in (gdal.GDT_Byte, gdal.GDT_UInt16):
        is_surface = bool(match["surface"]) and "_L2S" in name.upper()
        if is_surface and data_type == gdal.GDT_UInt16:
            # Every Level 2 product of Collection 2 has this scaling, so its MTL file may be absent.
            band = replace(band, calibration=LANDSAT_SURFACE, product_nodata=0)
        if data_type == gdal.GDT_UInt16 or not (is_surface or sensor == "Landsat 8-9"):
            calibration = _landsat_metadata(folder + match["id"])
    elif data_type == gdal.GDT_Byte and re.fullmatch(r"(?i)\w+t\d{6}_scl_\d0m\.(jp2|tiff?)", name):
        band = replace(band, product_nodata=0)  # the scene classification's NO_DATA
    if calibration and code in calibration.bands:
        gain, offset, _ = calibration.bands[code]
        band = replace(band, calibration=Scaling(gain, offset), product_nodata=0)
        sensor = calibration.sensor
    if not (sensor and code):
        return band
    return replace(band, sensor=sensor, code=code, date=date_in(name))


def from_sentinel_tags(band: Band, band_tags: dict[str, str], dataset_tags: dict[str, str]) -> Band:
    """Add the metadata that GDAL's SENTINEL2 driver gives a band and its dataset."""
    code = band_code(band_tags.get("BANDNAME", ""))
    divisor = dataset_tags.get("BOA_QUANTIFICATION_VALUE")
    divisor = divisor or dataset_tags.get("QUANTIFICATION_VALUE", "")
    # GDAL 3.6 does not show the offset, which ESA adds from processing baseline 04.00 on.
    usual = "-1000" if dataset_tags.get("PROCESSING_BASELINE", "") >= "04" else "0"
    offset = band_tags.get("BOA_ADD_OFFSET") or band_tags.get("RADIO_ADD_OFFSET") or usual
    if not (code and re.fullmatch(r"[1-9]\d*(\.\d*)? -?\d+(\.\d*)?", f"{divisor} {offset}")):
        return band
    date = date_in(dataset_tags.get("PRODUCT_START_TIME", ""))
    scaling = Scaling(1 / float(divisor), float(offset) / float(divisor))
    band = replace(band, sensor=SENTINEL_2, code=code, date=date)
    return replace(band, calibration=scaling, product_nodata=0)


def _sentinel_metadata(folder: str, stem: str) -> Calibration | None:
    """Look beside the file, one folder up and at the top of the SAFE, for metadata that lists `stem`."""
    folders = [folder, re.sub(r"[^/]+/$", "", folder), re.sub(r"(?<![^/])GRANULE/.*", "", folder)]
    for candidate in dict.fromkeys(folders):
        for name in ("MTD_MSIL2A.xml", "MTD_MSIL1C.xml"):
            calibration, files = _metadata(candidate + name)
            if calibration and (not stem or not files or stem in files):
                return calibration
    return None


def _landsat_metadata(product: str) -> Calibration | None:
    calibrations = (_metadata(f"{product}_MTL.{kind}")[0] for kind in ("txt", "json", "xml"))
    return next(filter(None, calibrations), None)


def _metadata(path: str) -> tuple[Calibration | None, frozenset[str]]:
    """The calibration in a metadata file, if it is readable, and the image files that it lists."""
    content = metadata_bytes(path)
    return _parsed(content) if content else (None, frozenset())


def metadata_bytes(path: str, maximum: int = limits.METADATA_BYTES) -> bytes:
    """The content of a file, which may lie in an archive. Empty if it is missing or too large."""
    status = gdal.VSIStatL(path)
    handle = status and 0 < status.size <= maximum and gdal.VSIFOpenL(path, "rb")
    if not handle:
        return b""
    try:
        return bytes(gdal.VSIFReadL(1, status.size, handle) or b"")
    finally:
        gdal.VSIFCloseL(handle)


@lru_cache(maxsize=8)
def _parsed(content: bytes) -> tuple[Calibration | None, frozenset[str]]:
    text = content.decode("utf-8", "replace")
    files = frozenset(re.findall(r"<IMAGE_FILE[^>]*>(?:[^<]*/)?(\w+)", text))
    try:
        return parse_calibration(text), files
    except CanopyError:
        # The image stays usable. Indices still compare its values with the usual offsets.
        return None, files
