"""Reads the metadata of a file's bands, and writes it into CanopyMap's results."""

from __future__ import annotations

import html
import math
import os
import re
from contextlib import suppress
from dataclasses import replace

from osgeo import gdal

from ..errors import CanopyError
from ..sensors import SENSORS
from .bands import Band, Scaling
from .dates import acquisition_date, certain_date, time_axis_date
from .gdal_errors import gdal_errors
from .products import from_product_file, from_sentinel_tags

_COLOURS = {gdal.GCI_RedBand: "red", gdal.GCI_GreenBand: "green", gdal.GCI_BlueBand: "blue"}
_NUMBER = r"-?\d+\.?\d*(?:e[+-]?\d\d?)?"
_SOURCE_FILE = re.compile(r'<Source(?:Filename|Dataset)(?: relativeToVRT="(\d)")?[^>]*>([^<]+)')


def describe_bands(dataset: gdal.Dataset, path: str) -> list[Band]:
    """One description for each band of the open file at `path`."""
    bands = _stored_bands(dataset, path, {})
    return [_after_file_scaling(band, dataset.GetRasterBand(band.number)) for band in bands]


def write_description(band: Band, target: gdal.Band) -> None:
    """Store `band` in a result, so that `describe_bands` finds it again."""
    target.SetDescription(band.label)
    if band.wavelength:
        target.SetMetadata({"wavelength": f"{band.wavelength:.10g}", "wavelength_units": "nm"})
    if band.sensor and band.colour:  # so that other programs show a product in natural colour
        target.SetColorInterpretation(next(k for k, v in _COLOURS.items() if v == band.colour))
    items = {
        "CATEGORIES": ",".join(map(str, band.categories)),
        "SENSOR": band.sensor,
        "BAND": band.code,
        "DATE": band.date,
        "CALIBRATION": " ".join(f"{number:.15g}" for number in band.calibration or ()),
        "APPLIED_SCALING": " ".join(f"{number:.15g}" for number in band.applied or ()),
    }
    for key, text in items.items():
        if text:
            target.SetMetadataItem(f"CANOPYMAP_{key}", text)


def _stored_bands(dataset: gdal.Dataset, path: str, sources: dict[str, list[Band]]) -> list[Band]:
    """Describe the bands before the file's scaling. `sources` caches the sources of a VRT."""
    dataset_metadata = dataset.GetMetadata()
    is_virtual = dataset.GetDriver().ShortName == "VRT"
    layout = (dataset.GetMetadata("xml:VRT") or [""])[0] if is_virtual else ""
    file_date = _file_date(dataset, path)
    bands = []
    for number in range(1, dataset.RasterCount + 1):
        stored = dataset.GetRasterBand(number)
        band_metadata = stored.GetMetadata()
        band = _describe(stored, band_metadata, time_axis_date(band_metadata, dataset_metadata))
        own_date = band.date
        if is_virtual:
            band = _from_sources(band, stored, layout, path, sources)
        elif not band.sensor and dataset.RasterCount == 1:
            band = from_product_file(band, path, stored.DataType)
        # GDAL's programs copy metadata even when they stretch an image to bytes.
        if "BANDNAME" in band_metadata and not band.sensor and stored.DataType != gdal.GDT_Byte:
            band = from_sentinel_tags(band, band_metadata, dataset_metadata)
        bands.append(replace(band, date=own_date or band.date or file_date))
    return bands


def _file_date(dataset: gdal.Dataset, path: str) -> str:
    """The date in the metadata of the whole file, or else in the file's name."""
    dates = (
        acquisition_date(dataset.GetMetadata(domain) or {}) for domain in ("IMAGERY", "ENVI", "")
    )
    name = "" if path.startswith("<") else re.split(r"[/\\]", path)[-1]
    return next(filter(None, dates), "") or certain_date(name)


