"""Gives each band of a series its date, and asks for the dates that are missing or ambiguous."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import CanopyError, comma_list, counted
from ..options import split_list
from ..raster.band_series import SeriesBand, series_bands, undated_name
from ..raster.bands import Band
from ..raster.dates import MONTHS, YEAR, possible_dates
from ..raster.source import Raster

ASK = "Type the dates in 'Dates' (DATES), in the order of the layers or bands, like 2021-06-30."


def typed_dates(text: str, what: str) -> list[str]:
    """The dates in a list that a user typed."""
    items = [word for item in split_list(text) for word in _words_or_whole(item)]
    dates = _read_together(items)
    for item, readings in zip(items, dates):
        if len(readings) != 1:
            fault = f"could be {' or '.join(readings)}" if readings else "is not a date"
            raise CanopyError(f"{what}: '{item}' {fault}. Write dates like 2021-06-30.")
    return [readings[0] for readings in dates]


def dated_bands(rasters: Sequence[Raster], typed: str, required: bool) -> list[list[SeriesBand]]:
    """The bands of each layer. Unless dates are `required`, those with none have an empty `date`."""
    if dates := typed_dates(typed, "Dates (DATES)"):
        return _with_typed_dates(rasters, dates)
    sources = [_date_source(band, raster) for raster in rasters for band in raster.bands]
    readings, layers = iter(zip(sources, _read_together(sources))), []
    for raster in rasters:
        bands = []
        for band, (source, dates) in zip(raster.bands, readings):
            if required and len(dates) > 1:
                raise CanopyError(f"The date of '{source}' could be {' or '.join(dates)}. {ASK}")
            if required and not dates and not band.categories:
                what = f"Band '{band.label}' of " if band.label and len(rasters) == 1 else ""
                raise CanopyError(
                    f"{what}'{raster.name}' has no date in its metadata or its name. {ASK}"
                )
            bands.append(replace(band, date=dates[0] if len(dates) == 1 else ""))
        layers.append(series_bands(bands))
    return layers


def _words_or_whole(item: str) -> list[str]:
    words = item.split()
    return words if all(map(possible_dates, words)) else [item]


def _date_source(band: Band, raster: Raster) -> str:
    """The text that gives the band's date: its known date, or else the nearest name that has one."""
    if _readings(band.label) and (not band.date or _is_stack_date(band, raster)):
        return band.label
    path = Path(raster.source.path)
    names = [name for name in (raster.layer_name, path.name) if _readings(name)]
    # A certain date such as 25-04-2021 also shows how the other names are written.
    if band.date and not (names and _readings(names[0]) == [band.date]):
        return band.date
    return names[0] if names else path.parent.name if possible_dates(path.parent.name) else ""


def _is_stack_date(band: Band, raster: Raster) -> bool:
    """Whether the band's name says more than its `date`, which may only be that of the file."""
    readings = _readings(band.label)
    is_shared = sum(other.date == band.date for other in raster.bands) > 1
    return readings == [band.date] or (is_shared and band.date[:7] not in (r[:7] for r in readings))


def _readings(name: str, day_first: bool | None = None) -> list[str]:
    """The dates that a name may stand for. A month without a day stands for its 15th."""
    if possible_dates(name):
        return possible_dates(name, day_first)
    if match := re.search(rf"(?<!\d)({YEAR})[-_.](0[1-9]|1[0-2])(?![-_.]?\d)", name):
        return [f"{match[1]}-{match[2]}-15"]
    month, year = re.search(rf"(?i)(?<![a-z])({MONTHS})(?![a-z])", name), re.search(YEAR, name)
    return possible_dates(f"15 {month[0]} {year[0]}") if month and year else []


def _read_together(names: Sequence[str]) -> list[list[str]]:
    """The possible dates of each name. One like 25-04-2021 shows the day-month order of all."""
    dated = {name for name in names if _readings(name)}
    orders = [first for first in (True, False) if all(_readings(name, first) for name in dated)]
    readings = {name: _readings(name, orders[0] if len(orders) == 1 else None) for name in dated}
    return [readings.get(name, []) for name in names]


def _with_typed_dates(rasters: Sequence[Raster], dates: list[str]) -> list[list[SeriesBand]]:
    counts = [len(raster.bands) for raster in rasters]
    if len(dates) == len(rasters):
        by_layer = [[date] * count for date, count in zip(dates, counts)]
    elif all(count % len(dates) == 0 for count in counts):
        by_layer = [_spread(dates, raster.bands) for raster in rasters]
    elif len(dates) == sum(counts):
        by_layer = [dates[sum(counts[:n]) :][:count] for n, count in enumerate(counts)]
    else:
        raise CanopyError(
            f"Dates (DATES) has {counted(len(dates), 'date')} for {counted(len(rasters), 'layer')} "
            f"with {comma_list(dict.fromkeys(counts))} bands. Type one date for each layer, or one "
            "for each date of a stack."
        )
    layers = []
    for raster, own in zip(rasters, by_layer):
        # The typed dates replace those in the names, which may be ambiguous.
        bands = zip(raster.bands, own)
        layers.append(
            series_bands([replace(b, date=d, label=undated_name(b.label, False)) for b, d in bands])
        )
    return layers


def _spread(dates: list[str], bands: Sequence[Band]) -> list[str]:
    """A date for each band. A stack is ordered by date, unless its names show it is by variable."""
    names = [undated_name(band.label) for band in bands]
    count = len(bands) // len(dates)
    is_by_variable = len(set(names)) == count and len(set(names[: len(dates)])) == 1
    return dates * count if is_by_variable else [date for date in dates for _ in range(count)]
