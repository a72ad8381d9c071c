"""Sorts the bands of a layer into dates, and into the variables that recur on those dates."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..options import unique_names
from .bands import Band, without_dates
from .dates import MONTHS, SEASONS, YEAR, possible_dates, strip_dates

_PERIOD = rf"(?i)(?<![^\W_])({MONTHS}|{SEASONS}|{YEAR}([-_](0[1-9]|1[0-2]))?)(?![^\W_])"
_WAVELENGTH = r"(?i)\d\.\d|nm\b|meters|metres|wavelength"


class SeriesBand(NamedTuple):
    """`period` is the band's date, or else a name such as 'june'. It is empty if neither is known.

    `variable` is what the band measures, such as NDVI. It is empty for a lone band with no name.
    """

    band: Band
    period: str
    variable: str

    @property
    def key(self) -> str:
        """A key that is equal for all spellings of one variable."""
        if self.band.code:
            return f"b{self.band.code.lower()}"
        return re.sub(r"\bb0(?=\d)", "b", " ".join(_words(self.variable.casefold())))


def series_bands(bands: Sequence[Band]) -> list[SeriesBand]:
    """The period and the variable of each band of one layer."""
    periods = [_written_date(band) for band in bands]
    if len(set(periods) - {""}) < 2:
        periods = _named_periods(bands) or periods
    is_stack = len(set(periods) - {""}) > 1
    groups: dict[str, list[str]] = {}
    for band, period in zip(bands, periods):
        label = band.label.rpartition(": ")[2] if is_stack else band.label
        name = undated_name(label, is_stack or len(bands) == 1)
        groups.setdefault(period, []).append(name)
    # Names repeat within a date if the bands have none, or if the day has two acquisitions.
    if len({len(names) for names in groups.values()}) == 1:
        for period, names in groups.items():
            if len(names) > 1:
                numbered = (name or f"Band {n}" for n, name in enumerate(names, 1))
                groups[period] = unique_names(numbered)
    return [SeriesBand(band, p, groups[p].pop(0)) for band, p in zip(bands, periods)]


def undated_name(name: str, without_periods: bool = True) -> str:
    """A name without its dates and product ids, and optionally without months, seasons and years."""
    kept = Counter(_words(strip_dates(name).casefold())) & Counter(_words(without_dates(name)))
    has_date = sum(kept.values()) < len(_words(name))
    if has_date:
        name = " ".join(word for word in _words(strip_dates(name)) if word.casefold() in kept)
    if without_periods and not has_date and not re.search(_WAVELENGTH, name):
        shorter = re.sub(_PERIOD, " ", name)
        return name if shorter == name else " ".join(_words(shorter))
    return name


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def _written_date(band: Band) -> str:
    """The band's date. An ambiguous one is kept, since it still separates the bands of a stack."""
    dates = possible_dates(band.label)
    return " or ".join(dates) if len(dates) > 1 and band.date not in dates else band.date


def _named_periods(bands: Sequence[Band]) -> list[str]:
    """The periods in names like 'june: B4' or 'red_2020', if each period has the same bands."""
    prefixed = [band.label.rpartition(": ")[::2] for band in bands]
    worded = [
        (" ".join(match[0] for match in re.finditer(_PERIOD, b.label)), undated_name(b.label))
        for b in bands
        if not re.search(_WAVELENGTH, b.label) and not (b.wavelength and b.label.isdigit())
    ]
    for pairs in (prefixed, worded):
        groups: dict[str, list[str]] = {}
        for period, rest in pairs:
            groups.setdefault(period, []).append(rest)
        is_regular = len({tuple(names) for names in groups.values()}) == 1
        if len(pairs) == len(bands) and len(groups) > 1 and "" not in groups and is_regular:
            return [period for period, _ in pairs]
    return []
