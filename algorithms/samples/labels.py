"""Builds a legend from typed class labels, and matches its classes to those of a map."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Union

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..legend import Legend, MapClass, map_colours
from ..options import normalised_name, whole_number
from .spelling import refuse_misspelled

if TYPE_CHECKING:
    from .sites import SiteLayer

Key = Union[int, str]
# The first class of a detection map.
NOT_FOUND = "Not found"


@dataclass(frozen=True)
class Labels:
    """The legend of a layer of sites, and the index in it of each site, or -1 for no label.

    `coded` means that the class values come from the layer, and were not numbered here.
    """

    legend: Legend
    indices: np.ndarray
    coded: bool


class MatrixLayout(NamedTuple):
    """Lookups into `names`, from a map's legend indices and from a reference's.

    The map's own classes come first. Unclassified lies one past the last name.
    """

    names: list[str]
    mapped: np.ndarray
    reference: np.ndarray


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


def detection_target(mapped: Legend, reference: Labels) -> int | None:
    """For a detection map, the index of the reference class that is its target; else None."""
    if len(mapped) != 2 or mapped.names[0] != NOT_FOUND:
        return None
    target, classes = label_key(mapped.names[1]), reference.legend.classes
    named = [index for index, entry in enumerate(classes) if label_key(entry.name) == target]
    # A target that was trained from a numeric class field is named after its code.
    if reference.coded and not named:
        named = [index for index, entry in enumerate(classes) if entry.value == target]
    # Failing that, the map's own value stands for the target, as in a presence/absence survey.
    absent_code = isinstance(target, int) and any(entry.value not in (0, 1) for entry in classes)
    if not named and not (reference.coded and absent_code):
        named = [index for index, entry in enumerate(classes) if label_key(entry.name) == 1]
    return named[0] if named else None


def _match_classes(mapped: Legend, reference: Labels) -> np.ndarray:
    """For each reference class, its index in `mapped`, or -1.

    Classes match by name where both sides have names, else by value. For a detection map, every
    class but its target is 'Not found'.
    """
    target = detection_target(mapped, reference)
    if target is not None:
        keys = [label_key(name) for name in reference.legend.names]
        typed_value = keys[target] if reference.coded else 1  # a number typed among names
        return np.array([key in (keys[target], typed_value) for key in keys], int)
    by_name = matches_by_name(mapped, reference)
    keys, values = [label_key(name) for name in mapped.names], [c.value for c in mapped.classes]
    matches = []
    for wanted in reference.legend.classes:
        key = label_key(wanted.name)
        candidates = _indices_of(key, keys) if by_name else _indices_of(wanted.value, values)
        if not candidates and not reference.coded:  # a class's number, typed among names
            candidates = _indices_of(key, values)
        matches.append(candidates[0] if candidates else -1)
    return _first_of_same_name(mapped, reference)[matches]


def _indices_of(wanted: Key, keys: Sequence[Key]) -> list[int]:
    return [index for index, key in enumerate(keys) if key == wanted]


def matches_by_name(mapped: Legend, reference: Labels) -> bool:
    return not reference.coded or (mapped.has_names and reference.legend.has_names)


def _first_of_same_name(mapped: Legend, reference: Labels) -> np.ndarray:
    """For each class of a map, the first class of the same name, if classes are matched by name."""
    keys, by_name = [label_key(name) for name in mapped.names], matches_by_name(mapped, reference)
    firsts = [keys.index(key) if by_name else index for index, key in enumerate(keys)]
    return np.array([*firsts, -1])


def lay_out_matrix(
    mapped: Legend, reference: Labels, used: np.ndarray, context: RunContext
) -> MatrixLayout:
    """The rows and columns of a confusion matrix. Only the reference's `used` classes get one."""
    indices = _match_classes(mapped, reference)
    unknown = used[indices[used] < 0]
    unknown_names = [reference.legend.names[index] for index in unknown]
    if detection_target(mapped, reference) is None:
        refuse_misspelled(unknown_names, mapped.names)
    else:  # a misspelled target would count as 'Not found'
        refuse_misspelled((reference.legend.names[index] for index in used), mapped.names[1:])
    if unknown.size == used.size:
        raise CanopyError(
            f"The reference classes ({comma_list(unknown_names)}) match none of the map's "
            f"({comma_list(mapped.names)}). Check the class field, or give the map the reference's "
            "class names with 'Recode classes'."
        )
    if unknown.size:
        context.warn(f"The map lacks {comma_list(unknown_names)}; those pixels count as errors.")
    indices[unknown] = len(mapped) + np.arange(unknown.size)
    names = [*mapped.names, *unknown_names]
    rows = np.append(_first_of_same_name(mapped, reference)[:-1], len(names))
    return MatrixLayout(names, rows, indices)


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
