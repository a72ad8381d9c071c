"""Catches stands whose fields have the right names, but other axes or grey levels behind them."""

from __future__ import annotations

from ..errors import CanopyError
from ..model.stands import STAMP
from ..progress import Progress
from .table import Table


def table_stamp(table: Table) -> str:
    found = _stamps(table)
    return next(iter(found[-1])) if found and len(found[-1]) == 1 else ""


def check_stamp(table: Table, stamp: str, matters: bool, progress: Progress) -> None:
    """Without a recipe, nobody knows whether it `matters` to the fields that are used."""
    found = _stamps(table)
    if not stamp or not found or {stamp} in found:
        return
    message = (
        f"Rows of '{table.name}' were measured with another recipe (see the field {STAMP}), so "
        "their components and textures may not compare. Run 'Stand features' on them with the "
        "first run's Model as its Recipe."
    )
    if matters:
        raise CanopyError(message)
    progress.warn(message)


def _stamps(table: Table) -> list[set[str]]:
    """Each run of 'Stand features' on a layer leaves a column. The latest is last."""
    columns = (column for name, column in table.columns.items() if name.lower().endswith(STAMP))
    return list(filter(None, ({str(value) for value in column if value} for column in columns)))
