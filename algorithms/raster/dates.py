"""Finds dates in names and in metadata. A date is ISO text, such as 2021-06-30."""

from __future__ import annotations

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress

MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
YEAR = r"(?:19[7-9]|20\d)\d"
# Words other than months that name the period of an image.
SEASONS = "spring|summer|autumn|fall|winter|wet|dry|before|after|pre|post"
_YEAR, _MONTH_NAME = f"(?P<year>{YEAR})", rf"(?<![a-z])(?P<month>{MONTHS})(?![a-z])"
_FORMATS = (
    rf"{_YEAR}(?P<s>[-_./])(?P<month>\d\d?)(?P=s)(?P<day>\d\d?)",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:(?:[01]\d|2[0-3])(?:[0-5]\d){{1,2}})?",
    # The day of the year, as in the names of MODIS, HLS and older Landsat products.
    rf"(?:(?<![a-z\d])(?:a|doy|l[cotem]\d{{7}})|(?<=\.)(?=\d{{7}}t\d{{6}})){_YEAR}(?P<ordinal>\d{{3}})",
    rf"(?P<day>\d\d?)[-_. ]?{_MONTH_NAME}[-_. ]?{_YEAR}",
    rf"{_MONTH_NAME}[-_. ]?(?P<day>\d\d?),?[-_. ]{_YEAR}",
    rf"{_YEAR}[-_. ]?{_MONTH_NAME}[-_. ]?(?P<day>\d\d?)",
)
_YEAR_LAST = rf"(?<!\d)(\d\d?)([-_./])(\d\d?)\2{_YEAR}(?!\d)"
# These names give the day of the acquisition first, and then the day of the processing.
_PRODUCT = re.compile(r"l[cotem]0\d_\w{2,4}_\d{6}_\d{8}|s2[a-d]_msil|\d{8}t\d{6}_\d{8}t\d{6}")
# TIFFTAG_DATETIME is left out, because it says when the file was written.
_ACQUISITION_KEYS = re.compile(
    r"(acquisition|sensing)(date|time|datetime)|dateacquired|acquired|productstarttime"
    r"|rangebeginningdate|(system)?timestart|starttime|date|datetime|time"
)
_SECONDS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1.0}
_SECONDS.update(millisecond=1e-3, microsecond=1e-6, nanosecond=1e-9)


def possible_dates(name: str, day_first: bool | None = None) -> list[str]:
    """Every date that a name may stand for. More than one means that the name is ambiguous.

    `day_first` says how to read a date such as 03/04/2021. By default both readings are given.

    Examples
    --------
    >>> possible_dates("MOD13Q1.A2012033.h12v10")
    ['2012-02-02']
    >>> possible_dates("ndvi 03-04-2021")
    ['2021-04-03', '2021-03-04']
    """
    if not re.search(_YEAR, name):
        return []
    name, found = name.lower(), []
    for pattern in _FORMATS:
        for match in re.finditer(rf"(?<!\d){pattern}(?!\d)", name):
            found.append((match.start(), _date(match.groupdict())))
    if not any(date for _, date in found):
        for match in re.finditer(_YEAR_LAST, name):
            readings = {True: (match[1], match[3]), False: (match[3], match[1])}
            for order, (day, month) in readings.items():
                if day_first in (None, order):
                    found.append((0, _date({"year": match["year"], "month": month, "day": day})))
    dates = list(dict.fromkeys(date for _, date in sorted(found, key=lambda f: f[0]) if date))
    return dates[:1] if _PRODUCT.search(name) else dates


def certain_date(name: str) -> str:
    """The date in a name, or an empty text if it has none or is ambiguous."""
    dates = possible_dates(name)
    return dates[0] if len(dates) == 1 else ""


def strip_dates(name: str) -> str:
    """The name with a space in place of each date."""
    for pattern in (*(rf"(?<!\d){each}(?!\d)" for each in _FORMATS), _YEAR_LAST):
        name = re.sub(pattern, lambda m: " " if possible_dates(m[0]) else m[0], name, flags=re.I)
    return name


def acquisition_date(metadata: Mapping[str, str]) -> str:
    """The date that a band's or a dataset's metadata gives for the acquisition, or an empty text."""
    for key, text in metadata.items():
        if _ACQUISITION_KEYS.fullmatch(re.sub(r"[^a-z]", "", key.lower())):
            if date := certain_date(text):
                return date
            if re.fullmatch(r"\d{12,13}", text):  # as Earth Engine writes it
                return _after("milliseconds since 1970-01-01", text)
    return ""


def time_axis_date(band: Mapping[str, str], dataset: Mapping[str, str]) -> str:
    """The date of a netCDF band, from the metadata of the band and its dataset, or an empty text."""
    for key, value in band.items():
        axis = key.removeprefix("NETCDF_DIM_")
        calendar = dataset.get(f"{axis}#calendar", "standard").lower()
        is_real = axis != key and calendar in ("standard", "gregorian", "proleptic_gregorian")
        if is_real and (date := _after(dataset.get(f"{axis}#units", ""), value)):
            return date
    return ""


def _after(units: str, value: str) -> str:
    """The date for a time in units such as 'days since 1970-01-01 12:00'."""
    match = re.match(r"([a-z]+?)s? since (\d+)-(\d+)-(\d+)(?:[ t](\d+):(\d+))?", units.lower())
    seconds = match and _SECONDS.get(match[1])
    if match and seconds:
        with suppress(ValueError, OverflowError):
            year, month, day, hour, minute = (int(part or 0) for part in match.groups()[1:])
            start = datetime.datetime(year, month, day, hour, minute)
            return (start + datetime.timedelta(seconds=float(value) * seconds)).date().isoformat()
    return ""


def _date(parts: Mapping[str, str]) -> str:
    year = int(parts["year"])
    with suppress(ValueError):
        if "ordinal" in parts:
            date = datetime.date(year, 1, 1) + datetime.timedelta(int(parts["ordinal"]) - 1)
            return date.isoformat() if date.year == year else ""
        text, names = parts["month"], [name[:3] for name in MONTHS.split("|")]
        month = int(text) if text.isdigit() else names.index(text[:3]) + 1
        return datetime.date(year, month, int(parts["day"])).isoformat()
    return ""
