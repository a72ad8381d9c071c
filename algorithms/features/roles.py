"""Finds which band is red, near infrared and so on. Roles are never guessed from position alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..errors import CanopyError, comma_list
from ..options import choose, normalised_name
from ..raster.bands import Band, band_code, date_in, without_dates
from ..raster.dates import MONTHS, SEASONS, YEAR
from ..sensors import FROM_THE_FILE, ROLES, SENSORS, SENTINEL_2, SUPERDOVE, Sensor, sensor_in_name

# Names that hold a role's word, but mean another part of the spectrum.
_OTHER_BAND = re.compile(
    r"\b(coastal|aerosol|yellow|(deep|ultra) blue|green i|far red|nir 09"
    r"|(?<!near )infra red)\b"
)
_LAYER = re.compile(r"^.*: (?=.*[a-zA-Z])(?!Band \d+$|[\d.]+ ?nm$)")
# These serve only where the image has no other band for the role.
_SECOND_CHOICE = re.compile(r"\b(narrow|nir ?08|nir 2|green 1|b8a|std ?dev|std|sd|variance)\b")
_PERIOD = rf"(t|d|date ?)?\d\d?|{YEAR}|{MONTHS}|{SEASONS}"


def find_roles(bands: Mapping[str, Band], sensor: str = FROM_THE_FILE) -> dict[str, str]:
    """Band names by role: from the product, the sensor preset, or names, wavelengths and tags."""
    sensor = choose(sensor, SENSORS, "Sensor")
    identified = {name: identity(band) for name, band in bands.items() if identity(band)[0]}
    known = _by_code({name: (SENSORS[preset], code) for name, (preset, code) in identified.items()})
    if known:
        others = {name: band for name, band in bands.items() if name not in identified}
        return {**_from_descriptions(others), **known}
    return _from_descriptions(bands) if sensor == FROM_THE_FILE else _from_preset(bands, sensor)


def roles_of(bands: Sequence[Band]) -> dict[str, Band]:
    """The bands that are known to be red, near infrared and so on."""
    by_number = {str(band.number): band for band in bands}
    with suppress(CanopyError):
        return {role: by_number[key] for role, key in find_roles(by_number).items()}
    return {}


def roles_by_date(bands: Mapping[str, Band], sensor: str) -> dict[str, dict[str, str]]:
    """The roles of each date in a stack, by the date's name. One image has the single name ''."""
    sensor, names = choose(sensor, SENSORS, "Sensor"), list(bands)
    # Each way to tell dates apart, and how many roles must then occur more than once.
    ways = (
        (lambda: [band.date or date_in(name) for name, band in bands.items()], 1),
        (lambda: _layer_names(names), 1),
        (lambda: _periods(bands), 2),
        (lambda: _repetitions(bands), 2),
    )
    for keys_of, minimum in ways:
        groups: dict[str, dict[str, Band]] = {}
        for key, name in zip(keys_of(), names):
            groups.setdefault(key, {})[name] = bands[name]
        by_date = {}
        for key, group in groups.items() if len(groups) > 1 else ():
            with suppress(CanopyError):  # a layer that is not an image, such as an elevation model
                by_date[key or "undated"] = find_roles(group, sensor)
        uses = Counter(role for roles in by_date.values() for role in roles)
        if sum(count > 1 for count in uses.values()) >= minimum:
            return {key: roles for key, roles in by_date.items() if roles}
    return {"": find_roles(bands, sensor)}


def identity(band: Band) -> tuple[str, str]:
    """The band's sensor and its code there, as far as its product or its name tell them."""
    code = band.code or band_code(band.label) or ""
    return (band.sensor or sensor_in_name(band.label)) if code else "", code


def band_codes(bands: Mapping[str, Band], sensor: str) -> list[str | None]:
    """Each band's code on this sensor: from its name, or from the usual stack of that many."""
    preset = _preset(sensor, len(bands))
    codes = [band.code or band_code(band.label) for band in bands.values()]
    # Names such as b1, b2, b3 only count the bands; they are not a sensor's codes.
    counting = codes == [str(number) for number in range(1, len(codes) + 1)]
    counting = counting and not any(band.code for band in bands.values())
    stacks = {len(stack.split()): stack.split() for stack in preset.stacks}
    if not any(codes) or (counting and len(bands) in stacks):
        if len(bands) not in stacks:
            raise CanopyError(
                f"Which {sensor} bands are these {len(bands)}? They are not named like B4, and the "
                f"usual stacks have {comma_list(sorted(stacks))} bands. Name them with 'Stack bands', "
                "or type the settings for each band."
            )
        return list(stacks[len(bands)])
    return codes


