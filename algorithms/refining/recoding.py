"""Renames and merges the classes of a legend."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import CanopyError
from ..legend import Legend, MapClass
from ..options import arrow_lines
from ..samples.labels import label_key

_NODATA, _UNCLASSIFIED = "nodata", "unclassified"


def table_rows(cells: Sequence[str]) -> list[tuple[str, str]]:
    """(from, to) pairs, from a two-column table or from lines like `oak; ash -> broadleaf`."""
    if len(cells) == 1:
        return arrow_lines(cells[0], "oak; ash -> broadleaf")
    if len(cells) % 2:
        raise CanopyError("The table needs two cells in each row: the old class, and the new.")
    return [(old, new) for old, new in zip(cells[::2], cells[1::2]) if old or new]


def recoded(old: Legend, targets: dict[int, str]) -> tuple[Legend, np.ndarray]:
    """Return the new legend, and the new index for each old one.

    `targets` holds the typed new class for some old indices. A number is the new value. A name
    joins the class of that name, or else takes the value of its first member.
    """
    entries = (*old.classes, old.unclassified)
    staying = {i: entry for i, entry in enumerate(old.classes) if i not in targets}
    made = {entry.value: entry for entry in staying.values()}
    outcome: dict[int, int | str] = {index: entry.value for index, entry in staying.items()}
    outcome[len(old)] = _UNCLASSIFIED
    groups: dict[int | str, list[int]] = {}
    for index in sorted(targets):
        groups.setdefault(label_key(targets[index]), []).append(index)
    for key, members in sorted(groups.items(), key=lambda group: not isinstance(group[0], int)):
        merged = [entries[index] for index in members]
        like = next((e for e in merged if key in (e.value, label_key(e.name))), merged[0])
        value: int | str = key
        if isinstance(key, int):
            has_names = any(entry.name != str(entry.value) for entry in merged)
            name = " + ".join(entry.name for entry in merged) if has_names else str(key)
            made.setdefault(key, MapClass(key, name, like.colour))
        elif key not in (_NODATA, _UNCLASSIFIED):
            joined = next((e.value for e in made.values() if label_key(e.name) == key), None)
            reusable = like.value not in made and like in old.classes
            spare = like.value if reusable else max([*made, *(e.value for e in old.classes)]) + 1
            value = spare if joined is None else joined
            made.setdefault(value, MapClass(value, targets[members[0]], like.colour))
        outcome.update(dict.fromkeys(members, value))
    if not made:
        raise CanopyError("The table removes every class. Keep at least one.")
    values = sorted(made)
    index_of: dict[int | str, int] = {value: index for index, value in enumerate(values)}
    index_of.update({_NODATA: -1, _UNCLASSIFIED: len(values)})
    lookup = np.array([index_of[outcome[index]] for index in range(len(entries))])
    rejects = bool((lookup[: len(old.entries)] == len(values)).any())
    return Legend(tuple(made[value] for value in values), rejects), lookup
