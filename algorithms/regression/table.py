"""A table's columns, and numbers as people type them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import CanopyError, comma_list
from ..options import normalised_name

# How R, Python, databases and spreadsheets write "no value".
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", ".", "?", "#div/0!"}
_MISSING |= {"#value!", "inf", "-inf"}
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?"
)
_FORMS = {
    "point": re.compile(_NUMBER.format(mark=r"\.", group=","), re.ASCII),
    "comma": re.compile(_NUMBER.format(mark=",", group="."), re.ASCII),
}
_TO_PLAIN = {"point": str.maketrans("", "", ", '’"), "comma": str.maketrans(",", ".", ". '’")}
_LARGEST = 1e30  # beyond it lie only nodata markers, such as float32's lowest value


@dataclass(frozen=True)
class AttributeTable:
    """A table by columns, with None for a null.

    `places` (2, rows) holds the coordinates of the rows, or NaN. `takes_categories` says whether
    the tool could read a field of words as a category.
    """

    name: str
    columns: Mapping[str, Sequence[object]]
    places: np.ndarray | None = None
    decimal_mark: str = "automatic"
    takes_categories: bool = True

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def field_name(self, name: str) -> str:
        """The field's spelling here. Shapefiles and databases change the case of names."""
        if name in self.columns:
            return name
        matches = [n for n in self.columns if normalised_name(n) == normalised_name(name)]
        if len(matches) != 1:
            raise CanopyError(
                f"'{self.name}' has no field '{name}'. It has: {comma_list(self.columns, 30)}."
            )
        return matches[0]

    def column(self, name: str) -> Sequence[object]:
        return self.columns[self.field_name(name)]

    def is_text(self, name: str) -> bool:
        """Whether a column is text with no digit in it, which cannot be meant as numbers."""
        texts = (_tidy(value) for value in self.column(name) if value is not None)
        words = (not re.search(r"\d", text) for text in texts if text not in _MISSING)
        return next(words, False) and all(words)

    def numbers(self, name: str) -> np.ndarray:
        """A column as float64, with NaN for missing values."""
        values = self.column(name)
        if all(value is None or isinstance(value, (int, float)) for value in values):
            numbers = np.array(values, float)
        else:
            numbers = self._from_text(name)
        return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)

    def _from_text(self, name: str) -> np.ndarray:
        texts = self._texts(name)
        typed = [text for text in dict.fromkeys(texts) if text not in _MISSING]
        mark = self._mark(name, typed)
        read = {text: float(text.translate(_TO_PLAIN[mark])) for text in typed}
        return np.array([read.get(text, np.nan) for text in texts])

    def _mark(self, name: str, typed: list[str]) -> str:
        """The decimal mark of a column. The other columns settle a value such as 1,234."""
        marks = list(_FORMS) if self.decimal_mark == "automatic" else [self.decimal_mark]
        for text in typed:
            fitting = [mark for mark in marks if _FORMS[mark].fullmatch(text)]
            if not fitting:
                remedy = " or, if the field is a category, list it under Categorical predictors"
                why = (
                    "but its other numbers, or the setting 'Decimal mark', take a decimal "
                    f"{marks[0]}. Write them all one way."
                    if any(form.fullmatch(text) for form in _FORMS.values())
                    else f"which is not a number. Correct it{remedy if self.takes_categories else ''}."
                )
                raise self._value_error(name, text, why)
            marks = fitting
        ambiguous = next((text for text in typed if "," in text or "." in text), None)
        if len(marks) == 1 or ambiguous is None:
            return marks[0]
        if self._unambiguous_marks == {"comma"} and "," in ambiguous:
            return "comma"
        if "comma" not in self._unambiguous_marks and "," not in ambiguous:
            return "point"
        why = (
            "where the mark may separate decimals or thousands. Set 'Decimal mark', under Advanced."
        )
        raise self._value_error(name, ambiguous, why)

    @cached_property
    def _unambiguous_marks(self) -> set[str]:
        values = (value for column in self.columns.values() for value in column[:1000])
        texts = {_tidy(value) for value in values if isinstance(value, str)}
        fits = ([mark for mark, form in _FORMS.items() if form.fullmatch(text)] for text in texts)
        return {marks[0] for marks in fits if len(marks) == 1}

    def _texts(self, name: str) -> list[str]:
        return ["" if value is None else _tidy(value) for value in self.column(name)]

    def _value_error(self, name: str, text: str, why: str) -> CanopyError:
        row = self._texts(name).index(text)
        return CanopyError(
            f"The field '{name}' of '{self.name}' holds '{self.column(name)[row]}' in row "
            f"{row + 1:,}, {why}"
        )


def _tidy(value: object) -> str:
    text = str(value)
    if text.isascii():
        return text.strip().lower()
    return normalised_name(unicodedata.normalize("NFKC", text)).replace("−", "-")
