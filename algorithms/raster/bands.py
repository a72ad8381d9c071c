"""What is known about a band, and finding bands by what users type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import CanopyError, listed
from ..options import folded, split_list, whole_numbers

_MONTH, _DAY = r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_YEAR = r"(19[7-9]\d|20\d\d)"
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


@dataclass(frozen=True)
class Band:
    """`label` is the name in the file, or empty. `wavelength` is in nanometres."""

    number: int
    label: str = ""
    wavelength: float | None = None
    colour: str = ""
    # The codes of a categorical band, such as soil types. Empty for any other band.
    categories: tuple[int, ...] = ()
    # A stored value that the product's metadata declares as nodata, although the file does not.
    product_nodata: float | None = None

    @property
    def name(self) -> str:
        return self.label or f"Band {self.number}"


def without_dates(label: str) -> str:
    """A band or layer name in lower case, without dates, times, tile ids and product ids.

    The result is empty if the name holds nothing else. A year alone is kept, because it cannot
    be told from a wavelength.
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub(_OF_ONE_ACQUISITION, " ", folded(label))))


def pick_bands(
    text: str, numbered: dict[int, str], what: str, also: Sequence[str] = ()
) -> list[str]:
    """Names for a typed list of band numbers, ranges and names. `also` are further valid names."""
    by_name = {folded(name): name for name in (*numbered.values(), *also)}
    picked = []
    # A layer may be called 2019, 2021-06-30 or 'pan, June'. A band's number comes first.
    for number in numbered:
        by_name.pop(str(number), None)
    for item in [text] if folded(text) in by_name else split_list(text):
        numeric = folded(item) not in by_name and re.fullmatch(r"[\d\s.–—-]+", item)
        wanted = whole_numbers(item, what) if numeric else [folded(item)]
        for key in wanted:
            name = numbered.get(key) if isinstance(key, int) else by_name.get(str(key))
            if name is None:
                found = listed(f"{number} ({name})" for number, name in numbered.items())
                missing = key if numeric else f"'{item}'"
                raise CanopyError(f"{what}: there is no band {missing}. The bands are {found}.")
            picked.append(name)
    return list(dict.fromkeys(picked))
