"""Finds repeated rows, so that no row is tested by a model that was trained on a copy of it."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..errors import counted
from ..samples.groups import connected_components
from .fitting import Observations

# Equal rows are copies if chance explains less than this proportion of the repeats.
_CHANCE = 0.2
# Predictors that more than this proportion of the rows share describe a stratum, not one plot.
_STRATUM = 0.05
# Up to this proportion, equal predictors are taken for neighbours that share their pixels.
_SPORADIC = 0.02
_FEW_COMBINATIONS = 10


def first_copies(values: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For each row, the index of the first row that it repeats, or else its own index.

    A row repeats another if it has the same predictors `values` (fields, rows). Rows that are
    equal by chance, because the fields have few different values, are separate observations.
    """
    indices = np.arange(target.size)
    # Single precision, so that a copy is still found after an export to text.
    columns = np.vstack([values, target]).astype(np.float32) + np.float32(0)
    columns[np.isnan(columns)] = np.inf
    same_predictors = _first_equal(columns[:-1])
    if (same_predictors == indices).all():
        return indices
    same_row = _first_equal(columns)
    distinct, position, copies = np.unique(same_row, return_inverse=True, return_counts=True)
    if distinct.size < _FEW_COMBINATIONS and (columns[:-1] == np.round(columns[:-1])).all():
        return indices  # a few codes, which fix the target
    frequencies = np.array([_others_equal(row) for row in columns[:, distinct]]) / distinct.size

    # A plot that was measured several times has the same predictors with different targets.
    targets = _others_equal(same_predictors[distinct]) + 1
    remeasured = _beyond_chance(frequencies[:-1], targets) & (targets <= _STRATUM * distinct.size)
    remeasured &= remeasured.mean() > _SPORADIC
    # Many plots may have no trees, and those are equal without being copies.
    empty = (target[distinct] == 0) & (copies > 3 * np.median(copies))
    copied = _beyond_chance(frequencies, copies) & ~empty
    return np.select(
        [(remeasured & ~empty)[position], copied[position]], [same_predictors, same_row], indices
    )


def joined_groups(groups: np.ndarray, copies: np.ndarray, context: RunContext) -> np.ndarray:
    """New groups that keep each group whole, and also join the groups that share a repeated row."""
    if (groups == groups[copies]).all():
        return groups
    joined = connected_components(groups.size, groups, groups[copies])[groups]
    if np.bincount(joined).max() <= max(groups.size // 2, int(np.bincount(groups).max())):
        return joined
    context.warn(
        "The same rows occur in many groups, so each repeated row is counted in the first group "
        "that has it. Check the group field."
    )
    return groups[copies]


def without_training_rows(
    validation: Observations, training: Observations, name: str, context: RunContext
) -> Observations | None:
    """The rows of the validation table `name` that the model is not trained on, if any."""
    values = np.hstack([training.features, validation.features])
    target = np.append(training.target, validation.target)
    trained = first_copies(values, target)[len(training) :] < len(training)
    same_table = np.array_equal(training.target, validation.target) and np.array_equal(
        training.features, validation.features, equal_nan=True
    )
    if same_table or (trained.any() and np.sum(~trained) < 2):
        context.warn(
            f"The rows of the validation table '{name}' are also training rows, so they cannot test "
            "the model. The scores come from held-out rows of the training table instead."
        )
        return None
    if trained.any():
        context.warn(
            f"Left out of the validation table '{name}': {counted(int(trained.sum()), 'row')} that "
            "the model is also trained on."
        )
    return validation.where(~trained)


def _first_equal(columns: np.ndarray) -> np.ndarray:
    firsts: dict[bytes, int] = {}
    rows = enumerate(np.ascontiguousarray(columns.T))
    return np.array([firsts.setdefault(row.tobytes(), index) for index, row in rows])


def _others_equal(values: np.ndarray) -> np.ndarray:
    """For each value, how many of the others are equal to it."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[position] - 1


def _beyond_chance(frequencies: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rows with `counts` over 1, if independent fields would give far fewer repeats."""
    expected = counts.size * frequencies.prod(axis=0)
    return (counts > 1) & (expected.sum() < _CHANCE * np.sum(counts > 1))
