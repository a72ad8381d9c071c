"""A job's tabular result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class ResultTable(NamedTuple):
    """A table whose columns each have a name and a type (int, float or str).

    None and NaN are missing values.
    """

    columns: Sequence[tuple[str, type]]
    rows: Sequence[Sequence[Any]]
