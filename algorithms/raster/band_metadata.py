"""Reads what a file says about its bands, and writes it into our own results."""

from __future__ import annotations

import re

from osgeo import gdal

from .bands import Band

_COLOURS = {gdal.GCI_RedBand: "red", gdal.GCI_GreenBand: "green", gdal.GCI_BlueBand: "blue"}


def describe_bands(dataset: gdal.Dataset, path: str) -> list[Band]:
    """One description for each band of the open file at `path`."""
    return [_describe(dataset.GetRasterBand(n + 1)) for n in range(dataset.RasterCount)]


def write_description(band: Band, target: gdal.Band) -> None:
    """Store `band` in a result, so that `describe_bands` finds it again."""
    target.SetDescription(band.label)
    if band.wavelength:
        target.SetMetadata({"wavelength": f"{band.wavelength:.10g}", "wavelength_units": "nm"})
    if band.categories:
        target.SetMetadataItem("CANOPYMAP_CATEGORIES", ",".join(map(str, band.categories)))


def _describe(band: gdal.Band) -> Band:
    # GDAL appends an ENVI band's wavelength to its name, and calls unnamed ones 'Band n'.
    label = re.sub(r" \([\d.]+ (Nano|Micro)meters\)$", "", band.GetDescription().strip())
    if re.fullmatch(rf"(?i)(band|layer)[ _]{band.GetBand()}", label):
        label = ""
    colour = _COLOURS.get(band.GetColorInterpretation(), "")
    codes = re.findall(r"-?\d+", band.GetMetadataItem("CANOPYMAP_CATEGORIES") or "")
    return Band(band.GetBand(), label, _wavelength(band), colour, tuple(map(int, codes)))


def _wavelength(band: gdal.Band) -> float | None:
    metadata = {key.lower(): value for key, value in band.GetMetadata().items()}
    text = metadata.get("wavelength") or band.GetMetadataItem("CENTRAL_WAVELENGTH_UM", "IMAGERY")
    match = re.match(r"\s*(\d+(\.\d+)?([eE][+-]?\d+)?)", text or "")
    if not match:
        return None
    # Units are often missing or misspelt, but no sensor lies near 100 in either.
    value = float(match[1])
    return round(value * 1000, 6) if value < 100 else value
