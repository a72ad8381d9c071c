"""What is known about a band, and finding bands by what users type."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import CanopyError, listed
from ..options import folded, split_list, whole_numbers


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
