"""Matches the classes of reference data to those of a map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..legend import Legend
from ..samples.labels import NOT_FOUND, Key, Labels, label_key
from ..samples.spelling import refuse_misspelled


class MatrixLayout(NamedTuple):
    """Lookups into `names`, from a map's legend indices and from a reference's.

    The map's own classes come first. Unclassified lies one past the last name.
    """

    names: list[str]
    mapped: np.ndarray
    reference: np.ndarray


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