def _from_descriptions(bands: Mapping[str, Band]) -> dict[str, str]:
    words = {name: _words(band.label) for name, band in bands.items()}
    usable = {name: band for name, band in bands.items() if not _OTHER_BAND.search(words[name])}
    roles = _from_names(usable, words)
    # Near infrared goes first: a sensor's only band near 780 nm is that, not a red edge.
    for role in sorted(ROLES.keys() - roles.keys(), key=lambda role: (role != "nir", role)):
        *_, centre, lowest, highest = ROLES[role]
        near = {
            name: abs(band.wavelength - centre)
            for name, band in usable.items()
            if band.wavelength
            and lowest <= band.wavelength <= highest
            and name not in roles.values()
        }
        if near:
            roles[role] = min(near, key=near.__getitem__)
    if "8A" in (band_code(band.label) for band in bands.values()):  # only Sentinel-2 has one
        return {**roles, **_from_preset(bands, SENTINEL_2)}
    # GDAL tags any three byte bands as RGB, so tags count only if nothing contradicts them.
    tags = {band.colour: name for name, band in usable.items() if band.colour}
    agreed = all(roles.get(role, name) == name for role, name in tags.items())
    free = all(tags.get(role) == name for role, name in roles.items() if name in tags.values())
    coded = any(band_code(bands[name].label) or bands[name].wavelength for name in tags.values())
    return {**tags, **roles} if agreed and free and not coded else roles


def _from_names(bands: Mapping[str, Band], words: Mapping[str, str]) -> dict[str, str]:
    """Band names by role. Among several, the band nearest to the role's usual wavelength wins."""
    ranks: dict[str, dict[str, tuple[bool, float]]] = {}
    for name, band in bands.items():
        text = words[name]
        role = next((r for r in ROLES if re.search(rf"\b({ROLES[r].pattern})\b", text)), None)
        if role:
            centre, written = ROLES[role].centre, re.search(r"\b[4-9]\d\d\b", text)
            length = band.wavelength or (float(written[0]) if written else centre)
            rank = bool(_SECOND_CHOICE.search(text)), abs(length - centre)
            ranks.setdefault(role, {})[name] = rank
    return {role: min(rank, key=rank.__getitem__) for role, rank in ranks.items()}


def _words(label: str) -> str:
    """The label's words, without the layer name of a stacked band, such as 'Red River: '."""
    return re.sub(r"[\W_]+", " ", normalised_name(_LAYER.sub("", label))).strip()


def _preset(sensor: str, bands: int) -> Sensor:
    return SUPERDOVE if (sensor, bands) == ("PlanetScope", 8) else SENSORS[sensor]


def _from_preset(bands: Mapping[str, Band], sensor: str) -> dict[str, str]:
    preset, codes = _preset(sensor, len(bands)), band_codes(bands, sensor)
    return _by_code({name: (preset, code or "") for name, code in zip(bands, codes)})


def _by_code(bands: Mapping[str, tuple[Sensor, str]]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for name, (sensor, code) in bands.items():
        if code in sensor.roles:
            roles.setdefault(sensor.roles[code], name)
    # Sentinel-2's images at 20 and 60 m have only the narrow near infrared band.
    for name, (sensor, code) in bands.items():
        if code == "8A" and sensor is SENSORS[SENTINEL_2]:
            roles.setdefault("nir", name)
    return roles


def _layer_names(names: Sequence[str]) -> list[str]:
    """The name of the layer that each band of a stack came from.

    A stack puts it only before repeated band names, so other bands take it from their neighbours.
    """
    layers = [name.rpartition(": ")[0] for name in names]
    named = [(index, layer) for index, layer in enumerate(layers) if layer]
    for (start, layer), (end, following) in zip(named, named[1:]):
        if layer == following:
            layers[start:end] = [layer] * (end - start)
    if len({layer for _, layer in named}) > 1:
        (start, first), (end, last) = named[0], named[-1]
        layers[:start], layers[end:] = [first] * start, [last] * (len(layers) - end)
    return layers


def _periods(bands: Mapping[str, Band]) -> list[str]:
    """'2020' for red_2020, 'june' for june_red and '1' for B4_1, if the rest of the name recurs."""
    parts = []
    for name, band in bands.items():
        text = _words(name)
        match = band.label and re.search(rf"^({_PERIOD})(?= )|(?<= )({_PERIOD})$", text)
        rest = text[: match.start()] + text[match.end() :] if match else text
        parts.append((match[0] if match else "", rest.strip()))
    uses = Counter(rest for _, rest in parts)
    return [period if uses[rest] > 1 else "" for period, rest in parts]


def _repetitions(bands: Mapping[str, Band]) -> list[str]:
    """'set 1' for the first band of each description, 'set 2' for the second, and so on."""
    counts: Counter[object] = Counter()
    keys = []
    for name, band in bands.items():
        description = without_dates(band.label), band.wavelength, band.code
        key = description if any(description) else name
        counts[key] += 1
        keys.append(f"set {counts[key]}")
    return keys
