"""Detects stands whose fields have the right names, but were computed with another recipe."""

from __future__ import annotations

from ..context import RunContext
from ..errors import CanopyError
from ..model.aggregation import RECIPE_ID_FIELD
from .table import AttributeTable


def table_recipe_id(table: AttributeTable) -> str:
    """The id of the recipe that last measured the table. It is empty unless there is exactly one."""
    ids = _recipe_ids(table)
    return next(iter(ids[-1])) if ids and len(ids[-1]) == 1 else ""


def check_recipe_id(
    table: AttributeTable, recipe_id: str, matters: bool, context: RunContext
) -> None:
    """Refuse a table that was measured with another recipe, or only warn unless it `matters`.

    Without the recipe itself, it is unknown whether the fields in use depend on it.
    """
    ids = _recipe_ids(table)
    if not recipe_id or not ids or {recipe_id} in ids:
        return
    message = (
        f"Rows of '{table.name}' were measured with another recipe (see the field {RECIPE_ID_FIELD}), so "
        "their components and textures may not be comparable. Run 'Stand features' on them with the "
        "first run's Model as its Recipe."
    )
    if matters:
        raise CanopyError(message)
    context.warn(message)


def _recipe_ids(table: AttributeTable) -> list[set[str]]:
    """Each run of 'Stand features' on a layer leaves a column. The latest is last."""
    columns = (
        column for name, column in table.columns.items() if name.lower().endswith(RECIPE_ID_FIELD)
    )
    return list(filter(None, ({str(value) for value in column if value} for column in columns)))
