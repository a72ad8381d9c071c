"""Band descriptions, and the selection of bands by number, name or code."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import CanopyError, comma_list
from ..options import normalised_name, split_list, whole_numbers
from .dates import YEAR

_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_YEAR = f"({YEAR})"
_TIME = r"([t _]?\d\d[:-]?\d\d[:-]?\d\d(\.\d+)?z?|[t ]\d\d:\d\dz?)?"
_DATES = (
    rf"{_YEAR}[-_./]?{_MONTH}[-_./]?{_DAY}{_TIME}",
    rf"\d\d?[-./]\d\d?[-./]{_YEAR}",
    rf"{_YEAR}-{_MONTH}",
    # The year and the day of the year, as in MODIS and HLS.
    rf"(a|doy)?{_YEAR}[0-3]\d\d(t\d{{6}})?",
)
_PRODUCT_IDS = (
    r"l[cotem]0\d_l[12][a-z]{2}_\d{6}_\d{8}_\d{8}_\d\d_(t1|t2|rt)",
    r"l[cotem]0\d_\d{6}_\d{8}",
    r"l[cotem]\d{14}[a-z]{3}\d\d",
    r"s2[a-d]_msil(1c|2a)_\d{8}t\d{6}_n\d{4}_r\d{3}",
    r"s2[a-d]",
    r"t\d\d[c-x][a-z]{2}",
)
_OF_ONE_ACQUISITION = rf"(?<![a-z\d])({'|'.join((*_PRODUCT_IDS, *_DATES))})(?![a-z\d])"


class Scaling(NamedTuple):
    """A linear conversion: value × `scale` + `offset`."""

    scale: float
    offset: float

    def __str__(self) -> str:
        return f"value × {self.scale:g} {'-' if self.offset < 0 else '+'} {abs(self.offset):g}"


UNCHANGED = Scaling(1.0, 0.0)


@dataclass(frozen=True)
class Band:
    """The description of one band.

    Attributes
    ----------
    number
        The band's number in its file, from 1.
    label, colour
        Its name and its colour interpretation in the file. Each may be empty.
    wavelength
        Its central wavelength in nanometres, if known.
    categories
        The codes of a categorical band, such as soil types. Empty for any other band.
    product_nodata
        A stored value that the product's metadata declares as nodata, although the file does not.
    sensor, code
        For a band of a known product: the sensor preset and the band's code.
    date
        The day of the acquisition, such as 2021-06-30. It is empty if unknown or ambiguous.
    calibration
        The conversion from the values that are read to reflectance. Its offset is NaN for a mosaic
        of products that disagree.
    applied
        The scaling that has already been applied to those values.
    """

    number: int
    label: str = ""
    wavelength: float | None = None
    colour: str = ""
    categories: tuple[int, ...] = ()
    product_nodata: float | None = None
    sensor: str = ""
    code: str = ""
    date: str = ""
    calibration: Scaling | None = None
    applied: Scaling | None = None

    @property
    def name(self) -> str:
        return self.label or f"Band {self.number}"


def band_code(label: str) -> str | None:
    """'4' for B4, B04, SR_B4 or T31TFJ_B04_10m; '8A' for B8A. The last code in a name counts."""
    codes = re.findall(r"(?i)(?<![a-z0-9])b0?([0-9]{1,2}a?)(?![a-z0-9])", label)
    return codes[-1].upper() if codes else None


def date_in(label: str) -> str:
    """The first date in a name, written like 2021-06-30, or an empty text."""
    match = re.search(rf"(?<!\d){_YEAR}[-_./]?{_MONTH}[-_./]?{_DAY}(?!\d)", label)
    return "-".join(match.groups()) if match else ""


def without_dates(label: str) -> str:
    """A band or layer name in lower case, without dates, times, tile ids and product ids.

    The result is empty if the name holds nothing else. A year alone is kept, because it cannot
    be distinguished from a wavelength.
    """
    undated = re.sub(_OF_ONE_ACQUISITION, " ", normalised_name(label))
    return " ".join(re.findall(r"[^\W_]+", undated))


def pick_bands(
    text: str, numbered: dict[int, str], what: str, also: Sequence[str] = ()
) -> list[str]:
    """Return the names of the bands in a typed list of numbers, ranges, names and codes like B4.

    `also` holds further valid names. In a stack of dates, a code gives that band of every date.
    """
    by_name = {normalised_name(name): name for name in (*numbered.values(), *also)}
    picked = []
    # A layer may be called 2019, 2021-06-30 or 'pan, June'. A band's number comes first.
    for number in numbered:
        by_name.pop(str(number), None)
    for item in _items(text, by_name):
        if normalised_name(item) not in by_name and (coded := _with_code(item, numbered, what)):
            picked += coded
            continue
        numeric = normalised_name(item) not in by_name and re.fullmatch(r"[\d\s.–—-]+", item)
        wanted = whole_numbers(item, what) if numeric else [normalised_name(item)]
        for key in wanted:
            name = numbered.get(key) if isinstance(key, int) else by_name.get(str(key))
            if name is None:
                available = comma_list(f"{number} ({name})" for number, name in numbered.items())
                missing = key if numeric else f"'{item}'"
                raise CanopyError(f"{what}: there is no band {missing}. The bands are {available}.")
            picked.append(name)
    return list(dict.fromkeys(picked))


def _items(text: str, by_name: dict[str, str]) -> list[str]:
    """Split a typed list, but keep names with a comma, such as 'B4, central wavelength 665 nm'."""
    if normalised_name(text) in by_name:
        return [text]
    items: list[str] = []
    for item in split_list(text):
        if items and normalised_name(f"{items[-1]}, {item}") in by_name:
            items[-1] += f", {item}"
        else:
            items.append(item)
    return items


def _with_code(item: str, numbered: dict[int, str], what: str) -> list[str]:
    if not re.fullmatch(r"(?i)b\d\d?a?", item):
        return []
    names = [name for name in numbered.values() if band_code(name) == band_code(item)]
    if len({without_dates(name.rpartition(": ")[2] or name) for name in names}) > 1:
        raise CanopyError(f"{what}: '{item}' could be {comma_list(names)}. Type the band's number.")
    return names
