"""From a table to the rows that can be trained on, with an account of the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..learning.cross_validation import spatial_blocks
from ..model.fields import Field
from ..samples.labels import first_equivalent
from .columns import read_values
from .fitting import Observations
from .repeats import first_copies, joined_groups
from .table import AttributeTable

FEWEST_ROWS, FEW_ROWS = 10, 40
_BLOCKS_A_FOLD = 4


def observe(
    table: AttributeTable, target: str, fields: Sequence[Field], context: RunContext
) -> Observations:
    """Every row, each a unit of its own."""
    if table.holds_words(target):
        raise CanopyError(
            f"The target '{target}' of '{table.name}' holds words. Choose a numeric field."
        )
    values = read_values(table, fields, context)
    observed = table.numbers(target)
    for row in _totals(observed):
        context.warn(
            f"Row {row + 1:,} of '{table.name}' is the sum of the others: a row of totals, so left out."
        )
        observed[row] = values[:, row] = np.nan
    return Observations.of(values, observed, target_name=target, fields=fields)


def _totals(target: np.ndarray) -> list[int]:
    """A spreadsheet's sum, in the first or last row that has a target."""
    known = np.flatnonzero(~np.isnan(target))
    if np.sum(target[known] > 0) < FEWEST_ROWS or target[known].min() < 0:
        return []
    half = target[known].sum() / 2
    return [int(row) for row in known[[0, -1]] if abs(target[row] - half) < 1e-3 * half]


def usable_rows(
    every: Observations, name: str, drop_missing: bool, context: RunContext
) -> np.ndarray:
    known, gaps = ~np.isnan(every.target), np.isnan(every.features)
    empty = [field.name for field, own in zip(every.fields, gaps[:, known]) if own.all()]
    if not known.any() or empty:
        which = comma_list(f"'{own}'" for own in empty) if known.any() else f"'{every.target_name}'"
        raise CanopyError(f"In '{name}', {which} has no value in any row that could be used.")
    blank, patchy = known & gaps.all(axis=0), known & gaps.any(axis=0) & ~gaps.all(axis=0)
    by_field = zip(every.fields, gaps[:, patchy].sum(axis=1))
    where = comma_list(f"{field.name} ({count:,})" for field, count in by_field if count)
    fate = "left out" if drop_missing else "filled in"
    for rows, what in (
        (~known, f"no '{every.target_name}', so neither trained on nor tested"),
        (blank, "no value in any predictor, so left out"),
        (patchy, f"gaps, so {fate}. The gaps are in {where}"),
    ):
        if rows.any():
            context.warn(f"{counted(int(rows.sum()), 'row')} of '{name}' had {what}.")
    usable = known & ~blank & ~(patchy & drop_missing)
    if not usable.any():
        raise CanopyError(
            f"No row of '{name}' is left to use. {where and 'The gaps are in ' + where}"
        )
    return usable


def require_enough(seen: Observations, name: str, context: RunContext) -> None:
    if len(seen) < FEWEST_ROWS:
        raise CanopyError(
            f"'{name}' has {counted(len(seen), 'usable row')}; a regression needs {FEWEST_ROWS}."
        )
    if not np.ptp(seen.target):
        raise CanopyError(f"The target '{seen.target_name}' is {seen.target[0]:g} in every row.")
    constant = np.nanmin(seen.features, axis=1, initial=np.inf) >= np.nanmax(
        seen.features, axis=1, initial=-np.inf
    )
    if constant.any():
        names = comma_list(field.name for field in seen.with_fields(constant).fields)
        context.warn(f"These fields have one value in every row, and tell nothing: {names}.")


def find_groups(
    table: AttributeTable,
    every: Observations,
    usable: np.ndarray,
    group: str,
    folds: int,
    context: RunContext,
) -> tuple[np.ndarray, str]:
    """The usable rows' units, and what those are. With no `folds`, no blocks are made.

    A repeated row is always in the same unit as its copies.
    """
    units = np.arange(np.count_nonzero(usable))
    copies = first_copies(every.features[:, usable], every.target[usable])
    original = copies == units
    if repeated := int(np.sum(~original)):
        context.warn(
            f"'{table.name}' has {counted(repeated, 'repeated row')}. A row and its copies are "
            "always held out together."
        )
    if group:
        first = first_equivalent(
            [value for value, used in zip(table.column(group), usable) if used]
        )
        groups = np.where(first < 0, units, first)
        return joined_groups(groups, copies, context), f"whole groups of '{group}'"
    if folds and table.places is not None:
        places = table.places[:, usable]
        placed = np.isfinite(places).all(axis=0) & original
        if placed.any():
            units[placed] = units.size + spatial_blocks(places[:, placed], _BLOCKS_A_FOLD * folds)
            return units[copies], "whole spatial blocks"
    return copies, "random rows"
