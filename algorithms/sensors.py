"""Band roles, sensor presets and the built-in indices. Light enough for QGIS's start."""

from __future__ import annotations

import re
from typing import NamedTuple


class Role(NamedTuple):
    """A role's title, the pattern of its band names, and its wavelengths in nanometres."""

    title: str
    pattern: str
    centre: float
    lowest: float
    highest: float


# The more specific patterns come first, so that 'red edge 1' is not taken for red.
ROLES = {
    "rededge2": Role("Red edge 2", r"(red ?edge|v?re) ?2", 740, 730, 755),
    "rededge3": Role("Red edge 3", r"(red ?edge|v?re) ?3", 783, 770, 790),
    "rededge1": Role("Red edge 1", r"red ?edge( ?1)?|v?re ?1", 705, 695, 729),
    "swir2": Role("Short-wave infrared 2", r"swir ?(2|22)", 2200, 2050, 2350),
    "swir1": Role("Short-wave infrared 1", r"swir( ?(1|16))?", 1610, 1550, 1750),
    "nir": Role("Near infrared", r"nir( ?(1|08))?|near ?infra ?red|pir", 842, 760, 900),
    "red": Role("Red", r"red|rouge", 665, 620, 690),
    "green": Role("Green", r"green|vert", 560, 520, 600),
    "blue": Role("Blue", r"blue|bleu", 490, 450, 519),
}


class Sensor(NamedTuple):
    """The role of each band code, and the codes in the usual stacks, which all differ in length."""

    roles: dict[str, str]
    stacks: tuple[str, ...]


def _in_order(*roles: str) -> Sensor:
    codes = {str(number): role for number, role in enumerate(roles, 1) if role}
    return Sensor(codes, (" ".join(str(n + 1) for n in range(len(roles))),))


_BLUE_FIRST = _in_order("blue", "green", "red", "nir")
_RED_FIRST = _in_order("red", "green", "blue", "nir")
_SENTINEL = dict(zip("234567", ("blue", "green", "red", "rededge1", "rededge2", "rededge3")))
FROM_THE_FILE, SENTINEL_2 = "from the file", "Sentinel-2"
SENSORS = {
    FROM_THE_FILE: Sensor({}, ()),
    SENTINEL_2: Sensor(
        {**_SENTINEL, "8": "nir", "11": "swir1", "12": "swir2"},
        (
            "1 2 3 4 5 6 7 8 8A 9 10 11 12",
            "1 2 3 4 5 6 7 8 8A 9 11 12",
            "2 3 4 5 6 7 8 8A 11 12",
            "2 3 4 8",
        ),
    ),
    "Landsat 4-7": Sensor(
        {**_BLUE_FIRST.roles, "5": "swir1", "7": "swir2"},
        ("1 2 3 4 5 6 7", "1 2 3 4 5 7", "1 2 3 4 5", "1 2 3 4"),
    ),
    "Landsat 8-9": Sensor(
        dict(zip("234567", ("blue", "green", "red", "nir", "swir1", "swir2"))),
        ("1 2 3 4 5 6 7 8 9 10 11", "1 2 3 4 5 6 7", "2 3 4 5 6 7", "2 3 4 5"),
    ),
    # Airbus numbers these bands from blue (B0), but delivers them with red first.
    "SPOT 6/7": Sensor(dict(zip("0123", _BLUE_FIRST.roles.values())), ("2 1 0 3",)),
    "Pléiades": Sensor(dict(zip("0123", _BLUE_FIRST.roles.values())), ("2 1 0 3",)),
    "QuickBird": _BLUE_FIRST,
    "PlanetScope": _BLUE_FIRST,
    "RGB": _in_order("red", "green", "blue"),
    "RGB+NIR": _RED_FIRST,
    "BGR+NIR": _BLUE_FIRST,
}
# PlanetScope's eight-band product numbers its bands differently.
SUPERDOVE = _in_order("", "blue", "", "green", "", "red", "rededge1", "nir")

INDICES = {
    "NDVI": "(nir - red) / (nir + red)",
    "RVI": "nir / red",
    "DVI": "nir - red",
    "SAVI": "1.5 * (nir - red) / (nir + red + 0.5)",
    "EVI": "2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)",
    "NLI": "(nir * nir - red) / (nir * nir + red)",
    "NDWI": "(green - nir) / (green + nir)",
    "NDII": "(nir - swir1) / (nir + swir1)",
    "GNDVI": "(nir - green) / (nir + green)",
    "mNDVI": "(nir - red) / (nir + red - 2 * blue)",
    "CRI": "1 / blue - 1 / green",
    "CIgreen": "nir / green - 1",
    "RVIre": "nir / rededge1",
    "NDVIre1": "(nir - rededge1) / (nir + rededge1)",
    "NDVIre2": "(nir - rededge2) / (nir + rededge2)",
    "mNDVIre": "(nir - rededge1) / (nir + rededge1 - 2 * blue)",
    "CIre": "rededge3 / rededge1 - 1",
    "NLIre": "(nir * nir - rededge1) / (nir * nir + rededge1)",
    "IRECI": "(rededge3 - red) / (rededge1 / rededge2)",
    "NGRDI": "(green - red) / (green + red)",
    "GLI": "(2 * green - red - blue) / (2 * green + red + blue)",
    "NBR": "(nir - swir2) / (nir + swir2)",
    "NDRE": "(nir - rededge1) / (nir + rededge1)",
}
# These change when every band is multiplied by the same number.
NEED_REFLECTANCE = frozenset(("DVI", "SAVI", "EVI", "NLI", "CRI", "NLIre", "IRECI"))
# These lie between -1 and 1 as long as no band is negative.
NORMALISED = frozenset(
    (
        *("NDVI", "NLI", "NDWI", "NDII", "GNDVI", "NDVIre1", "NDVIre2", "NLIre", "NGRDI", "GLI"),
        *("NBR", "NDRE"),
    )
)
# These are computed only when they are named. NDRE is the common name of NDVIre1.
ON_REQUEST = frozenset(("NBR", "NDRE"))
# These are computed by default only for images without near infrared.
VISIBLE_ONLY = frozenset(("NGRDI", "GLI"))

_PRODUCT_NAMES = {
    SENTINEL_2: r"t\d\d[a-z]{3}_\d{8}t\d{6}_b",
    "Landsat 4-7": r"l[te]0[457]_(l[12][a-z]{2}_)?\d{6}_\d{8}",
    "Landsat 8-9": r"l[co]0[89]_(l[12][a-z]{2}_)?\d{6}_\d{8}",
}


def sensor_in_name(name: str) -> str:
    """The sensor whose product id is in a file's or a band's name, or an empty text."""
    lowered = name.lower()
    return next((s for s, pattern in _PRODUCT_NAMES.items() if re.search(pattern, lowered)), "")
