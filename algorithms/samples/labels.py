"""Builds a legend from typed class labels."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Union

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..legend import NO_TARGET, Legend, MapClass, map_colours
from ..options import normalised_name, whole_number

if TYPE_CHECKING:
    from .sites import SiteLayer

Key = Union[int, str]
# The first class of a detection map.
NOT_FOUND = NO_TARGET.name


@dataclass(frozen=True)
class Labels:
    """The legend of a layer of sites, and the index in it of each site, or -1 for no label.

    `coded` means that the class values come from the layer, and were not numbered here.
    """

    legend: Legend
    indices: np.ndarray
    coded: bool


def label_text(label: object) -> str:
    """A label as text, with single spaces and no '.0'. A null gives an empty string."""
    if label is None or (isinstance(label, float) and math.isnan(label)):
        return ""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return " ".join(str(label).split())


def label_key(label: object) -> Key:
    """A key that is equal for labels of one class: an int for a whole number, or normalised text."""
    if type(label) is int and abs(label) <= limits.VALUE:
        return label
    return "" if label is None else _key_of(label_text(label))


@lru_cache(1024)
def _key_of(text: str) -> Key:
    number = whole_number(text)
    return normalised_name(text) if number is None or abs(number) > limits.VALUE else number


def first_equivalent(groups: Sequence[object]) -> np.ndarray:
    """For each value, the index of the first value with the same key, or -1 if it is empty."""
    firsts: dict[Key, int] = {"": -1}
    return np.array([firsts.setdefault(label_key(g), n) for n, g in enumerate(groups)], np.int64)


def read_labels(layer: SiteLayer, context: RunContext) -> Labels:
    """Build the legend of a layer. Labels that differ only in case or spacing are one class."""
    keys = [label_key(site.label) for site in layer.sites]
    spellings = _collect(zip(keys, (site.label for site in layer.sites)))
    spellings.pop("", None)
    _refuse_unlikely(layer, len(spellings), len(keys) - keys.count(""))
    coded = all(isinstance(key, int) for key in spellings)
    ordered = sorted(spellings, key=lambda key: key if coded else str(key))
    styles = {label_key(label): (text, colour) for label, text, colour in layer.styles}
    given_names = _collect(zip(keys, (site.name for site in layer.sites)))
    names = []
    for key in ordered:
        name = str(key) if coded else _most_common(spellings[key])
        if not coded and len(spellings[key]) > 1:
            context.warn(
                f"{comma_list(map(repr, spellings[key]))} were joined as the class '{name}'."
            )
        if len({normalised_name(text) for text in given_names[key]}) > 1:
            context.warn(f"Class {name} has several names: {comma_list(given_names[key])}.")
        styled_name = styles[key][0].strip() if coded and key in styles else ""
        names.append(_most_common(given_names[key]) or styled_name or name)
    classes = [
        MapClass(int(key) if coded else number, name, styles[key][1] if key in styles else colour)
        for number, (key, name, colour) in enumerate(zip(ordered, names, map_colours(names)), 1)
    ]
    indices = {key: index for index, key in enumerate(ordered)}
    return Labels(Legend(tuple(classes)), np.array([indices.get(key, -1) for key in keys]), coded)


def _collect(pairs: Iterable[tuple[Key, object]]) -> dict[Key, Counter[str]]:
    texts: dict[Key, Counter[str]] = defaultdict(Counter)
    for key, value in pairs:
        if text := value is not None and label_text(value):
            texts[key][value if isinstance(value, str) else text] += 1
    return texts


def _most_common(texts: Counter[str]) -> str:
    return label_text(texts.most_common(1)[0][0]) if texts else ""


def refuse_id_field(layer: SiteLayer, classes: int, labelled: int) -> None:
    """Refuse a class field that has so many different values that it must be an id."""
    if classes > 50 and classes > labelled / 2:
        raise CanopyError(
            f"The field '{layer.class_field}' of '{layer.name}' has {classes:,} different values in "
            f"{labelled:,} features, like a unique id or a measurement. Choose the field that holds "
            "the class."
        )


def _refuse_unlikely(layer: SiteLayer, classes: int, labelled: int) -> None:
    where = f"The field '{layer.class_field}' of '{layer.name}'"
    if not layer.sites:
        raise CanopyError(f"'{layer.name}' has no features, or its filter or selection hides them.")
    if not classes:
        raise CanopyError(f"{where} is empty in every feature. Type a class for each.")
    refuse_id_field(layer, classes, labelled)
    limits.require_range(f"{where}: the number of classes", classes, 1, limits.CLASSES)
