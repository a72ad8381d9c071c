"""From a table's columns to fields, and their values as numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..model.fields import UNSEEN, Field
from ..options import split_list
from ..samples.labels import label_key, label_text
from .table import AttributeTable


def describe_fields(
    table: AttributeTable,
    predictors: Sequence[str],
    categories: Sequence[str],
    orders: str,
    context: RunContext,
) -> list[Field]:
    """Decide which predictors are continuous and which are categorical.

    `orders` has a line such as 'age: young, mature, old' for each ordered categorical field.
    """
    ordered = _read_orders(orders, table)
    categories = [*map(table.field_name, categories)]
    names = list(dict.fromkeys([*map(table.field_name, predictors), *categories, *ordered]))
    if not names:
        raise CanopyError(
            "Choose at least one predictor, other than the target. Or give the model of 'Stand "
            "features' as the recipe, to use all of its features."
        )
    limits.require_range("The number of predictors", len(names), 1, limits.PREDICTORS)
    fields = []
    for name in names:
        if name in categories or name in ordered:
            fields.append(_category(table, name, ordered.get(name), context))
        elif table.is_text(name):
            context.warn(f"The field '{name}' holds words, so it is used as a category.")
            fields.append(_category(table, name, None, context))
        else:
            fields.append(Field(name))
    return fields


def read_values(table: AttributeTable, fields: Sequence[Field], context: RunContext) -> np.ndarray:
    """The float64 values (fields, rows), with NaN for a missing value.

    A category becomes the index of its level, or `UNSEEN`.
    """
    values = np.empty((len(fields), len(table)))
    for field, column in zip(fields, values):
        context.check()
        column[:] = _codes(table, field, context) if field.levels else table.numbers(field.name)
    return values


def _codes(table: AttributeTable, field: Field, context: RunContext) -> np.ndarray:
    indices = {label_key(level): float(index) for index, level in enumerate(field.levels)}
    indices[""] = np.nan
    texts = [label_text(value) for value in table.column(field.name)]
    known = {text: indices.get(label_key(text), UNSEEN) for text in dict.fromkeys(texts)}
    codes = np.array([known[text] for text in texts])
    unseen = [text for text, code in known.items() if code == UNSEEN]
    if unseen:
        context.warn(
            f"In {counted(int(np.sum(codes == UNSEEN)), 'row')} of '{table.name}', '{field.name}' is a "
            f"category that training never saw: {comma_list(unseen)}. They are predicted without it."
        )
    return codes


def _category(
    table: AttributeTable, name: str, order: list[str] | None, context: RunContext
) -> Field:
    spellings: dict[object, list[str]] = {}
    for text in dict.fromkeys(filter(None, map(label_text, table.column(name)))):
        spellings.setdefault(label_key(text), []).append(text)
    where = f"The field '{name}' of '{table.name}'"
    if not spellings:
        raise CanopyError(f"{where} is empty in every row. Leave it out.")
    if len(spellings) > max(50, len(table) / 2):
        raise CanopyError(
            f"{where} has {len(spellings):,} different values in {len(table):,} rows, like an id "
            "or a measurement. It cannot be a category."
        )
    limits.require_range(f"{where}: the number of categories", len(spellings), 1, limits.CLASSES)
    for texts in spellings.values():
        if len(texts) > 1:
            context.warn(
                f"In '{name}', {comma_list(map(repr, texts))} were joined as one category."
            )
    if order is None:
        return Field(name, tuple(spellings[key][0] for key in sorted(spellings, key=str)))
    keys = [label_key(level) for level in order]
    lacking = [texts[0] for key, texts in spellings.items() if key not in keys]
    if lacking or len(set(keys)) < len(keys):
        fault = f"lacks {comma_list(lacking)}" if lacking else "names a category twice"
        raise CanopyError(f"The order of '{name}' {fault}. List each category once, lowest first.")
    return Field(name, tuple(order), ordered=True)


def _read_orders(text: str, table: AttributeTable) -> dict[str, list[str]]:
    orders = {}
    for line in filter(str.strip, text.replace("：", ":").splitlines()):
        name, _, levels = line.partition(":")
        if not split_list(levels):
            raise CanopyError(
                f"Ordinal categories: write '{line}' as 'field: lowest, next, highest'."
            )
        orders[table.field_name(name.strip())] = split_list(levels)
    return orders