def _describe(band: gdal.Band, metadata: dict[str, str], axis_date: str) -> Band:
    # GDAL appends an ENVI band's wavelength to its name, and calls unnamed ones 'Band n'.
    label = re.sub(r" \([\d.]+ (Nano|Micro)meters\)$", "", band.GetDescription().strip())
    if re.fullmatch(rf"(?i)(band|layer)[ _]{band.GetBand()}", label):
        label = ""
    # GDAL calls the variables of its own netCDF files Band1, Band2...
    variable = metadata.get("NETCDF_VARNAME", "")
    if not label and not re.fullmatch(r"Band\d+", variable):
        is_alone = band.GetDataset().RasterCount == 1
        label = variable if is_alone else f"{variable} {axis_date}".strip() if axis_date else ""
    ours = {key[10:]: text for key, text in metadata.items() if key.startswith("CANOPYMAP_")}
    date = certain_date(ours.get("DATE", "")) or axis_date or acquisition_date(metadata)
    is_byte = band.DataType == gdal.GDT_Byte
    return Band(
        band.GetBand(),
        label,
        _wavelength(band, metadata),
        _COLOURS.get(band.GetColorInterpretation(), ""),
        tuple(map(int, re.findall(r"-?\d+", ours.get("CATEGORIES", "")))),
        sensor=ours["SENSOR"] if ours.get("SENSOR") in SENSORS else "",
        code=ours.get("BAND", ""),
        date=date or certain_date(label),
        calibration=None if is_byte else _scaling(ours.get("CALIBRATION")),
        applied=None if is_byte else _scaling(ours.get("APPLIED_SCALING")),
    )


def _scaling(text: str | None) -> Scaling | None:
    match = text and re.fullmatch(rf"({_NUMBER}) ({_NUMBER}|nan)", text)
    return Scaling(float(match[1]), float(match[2])) if match and float(match[1]) > 0 else None


def _wavelength(band: gdal.Band, metadata: dict[str, str]) -> float | None:
    text = {key.lower(): value for key, value in metadata.items()}.get("wavelength")
    text = text or band.GetMetadataItem("CENTRAL_WAVELENGTH_UM", "IMAGERY")
    match = re.match(r"\s*(\d+(\.\d+)?([eE][+-]?\d+)?)", text or "")
    if not match:
        return None
    # Units are often missing or misspelt, but no sensor lies near 100 in either.
    value = float(match[1])
    return round(value * 1000, 6) if value < 100 else value


def _after_file_scaling(band: Band, stored: gdal.Band) -> Band:
    """The reader applies the file's own scale and offset, so the calibration is what remains."""
    applied = Scaling(stored.GetScale() or 1.0, stored.GetOffset() or 0.0)
    if applied == (1, 0):
        return band
    remaining = None
    if band.calibration and applied.offset == 0:
        remaining = Scaling(band.calibration.scale / applied.scale, band.calibration.offset)
    return replace(band, calibration=remaining, applied=applied)


def _from_sources(
    band: Band, stored: gdal.Band, layout: str, path: str, sources: dict[str, list[Band]]
) -> Band:
    """Give a VRT's band the product metadata of its sources, if they agree and are unchanged."""
    if re.search(rf'<VRTRasterBand[^>]* band="{band.number}"[^>]*Derived', layout):
        return replace(band, calibration=None)
    is_warped = "VRTWarpedDataset" in layout[:300]
    entries = [layout] if is_warped else (stored.GetMetadata("vrt_sources") or {}).values()
    source_bands = []
    for entry in entries:
        file = _SOURCE_FILE.search(entry)
        number = re.search(rf'(?:<SourceBand>(?=\d)|src="(?=\d+" dst="{band.number}"))(\d+)', entry)
        if not (file and number):
            return band
        folder = os.path.dirname(path) if file[1] == "1" else ""
        bands = _source_bands(os.path.join(folder, html.unescape(file[2])), sources)
        source = next((each for each in bands if each.number == int(number[1])), None)
        if not source or not (source.sensor or source.calibration or source.applied):
            # A mosaic may have thousands of sources, so only a lone one gives its date.
            return replace(band, date=source.date) if source and len(entries) == 1 else band
        if re.search(r"<(ScaleRatio|Exponent|LUT)", entry):
            source = replace(source, calibration=None, product_nodata=None, applied=None)
        source_bands.append(source)
    if len({(source.sensor, source.code) for source in source_bands}) != 1:
        return band
    first, calibrations = source_bands[0], {source.calibration for source in source_bands}
    return replace(
        band,
        sensor=first.sensor,
        code=first.code,
        date=min(source.date for source in source_bands),
        calibration=first.calibration if len(calibrations) == 1 else Scaling(1, math.nan),
        applied=first.applied,
        product_nodata=first.product_nodata,
    )


def _source_bands(path: str, sources: dict[str, list[Band]]) -> list[Band]:
    key = os.path.realpath(path)
    if key not in sources:
        sources[key] = []  # ends the search in a VRT that reads itself
        # A missing source is reported when its pixels are read.
        with suppress(CanopyError), gdal_errors("open a source", writes=False):
            sources[key] = _stored_bands(gdal.Open(path), path, sources)
    return sources[key]
