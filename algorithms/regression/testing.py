"""Holds rows out, fits on the rest, and scores what is predicted for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..learning.cross_validation import TEST, CrossValidator, assign_folds
from ..model.regression import Interval, Regression
from ..raster import runner
from .fitting import FittedProcedure, Observations, Procedure
from .scores import Scores, score

CROSS_VALIDATION, SPLIT, VALIDATION = "cross-validation", "split", "validation layer"
_ROWS_TO_SHUFFLE = 1500


@dataclass(frozen=True)
class TestDesign:
    """With both a split and folds, the folds divide the rows that the split trains on."""

    folds: int | None = 10
    test_proportion: float | None = None

    def __post_init__(self) -> None:
        if self.folds is not None:
            limits.require_range("The number of folds", self.folds, 2, 100)
        if self.test_proportion is not None:
            limits.require_range("The test percentage", 100 * self.test_proportion, 5, 90)

    def cross_validator(self, groups: np.ndarray, seed: int) -> CrossValidator:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        reserved = 2 if self.folds and self.test_proportion else 1
        if sizes.size <= reserved:
            raise CanopyError(
                f"The group field needs at least {reserved + 1} different values, and the table at "
                f"least {reserved + 1} rows that are not copies of each other."
            )
        fold = np.zeros(groups.size, np.int64)
        if self.test_proportion:
            order = np.random.default_rng(seed).permutation(sizes.size)
            distance = np.abs(
                np.cumsum(sizes[order])[:-reserved] - self.test_proportion * groups.size
            )
            fold[np.isin(group, order[: distance.argmin() + 1])] = TEST
        if self.folds:
            fold[fold != TEST] = assign_folds(groups[fold != TEST], self.folds, seed)
        return CrossValidator(fold, groups)


class HeldOutPredictions(NamedTuple):
    """Rows that were predicted by a model that had not seen them, each with its fold."""

    observed: np.ndarray
    predicted: np.ndarray
    fold: np.ndarray

    @property
    def scores(self) -> Scores:
        return score(self.observed, self.predicted)

    def where(self, chosen: np.ndarray) -> HeldOutPredictions:
        return HeldOutPredictions(*(part[chosen] for part in self))

    def covered_by(self, interval: Interval) -> np.ndarray:
        low, high = interval.around(self.predicted)
        return (low <= self.observed) & (self.observed <= high)

    def covered_by_others(self) -> np.ndarray:
        """Whether each row lies in an interval that was fitted on the other folds' errors."""
        part = self.fold if np.ptp(self.fold) else np.arange(self.fold.size) % 5
        covered = np.zeros(part.size, bool)
        for in_fold in (part == number for number in np.unique(part)) if part.size > 1 else ():
            others = self.where(~in_fold)
            interval = Interval.fit(others.predicted, others.observed)
            covered[in_fold] = self.where(in_fold).covered_by(interval)
        return covered


@dataclass(frozen=True)
class TestedProcedure:
    """One procedure, tested. The first of `tests` picks the best, and the last is quoted.

    `predicted` has each row's held-out prediction, or NaN. By field, `losses` is the rise in mean
    squared error when it is shuffled, and `uses` the proportion of the folds that selected it.
    """

    procedure: Procedure
    tests: dict[str, HeldOutPredictions]
    predicted: np.ndarray
    losses: np.ndarray
    uses: np.ndarray
    final: FittedProcedure | None

    @property
    def choosing(self) -> HeldOutPredictions:
        return next(iter(self.tests.values()))


class _Outcome(NamedTuple):
    predicted: np.ndarray
    losses: np.ndarray
    used: list[bool]


@dataclass(frozen=True)
class ProcedureTester:
    """Tests procedures on the same folds. With `explain`, it measures permutation importances."""

    rows: Observations
    folds: CrossValidator
    validation: Observations | None = None
    seed: int = 0
    explain: bool = True

    def run(self, procedure: Procedure, finish: bool, context: RunContext) -> TestedProcedure:
        """With `finish`, or a validation layer, it is also fitted on all rows."""
        numbers, fold = self.folds.numbers, self.folds.fold
        splits = dict(zip(numbers, self.folds.split()))
        final: list[FittedProcedure] = []

        def attempt(number: int) -> _Outcome | None:
            if number:
                return self._hold_out(procedure, *splits[number], context)
            final.append(procedure.fit(self.rows, self.seed, context))
            return None

        whole = [0] if finish or self.validation else []
        outcomes = list(filter(None, runner.run(attempt, [*whole, *numbers], context)))
        predicted = np.full(len(self.rows), np.nan)
        for number, outcome in zip(numbers, outcomes):
            predicted[fold == number] = outcome.predicted
        held = HeldOutPredictions(self.rows.target, predicted, fold)
        parts = {CROSS_VALIDATION: fold > 0, SPLIT: fold == TEST}
        tests = {name: held.where(rows) for name, rows in parts.items() if rows.any()}
        if other := self.validation:
            values = final[0].regression.predict(other.values_for(final[0].regression))
            tests[VALIDATION] = HeldOutPredictions(
                other.target, values, np.zeros(len(other), np.int64)
            )
        losses = np.average([o.losses for o in outcomes], 0, [o.predicted.size for o in outcomes])
        uses = np.mean([outcome.used for outcome in outcomes], axis=0)
        return TestedProcedure(procedure, tests, predicted, losses, uses, next(iter(final), None))

    def _hold_out(
        self, procedure: Procedure, trained: np.ndarray, tested: np.ndarray, context: RunContext
    ) -> _Outcome:
        training, test = self.rows.where(trained), self.rows.where(tested)
        regression = procedure.fit(training, self.seed, context).regression
        used = [field in regression.scaling.fields for field in test.fields]
        losses = np.zeros(len(used))
        if self.explain:
            losses[used] = self._losses(regression, test, training)
        return _Outcome(regression.predict(test.values_for(regression)), losses, used)

    def _losses(
        self, regression: Regression, test: Observations, training: Observations
    ) -> list[float]:
        """Values come from training rows: within one spatial block, a field may hardly vary."""
        random = np.random.default_rng(self.seed)
        count = -(-_ROWS_TO_SHUFFLE * len(test) // int(self.folds.tested.sum()))
        rows = random.permutation(len(test))[:count]
        values, target = test.values_for(regression)[:, rows], test.target[rows]
        others = training.values_for(regression)[:, random.integers(len(training), size=rows.size)]
        # Copy 0 is left as it is, and copy n has field n swapped.
        swapped = np.eye(len(values) + 1, len(values), -1, bool)
        errors: list[float] = []
        for first in range(0, len(swapped), 32):
            batch = swapped[first : first + 32].T[:, :, None]
            copies = np.where(batch, others[:, None], values[:, None])
            predicted = regression.predict(copies.reshape(len(values), -1)).reshape(-1, rows.size)
            errors += np.mean((predicted - target) ** 2, axis=1).tolist()
        return [error - errors[0] for error in errors[1:]]


def best_of(trials: Sequence[TestedProcedure]) -> TestedProcedure:
    """The trial with the lowest mean squared error in its first test."""
    return min(trials, key=lambda trial: trial.choosing.scores.mse)
