"""How a band's numbers are stored in its file."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array


class Storage(NamedTuple):
    """A band's type and scaling. A `masked` band has a mask that is no nodata value or alpha."""

    data_type: int
    dtype: np.dtype
    scale: float
    offset: float
    nodata: float | None
    masked: bool

    @classmethod
    def of(cls, band: gdal.Band) -> Storage:
        flags = band.GetMaskFlags()
        masked = not flags & (gdal.GMF_ALL_VALID | gdal.GMF_ALPHA) and flags != gdal.GMF_NODATA
        scale, offset = band.GetScale() or 1.0, band.GetOffset() or 0.0
        # Before GDAL 3.7, signed bytes are bytes with a note.
        pixel_type = band.GetMetadata("IMAGE_STRUCTURE").get("PIXELTYPE")
        signed = band.DataType == gdal.GDT_Byte and pixel_type
        dtype = np.int8 if signed else gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType)
        return cls(band.DataType, np.dtype(dtype), scale, offset, band.GetNoDataValue(), masked)


def equals(stored: np.ndarray, value: float) -> np.ndarray:
    """Where stored numbers hold a nodata value, compared in their own type."""
    if stored.dtype.kind != "f":
        return stored == (int(value) if float(value).is_integer() else value)
    if 3.4e38 <= abs(value) < np.inf and stored.dtype == np.float32:
        # Programs write float32's extreme with too few digits to match it.
        return stored * np.sign(value) >= np.float32(3.4e38)
    return stored == stored.dtype.type(value)


def is_alpha(band: gdal.Band) -> bool:
    """GDAL tags the fourth of four byte bands as alpha by default, near infrared or not."""
    if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    rows = np.unique(np.linspace(0, band.YSize - 1, 9).astype(int))
    values = np.concatenate([band.ReadAsArray(0, int(row), band.XSize, 1) for row in rows])
    shown = values[values > 0]
    return not shown.size or np.mean(shown == shown.max()) > 0.5
