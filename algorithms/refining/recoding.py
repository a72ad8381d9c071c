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
    """A typed number is the new value. A typed name joins that class, or takes its first member's value."""
    entries = (*old.classes, old.unclassified)
    staying = {i: entry for i, entry in enumerate(old.classes) if i not in targets}
    made = {entry.value: entry for entry in staying.values()}
    outcome: dict[int, int | str] = {
        len(old): _UNCLASSIFIED,
        **{i: e.value for i, e in staying.items()},
    }
    groups: dict[int | str, list[int]] = {}
    for index in sorted(targets):
        groups.setdefault(label_key(targets[index]), []).append(index)
    for key, members in sorted(groups.items(), key=lambda group: not isinstance(group[0], int)):
        own = [entries[index] for index in members]
        like = next((e for e in own if key in (e.value, label_key(e.name))), own[0])
        value: int | str = key
        if isinstance(key, int):
            name = (
                " + ".join(e.name for e in own)
                if any(e.name != str(e.value) for e in own)
                else str(key)
            )
            made.setdefault(key, MapClass(key, name, like.colour))
        elif key not in (_NODATA, _UNCLASSIFIED):
            joined = next((e.value for e in made.values() if label_key(e.name) == key), None)
            reusable = like.value not in made and like in old.classes
            spare = like.value if reusable else max([*made, *(e.value for e in old.classes)]) + 1
            value = spare if joined is None else joined
            made.setdefault(value, MapClass(value, targets[members[0]], like.colour))
        outcome.update(dict.fromkeys(members, value))
    if not made:
        raise CanopyError("The table leaves no class at all.")
    values = sorted(made)
    places: dict[int | str, int] = {
        _NODATA: -1,
        _UNCLASSIFIED: len(values),
        **{v: i for i, v in enumerate(values)},
    }
    lookup = np.array([places[outcome[index]] for index in range(len(entries))])
    rejects = bool((lookup[: len(old.entries)] == len(values)).any())
    return Legend(tuple(made[value] for value in values), rejects), lookup
