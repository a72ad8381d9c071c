"""A job's tabular result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class ResultTable(NamedTuple):
    """Each column is a name with int, float or str. None and NaN are gaps."""

    columns: Sequence[tuple[str, type]]
    rows: Sequence[Sequence[Any]]
