"""Distinguishes a misspelled class name from the name of another class."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from ..errors import CanopyError, comma_list
from ..options import normalised_name

# Numbers and short codes tell related classes apart, as in 'pine 2', 'type B' and 'stage III'.
_CODES = re.compile(r"\d+|\b(?:[^\W\d]|[ivx]+)\b")
_LONG_NAME = 9


def intended_name(label: str, names: Iterable[str]) -> str:
    """The name that `label` misspells, or an empty string if it is a name or is like none.

    Examples
    --------
    >>> intended_name("Forrest", ["forest", "grass"])
    'forest'
    """
    names = list(names)
    if normalised_name(label) in map(normalised_name, names):
        return ""
    return next((name for name in names if _nearly_equal(_plain(label), _plain(name))), "")


def refuse_misspelled(labels: Iterable[str], names: Iterable[str]) -> None:
    """Raise if reference labels are nearly, but not exactly, the map's class `names`."""
    names = list(names)
    pairs = [f"'{label}' for '{name}'" for label in labels if (name := intended_name(label, names))]
    if pairs:
        raise CanopyError(
            f"The reference seems to misspell a class of the map: {comma_list(pairs)}. Correct the "
            "label. If it is another class, give it a name that differs more."
        )


def _plain(name: str) -> str:
    """In lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFD", normalised_name(name))
    return re.sub(r"[\W_]+", " ", re.sub("[\u0300-\u036f]", "", letters))


def _nearly_equal(label: str, name: str) -> bool:
    if _CODES.findall(label) != _CODES.findall(name):
        return False
    shorter, longer = sorted((label.replace(" ", ""), name.replace(" ", "")), key=len)
    if shorter == longer:
        return bool(re.search(r"[^\W\d]", shorter))
    if len(shorter) < 3 or len(longer) - len(shorter) > 2:
        return False
    # Another first letter makes another word: pine and vine, or vegetated and unvegetated.
    if shorter[0] != longer[0]:
        return longer[1:] == shorter or longer[1] + longer[0] + longer[2:] == shorter
    # So does one other letter in a very short name: oak and oat, or QULA and QUGA.
    if len(longer) < 5 and len(longer) == len(shorter) and sorted(longer) != sorted(shorter):
        return False
    return _within_edits(shorter, longer, 2 if len(shorter) >= _LONG_NAME else 1)


def _within_edits(first: str, second: str, edits: int) -> bool:
    """Whether the Damerau-Levenshtein distance is at most `edits`."""
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    if not edits or not first or not second:
        return max(len(first), len(second)) <= edits
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[1::-1]:
        rests.append((first[2:], second[2:]))
    return any(_within_edits(*rest, edits - 1) for rest in rests)
