"""Gains and offsets to reflectance, from Landsat and Sentinel-2 metadata files."""

from __future__ import annotations

import datetime
import math
import re
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import CanopyError
from ..sensors import SENTINEL_2
from .bands import Scaling

# How the agencies store reflectance. Whether a Sentinel-2 image has the offset depends on who
# processed it, and not on its date.
SENTINEL_SHIFTED = Scaling(0.0001, -0.1)
LANDSAT_SURFACE, LANDSAT_TOP = Scaling(2.75e-5, -0.2), Scaling(2e-5, -0.1)

_TM_WAVELENGTHS = {"1": 485, "2": 560, "3": 660, "4": 830, "5": 1650, "7": 2215, "8": 710}
_OLI_WAVELENGTHS = dict(zip("123456789", (443, 482, 562, 655, 865, 1609, 2201, 590, 1373)))
_SENTINEL_WAVELENGTHS = {
    **{"1": 443, "2": 490, "3": 560, "4": 665, "5": 705, "6": 740, "7": 783, "8": 842},
    **{"8A": 865, "9": 945, "10": 1375, "11": 1610, "12": 2190},
}
# Exoatmospheric solar irradiance, W/(m² µm), for bands 1-5, 7 and 8 (Chander and others, 2009).
_IRRADIANCE = {
    "4": (1983, 1795, 1539, 1028, 219.8, 83.49),
    "5": (1983, 1796, 1536, 1031, 220.0, 83.44),
    "7": (1997, 1812, 1533, 1039, 230.8, 84.90, 1362),
}
_NUMBER = r"[-+]?[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]{1,2})?"


class BandCalibration(NamedTuple):
    gain: float
    offset: float
    wavelength: float


class Calibration(NamedTuple):
    """The calibration of each band, by band code, and the name of the sensor's preset."""

    sensor: str
    bands: dict[str, BandCalibration]


def usual_wavelength(sensor: str, code: str) -> float | None:
    """The central wavelength of a band of one of the products, in nanometres."""
    known = {
        SENTINEL_2: _SENTINEL_WAVELENGTHS,
        "Landsat 4-7": _TM_WAVELENGTHS,
        "Landsat 8-9": _OLI_WAVELENGTHS,
    }
    return known.get(sensor, {}).get(code)


def sun_factor(elevation: float) -> float:
    """Return the factor that corrects reflectance for the sun's elevation, in degrees."""
    limits.require_range("The sun's elevation in degrees", elevation, 1, 90)
    return 1 / math.sin(math.radians(elevation))


def radiance_factor(irradiance: float, date: str) -> float:
    """The factor from radiance to reflectance under an overhead sun, on a date like 2021-06-30."""
    try:
        day = datetime.date.fromisoformat(date.strip()).timetuple().tm_yday
    except ValueError:
        raise CanopyError(f"The date '{date}' is not written like 2021-06-30.") from None
    limits.require_range("The solar irradiance", irradiance, 1e-6, 1e6)
    distance = 1 - 0.01672 * math.cos(math.radians(0.9856 * (day - 4)))
    return math.pi * distance**2 / irradiance


def read_calibration(path: str) -> Calibration:
    """Read a Landsat MTL file or a Sentinel-2 MTD file."""
    try:
        size = Path(path).stat().st_size
        limits.require_range("The metadata file's size", size, 1, limits.METADATA_BYTES)
        text = Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise CanopyError(f"Could not read '{path}': {error.strerror}.") from error
    calibration = parse_calibration(text)
    if not calibration.bands:
        raise CanopyError(
            f"'{Path(path).name}' holds no gains. Give a Landsat MTL file, or Sentinel-2's "
            "MTD_MSIL1C.xml or MTD_MSIL2A.xml."
        )
    return calibration


def parse_calibration(text: str) -> Calibration:
    """Parse the text of a metadata file. The result has no bands if the format is unknown."""
    return _sentinel(text) if "QUANTIFICATION_VALUE" in text else _landsat(text)


def metadata_value(text: str, key: str, pattern: str = _NUMBER) -> str | None:
    """The value of a key written as KEY = 1, "KEY": "1" or <KEY unit="x">1, or None."""
    separator = r'(?:"?\s*[=:]\s*"?|(?: [^<>]*)?>\s*)'
    match = re.search(rf'\b{key}{separator}({pattern})\s*(?:["<,}}\n]|$)', text)
    return match[1] if match else None


def _required_value(text: str, key: str, pattern: str = _NUMBER) -> str:
    value = metadata_value(text, key, pattern)
    if value is None:
        raise CanopyError(f"The metadata file has no readable {key}.")
    return value


def _sentinel(text: str) -> Calibration:
    quantification = float(_required_value(text, "(?:L2A_)?(?:BOA_)?QUANTIFICATION_VALUE"))
    limits.require_range("The metadata's quantification value", quantification, 1, 1e6)
    bands = {}
    for index, (code, wavelength) in enumerate(_SENTINEL_WAVELENGTHS.items()):
        # Products of a processing baseline under 04.00 list no offsets.
        key = f'(?:BOA|RADIO)_ADD_OFFSET band_id="{index}"'
        offset = float(_required_value(text, key)) if "_ADD_OFFSET" in text else 0.0
        bands[code] = BandCalibration(1 / quantification, offset / quantification, wavelength)
    return Calibration(SENTINEL_2, bands)


def _landsat(text: str) -> Calibration:
    number = (metadata_value(text, "SPACECRAFT_ID", r"(?i:landsat)_?[0-9]") or "?")[-1]
    if number not in "45789" or metadata_value(text, "SENSOR_ID", "MSS"):
        return Calibration("", {})
    # A Level 2 file also repeats the gains of Level 1, which no longer apply.
    _, surface, after = text.partition("LEVEL2_SURFACE_REFLECTANCE_PARAMETERS")
    gains = after.partition(surface)[0].partition("LEVEL1")[0] if surface else text
    sun = 1.0 if surface else sun_factor(float(_required_value(text, "SUN_ELEVATION")))
    kind = "REFLECTANCE" if "REFLECTANCE_MULT_BAND" in gains else "RADIANCE"
    irradiances = dict(zip(_TM_WAVELENGTHS, _IRRADIANCE.get(number, ())))
    bands = {}
    for code, wavelength in (_OLI_WAVELENGTHS if number in "89" else _TM_WAVELENGTHS).items():
        if f"{kind}_MULT_BAND_{code}" in gains and (kind == "REFLECTANCE" or code in irradiances):
            factor = sun
            if kind == "RADIANCE":
                date = _required_value(text, "DATE_ACQUIRED", r"[0-9-]+")
                factor *= radiance_factor(irradiances[code], date)
            gain = float(_required_value(gains, f"{kind}_MULT_BAND_{code}"))
            offset = float(_required_value(gains, f"{kind}_ADD_BAND_{code}"))
            bands[code] = BandCalibration(gain * factor, offset * factor, wavelength)
    return Calibration("Landsat 8-9" if number in "89" else "Landsat 4-7", bands)
