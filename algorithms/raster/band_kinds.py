"""Recognises bands that are not plain measurements: class codes, angles, colours and palettes."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from osgeo import gdal

from .. import limits
from .bands import Band
from .storage import Storage
from .window import Window

_QUALITY = r"scl|qa\d*|pixelqa|qapixel|c?fmask|scene classification"
_THEMATIC = (
    r"land ?(cover|use)|lulc|worldcover|corine|nlcd|class(es|ification)?|soils?|geology|"
    r"clc|cdl|lc type|lithology|(forest|soil|vegetation|crop) ?types?|species"
)
_CONTINUOUS = r"depth|moisture|richness|count|percent|pct|prob(ability)?|age|height|ph|masked|ndvi"
_FROM_ASPECT = r"sine?|cos(ine)?|northness|eastness|ratio|sd|std|variance|contrast|entropy"
_COLOUR = r"red|green|blue|[rgb]|nir|near infrared|infrared"
# Without class names, a band with more distinct values than this is taken as continuous.
_MAXIMUM_UNNAMED_CODES = 48
_PATCH_SIDE = 96


def _mentions(title: str, words: str) -> bool:
    return bool(re.search(rf"\b({words})\b", re.sub(r"[\W_]+", " ", title.lower())))


def _patches(band: gdal.Band) -> np.ndarray:
    """Stored values in up to nine squares spread over the band, one below the other."""
    squares = Window(0, 0, band.YSize, band.XSize).sample_squares(_PATCH_SIDE)
    return np.vstack([band.ReadAsArray(s.left, s.top, s.width, s.height) for s in squares])


def _sampled_values(band: gdal.Band) -> np.ndarray:
    values = np.unique(_patches(band)).astype(float)
    return values[np.isfinite(values) & (values != band.GetNoDataValue())]


def _has_class_names(band: gdal.Band) -> bool:
    table = band.GetDefaultRAT()
    columns = range(table.GetColumnCount() if table and table.GetRowCount() else 0)
    texts = [column for column in columns if table.GetTypeOfCol(column) == gdal.GFT_String]
    has_text = any(table.GetValueAsString(r, c) for c in texts for r in range(table.GetRowCount()))
    return has_text or any(band.GetCategoryNames() or ())


def _palette(band: gdal.Band) -> np.ndarray:
    """Red, green, blue and opacity by index: uint8 (4, indices)."""
    table = band.GetColorTable()
    colours = np.zeros((max(table.GetCount(), 256 if band.DataType == gdal.GDT_Byte else 65536), 4))
    colours[: table.GetCount()] = [table.GetColorEntry(i) for i in range(table.GetCount())]
    return np.ascontiguousarray(colours.T, np.uint8)


def _has_palette(band: gdal.Band) -> bool:
    """Whether the band has a colour table, other than a plain grey ramp."""
    table = band.GetColorTable()
    if not table or band.DataType not in (gdal.GDT_Byte, gdal.GDT_UInt16):
        return False
    return any(table.GetColorEntry(i)[:3] != (i, i, i) for i in range(table.GetCount()))


def image_palette(band: gdal.Band, title: str) -> np.ndarray | None:
    """The palette of a picture, as uint8 (4, indices). None for a class map or any other band.

    In a picture, many neighbouring pixels differ, but only a little in colour. In a class map
    they are mostly equal, and otherwise have unrelated colours.
    """
    if not _has_palette(band) or _has_class_names(band) or _mentions(title, _QUALITY):
        return None
    indices, palette = _patches(band), _palette(band)
    left, right = indices[:, :-1].ravel(), indices[:, 1:].ravel()
    used, counts = np.unique(indices, return_counts=True)
    differ = left != right
    # The commonest index may be a border, which would hide how much the rest varies.
    varying = differ.sum() / max(np.sum(differ | (left != used[counts.argmax()])), 1)
    if used.size < 12 or varying < 0.2:
        return None

    def contrast(others: np.ndarray) -> float:
        steps = np.abs(palette[:3, left].astype(int) - palette[:3, others]).sum(axis=0)
        return float(steps[left != others].mean())

    is_gradual = contrast(right) < 0.7 * contrast(np.random.default_rng(0).permutation(right))
    return palette if is_gradual or (used.size > _MAXIMUM_UNNAMED_CODES and varying > 0.5) else None


def category_codes(band: gdal.Band, title: str) -> tuple[int, ...]:
    """Return the codes in a sample of a categorical band, or an empty tuple for any other band.

    `title` is the band's name, with the layer's name if this is its only band.
    """
    title = re.sub(r"\d+", " ", title)  # a year or a pixel size, as in landuse2020
    title = "" if _mentions(title, _CONTINUOUS) else title
    if _has_class_names(band):
        maximum = limits.BANDS
    elif _has_palette(band) or _mentions(title, _QUALITY):
        maximum = limits.CLASSES
    elif _mentions(title, _THEMATIC) or _lists_few_values(band.GetDefaultRAT()):
        maximum = _MAXIMUM_UNNAMED_CODES
    else:
        return ()
    values = _sampled_values(band)
    if values.size > maximum or (values % 1).any() or band.GetScale() not in (None, 1):
        return ()
    # A sample that met only nodata must still mark the band as categorical.
    return tuple(map(int, values)) or (0,)


def _lists_few_values(table: gdal.RasterAttributeTable | None) -> bool:
    """Whether the table is short. Esri and Erdas attach long histogram tables to continuous bands."""
    return bool(table and 0 < table.GetRowCount() <= _MAXIMUM_UNNAMED_CODES)


def is_aspect(band: gdal.Band, title: str) -> bool:
    """Whether the band holds the direction of a slope, in degrees."""
    if title.lower() == "aspect":
        return True
    if not _mentions(title, r"aspect(\d+m?)?") or _mentions(title, _FROM_ASPECT):
        return False
    return bool(2 * np.pi < _sampled_values(band).max(initial=0) * (band.GetScale() or 1) <= 360)


def colour_bands(bands: Sequence[Band], storage: dict[int, Storage]) -> list[int]:
    """The numbers of the bands that make up one colour, with near infrared if it is the fourth."""
    tagged = [band for band in bands if band.colour]
    group = tagged if len(bands) > 4 else bands
    types = {storage[band.number].dtype.name for band in group}
    if len(group) < 3 or any(band.categories for band in group):
        return []
    if len(tagged) >= 3:
        is_colour = types in ({"uint8"}, {"uint16"})
    else:
        named = all(not band.label or _mentions(band.label, _COLOUR) for band in group)
        is_colour = named and types == {"uint8"}
    return [band.number for band in group] if is_colour else []
