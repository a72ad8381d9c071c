"""Which band is red, which is near infrared... Never guessed from position alone."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..errors import CanopyError, listed
from ..options import choose, folded
from ..raster.bands import Band
from ..sensors import FROM_THE_FILE, ROLES, SENSORS, SUPERDOVE, Sensor


def band_code(label: str) -> str | None:
    """'4' for B4, B04, SR_B4 or T31TFJ_B04_10m; '8A' for B8A."""
    match = re.search(r"(?i)(?<![a-z0-9])b0?([0-9]{1,2}a?)(?![a-z0-9])", label)
    return match[1].upper() if match else None


def find_roles(bands: Mapping[str, Band], sensor: str = FROM_THE_FILE) -> dict[str, str]:
    """Band names by role: from the sensor preset, or else names, wavelengths and colour tags."""
    sensor = choose(sensor, SENSORS, "Sensor")
    if sensor != FROM_THE_FILE:
        return _from_preset(bands, sensor)
    roles: dict[str, str] = {}
    for name, band in bands.items():
        words = re.sub(r"[\W_]+", " ", folded(band.label))
        named = (
            role for role, known in ROLES.items() if re.search(rf"\b({known.pattern})\b", words)
        )
        if role := next(named, None):
            roles.setdefault(role, name)
    # Near infrared goes first: a sensor's only band near 780 nm is that, not a red edge.
    for role in sorted(ROLES.keys() - roles.keys(), key=lambda role: (role != "nir", role)):
        *_, centre, lowest, highest = ROLES[role]
        near = {
            name: abs(band.wavelength - centre)
            for name, band in bands.items()
            if band.wavelength
            and lowest <= band.wavelength <= highest
            and name not in roles.values()
        }
        if near:
            roles[role] = min(near, key=near.__getitem__)
    if "8A" in (band_code(band.label) for band in bands.values()):  # only Sentinel-2 has one
        return {**_from_preset(bands, "Sentinel-2"), **roles}
    # GDAL tags any three byte bands as RGB, so tags count only where nothing else speaks.
    tags = {band.colour: name for name, band in bands.items() if band.colour}
    agreed = all(roles.get(role, name) == name for role, name in tags.items())
    free = all(tags.get(role) == name for role, name in roles.items() if name in tags.values())
    coded = any(band_code(bands[name].label) or bands[name].wavelength for name in tags.values())
    return {**tags, **roles} if agreed and free and not coded else roles


def _preset(sensor: str, bands: int) -> Sensor:
    return SUPERDOVE if (sensor, bands) == ("PlanetScope", 8) else SENSORS[sensor]


def band_codes(bands: Mapping[str, Band], sensor: str) -> list[str | None]:
    """Each band's code on this sensor: from its name, or from the usual stack of that many."""
    preset = _preset(sensor, len(bands))
    codes = [band_code(band.label) for band in bands.values()]
    # Names such as b1, b2, b3 only count the bands; they are no sensor's codes.
    counting = codes == [str(number) for number in range(1, len(codes) + 1)]
    stacks = {len(stack.split()): stack.split() for stack in preset.stacks}
    if not any(codes) or (counting and len(bands) in stacks):
        if len(bands) not in stacks:
            raise CanopyError(
                f"Which {sensor} bands are these {len(bands)}? They are not named like B4, and the "
                f"usual stacks have {listed(sorted(stacks))}. Name them with 'Stack bands', or "
                "type the settings for each band."
            )
        return list(stacks[len(bands)])
    return codes


def _from_preset(bands: Mapping[str, Band], sensor: str) -> dict[str, str]:
    preset, codes = _preset(sensor, len(bands)), band_codes(bands, sensor)
    found = [(preset.roles[code], name) for code, name in zip(codes, bands) if code in preset.roles]
    return dict(reversed(found))  # of several dates, the first
