"""The choices that tools offer, and typed lists. Light enough to import while QGIS starts."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from . import limits
from .errors import CanopyError, comma_list

ARROW = re.compile("->|→|=>")
MEASURES = (
    "contrast",
    "dissimilarity",
    "homogeneity",
    "ASM",
    "energy",
    "entropy",
    "mean",
    "variance",
    "correlation",
)
QUANTISERS = ("robust", "min-max", "equal probability", "k-means")
# Steps as (rows down, columns right).
DIRECTIONS = {
    "horizontal": (0, 1),
    "falling diagonal": (1, 1),
    "vertical": (1, 0),
    "rising diagonal": (1, -1),
}
CLOUD_BANDS = ("automatic", "SCL", "QA_PIXEL")
MASK_CODINGS = ("automatic", "0 is cloud", "0 is clear", *CLOUD_BANDS[1:])
COMPOSITES = ("median", "mean", "minimum", "maximum", "greenest", "latest")
SEASON_STARTS = (
    *("automatic", "January", "February", "March", "April", "May", "June", "July", "August"),
    *("September", "October", "November", "December"),
)
TRANSFORMS = ("derivative", "logarithm", "both")
DETECTION_FEATURES = ("bands", "principal components", "window statistics")
FUSIONS = ("vote", "confidence", "first wins")
PRIORS = ("equal", "proportional", "typed")
SCALINGS = {"automatic": None, "always": True, "never": False}
ALLOCATIONS = ("proportional with a minimum", "equal", "proportional")
# The label of a sample point whose class the analyst could not tell.
UNSURE = "unsure"
# Classes of example trees that have a meaning of their own.
TREE, NOT_A_TREE, PLOT = "tree", "not a tree", "plot"
# Magenta, which no vegetation has.
CROWN_COLOUR = (255, 70, 230)
# The defaults of region growing: the maximum distance from the seed's spectrum, and the size.
TOLERANCE, GROWN_PIXELS = 0.4, 100
# In `compare`, the method of 'Classify image' with its default preset.
DEFAULT_METHOD = "default method"
PRESETS_HELP = (
    "Balanced keeps objects a few pixels wide. Large stands looks further around each pixel, for "
    "smoother stands at the cost of small objects. Bands only uses no texture."
)
PRESETS = ("balanced", "large stands", "bands only")

PERCENTILES = {
    "median" if level == 50 else f"{level}th percentile": level
    for level in (10, 25, 50, 75, 90, 95, 99)
}
# Each statistic with the suffix of its field names.
STATISTICS = {"mean": "mean", "standard deviation": "sd", "minimum": "min", "maximum": "max"}
STATISTICS.update({name: f"p{level}" for name, level in PERCENTILES.items()})
SELECTIONS = ("none", "Lasso")
TUNINGS = ("none", "grid search")
GAPS = ("fill", "drop rows")
OUTLIERS = ("keep", "drop rows")
TESTINGS = ("cross-validation", "split", "split and cross-validation")
DECIMAL_MARKS = ("automatic", "point", "comma")

_RANGE = re.compile(r"([0-9]{1,9})(?:\.0+)?(?:-([0-9]{1,9}))?")


def normalised_name(text: str) -> str:
    """The form in which names are compared. It ignores case, spacing and how symbols are typed."""
    return " ".join(unicodedata.normalize("NFC", ARROW.sub(" → ", text)).casefold().split())


def unique_names(names: Iterable[str]) -> list[str]:
    """Make the names unique by adding (2), (3) and so on to those that repeat."""
    taken: dict[str, str] = {}
    for name in names:
        candidate, count = name, 1
        while normalised_name(candidate) in taken:
            count += 1
            candidate = f"{name} ({count})"
        taken[normalised_name(candidate)] = candidate
    return list(taken.values())


def split_list(text: str) -> list[str]:
    """The items of a typed list, separated by commas, semicolons or line ends."""
    items = re.split(r"[,;\n，；、]", text.strip().strip("[]"))
    return [item.strip() for item in items if item.strip()]


def whole_number(text: str) -> int | None:
    """The integer in a text such as '1' or '1.0', or None for any other text."""
    match = re.fullmatch(r"([+-]?[0-9]{1,10})(\.0+)?", text.strip())
    return int(match[1]) if match else None


def whole_numbers(text: str, what: str) -> tuple[int, ...]:
    """The numbers in text such as '5, 10, 15' or '8-57, 79-119', in order, each once."""
    plain = re.sub(r" ?[-–—] ?", "-", " ".join(unicodedata.normalize("NFKC", text).split()))
    numbers: dict[int, None] = {}
    for item in (word for part in split_list(plain) for word in part.split()):
        match = _RANGE.fullmatch(item)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise CanopyError(
                f"{what}: '{item}' is not a whole number or a range from low to high. "
                "Type a list such as 5, 10, 15 or 8-57, 79-119."
            )
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        limits.require_range(
            f"{what}: the list's length", len(numbers) + len(span), 1, limits.BANDS
        )
        numbers.update(dict.fromkeys(span))
    return tuple(numbers)


def decimal_numbers(text: str, what: str) -> tuple[float, ...]:
    """Read numbers separated by commas or spaces, or by semicolons, which allow decimal commas."""
    plain = text.strip().strip("[]").replace("−", "-")
    items = (
        plain.replace(",", ".").replace(";", " ") if ";" in plain else plain.replace(",", " ")
    ).split()
    # '0,5' could be one number or two.
    unclear = ";" not in plain and "." not in plain and re.search(r"[0-9],[0-9]", plain)
    for item in items:
        if unclear or not re.fullmatch(
            r"[+-]?([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", item
        ):
            raise CanopyError(
                f"{what}: cannot read '{plain if unclear else item}'. Type a list such as 0.5, 1.25. "
                "With decimal commas, separate the numbers with semicolons: 0,5; 1,25."
            )
    return tuple(map(float, items))


def named_numbers(text: str, what: str) -> dict[str, float]:
    """Read items such as 'forest = 0.6; water = 0,1', separated by semicolons or line ends."""
    found = {}
    for item in filter(str.strip, re.split(r"[;\n]", text)):
        name, _, value = item.replace(":", "=" if "=" not in item else ":").rpartition("=")
        numbers = decimal_numbers(value + ";", what) if name.strip() else ()
        if len(numbers) != 1:
            raise CanopyError(
                f"{what}: cannot read '{item.strip()}'. Type a list such as: oak = 0.6; ash = 0.4"
            )
        found[name.strip()] = numbers[0]
    return found


def arrow_lines(text: str, example: str) -> list[tuple[str, str]]:
    """Both sides of each line of the form `left -> right`.

    A typed arrow comes before →, which may be part of a class name such as 'forest → built'.
    """
    pairs = []
    for line in filter(str.strip, text.splitlines()):
        sides = (
            re.split("->|=>", line, maxsplit=1) if re.search("->|=>", line) else line.split("→", 1)
        )
        if len(sides) != 2:
            raise CanopyError(
                f"The line '{line.strip()}' has no arrow. Write it as in this example: {example}"
            )
        pairs.append((sides[0].strip(), sides[1].strip()))
    return pairs


def choose(text: str, choices: Iterable[str], what: str) -> str:
    """Return the choice that `text` names, or raise. `what` begins the message."""
    by_name = {normalised_name(choice): choice for choice in choices}
    if normalised_name(text) not in by_name:
        raise CanopyError(f"{what}: '{text}' is not one of {comma_list(by_name.values(), 30)}.")
    return by_name[normalised_name(text)]
