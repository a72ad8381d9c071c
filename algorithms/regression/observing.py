"""Chooses the rows of a table that can be trained on, and reports the others."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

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

MIN_ROWS, FEW_ROWS = 10, 40
_BLOCKS_PER_FOLD = 4


def observe(
    table: AttributeTable, target: str, fields: Sequence[Field], context: RunContext
) -> Observations:
    """Read every row of the table. Each row is a group of its own."""
    if table.is_text(target):
        raise CanopyError(
            f"The target '{target}' of '{table.name}' holds words. Choose a numeric field."
        )
    values = read_values(table, fields, context)
    observed = table.numbers(target)
    for row in _totals(observed):
        context.warn(
            f"Row {row + 1:,} of '{table.name}' is the sum of the others, so it was left out."
        )
        observed[row] = values[:, row] = np.nan
    return Observations.of(values, observed, target_name=target, fields=fields)


def _totals(target: np.ndarray) -> list[int]:
    """A spreadsheet's sum, in the first or last row that has a target."""
    known = np.flatnonzero(~np.isnan(target))
    if np.sum(target[known] > 0) < MIN_ROWS or target[known].min() < 0:
        return []
    half = target[known].sum() / 2
    return [int(row) for row in known[[0, -1]] if abs(target[row] - half) < 1e-3 * half]


def usable_rows(
    data: Observations, name: str, drop_missing: bool, context: RunContext
) -> np.ndarray:
    """A mask of the rows that have a target and predictors. The others are logged."""
    known, missing = ~np.isnan(data.target), np.isnan(data.features)
    empty = [field.name for field, column in zip(data.fields, missing[:, known]) if column.all()]
    if not known.any() or empty:
        which = comma_list(f"'{field}'" for field in (empty if known.any() else [data.target_name]))
        raise CanopyError(f"In '{name}', {which} has no value in any row that could be used.")
    blank = known & missing.all(axis=0)
    incomplete = known & missing.any(axis=0) & ~blank
    by_field = zip(data.fields, missing[:, incomplete].sum(axis=1))
    where = comma_list(f"{field.name} ({count:,})" for field, count in by_field if count)
    treatment = "left out" if drop_missing else "filled in"
    for rows, what in (
        (~known, f"no '{data.target_name}', so neither trained on nor tested"),
        (blank, "no value in any predictor, so left out"),
        (incomplete, f"missing values, so {treatment}. Values are missing in {where}"),
    ):
        if rows.any():
            context.warn(f"{counted(int(rows.sum()), 'row')} of '{name}' had {what}.")
    usable = known & ~blank & ~(incomplete & drop_missing)
    if not usable.any():
        raise CanopyError(
            f"No row of '{name}' is left to use. {where and 'Values are missing in ' + where}"
        )
    return usable


def require_enough(training: Observations, name: str, context: RunContext) -> None:
    """Refuse too few rows or a constant target, and warn of constant predictors."""
    if len(training) < MIN_ROWS:
        raise CanopyError(
            f"'{name}' has {counted(len(training), 'usable row')}; a regression needs {MIN_ROWS}."
        )
    if not np.ptp(training.target):
        raise CanopyError(
            f"The target '{training.target_name}' is {training.target[0]:g} in every row."
        )
    lowest = np.fmin.reduce(training.features, axis=1, initial=np.inf)
    constant = lowest >= np.fmax.reduce(training.features, axis=1, initial=-np.inf)
    if constant.any():
        names = comma_list(field.name for field in training.with_fields(constant).fields)
        context.warn(f"These fields have one value in every row, so they cannot help: {names}.")


def find_groups(
    table: AttributeTable,
    data: Observations,
    usable: np.ndarray,
    group: str,
    folds: int,
    context: RunContext,
) -> tuple[np.ndarray, str]:
    """The group of each usable row, and a description. With no `folds`, no blocks are made.

    A repeated row is always in the same group as its copies.
    """
    numbers = np.arange(np.count_nonzero(usable))
    copies = first_copies(data.features[:, usable], data.target[usable])
    original = copies == numbers
    if repeated := int(np.sum(~original)):
        context.warn(
            f"'{table.name}' has {counted(repeated, 'repeated row')}. A row and its copies are "
            "always held out together."
        )
    if group:
        first = first_equivalent(list(compress(table.column(group), usable)))
        groups = np.where(first < 0, numbers, first)
        return joined_groups(groups, copies, context), f"whole groups of '{group}'"
    if folds and table.places is not None:
        positions = table.places[:, usable]
        located = np.isfinite(positions).all(axis=0) & original
        if located.any():
            blocks = spatial_blocks(positions[:, located], _BLOCKS_PER_FOLD * folds)
            numbers[located] = numbers.size + blocks
            return numbers[copies], "whole spatial blocks"
    return copies, "random rows"
