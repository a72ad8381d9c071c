"""Holds rows out, fits on the rest, and scores what is predicted for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..learners.regressor import deal
from ..model.regression import Interval, Regression
from ..progress import Progress
from ..raster import runner
from .fitting import Fitted, Observations, Procedure
from .scores import Scores, score

CROSS_VALIDATION, SPLIT, VALIDATION = "cross-validation", "split", "validation layer"
# The number that marks the split's test rows among the folds.
TEST = -1
_ROWS_TO_SHUFFLE = 1500


@dataclass(frozen=True)
class Testing:
    """With both a split and folds, the folds divide the rows that the split trains on."""

    folds: int | None = 10
    test_share: float | None = None

    def __post_init__(self) -> None:
        if self.folds is not None:
            limits.require_range("The number of folds", self.folds, 2, 100)
        if self.test_share is not None:
            limits.require_range("The test share, in per cent,", 100 * self.test_share, 5, 90)

    def assign(self, units: np.ndarray, seed: int) -> np.ndarray:
        """Each row's fold from 1, or `TEST`, or 0 for a row that is always trained on."""
        _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
        spare = 2 if self.folds and self.test_share else 1
        if sizes.size <= spare:
            raise CanopyError(
                f"The group field needs at least {spare + 1} different values, and the table at "
                f"least {spare + 1} rows that are not copies of each other."
            )
        fold = np.zeros(units.size, np.int64)
        if self.test_share:
            order = np.random.default_rng(seed).permutation(sizes.size)
            miss = np.abs(np.cumsum(sizes[order])[:-spare] - self.test_share * units.size)
            fold[np.isin(unit, order[: miss.argmin() + 1])] = TEST
        if self.folds:
            fold[fold != TEST] = 1 + deal(units[fold != TEST], self.folds, seed)
        return fold


class Held(NamedTuple):
    """Rows that were predicted by a model that had not seen them, each with its fold."""

    observed: np.ndarray
    predicted: np.ndarray
    fold: np.ndarray

    @property
    def scores(self) -> Scores:
        return score(self.observed, self.predicted)

    def where(self, chosen: np.ndarray) -> Held:
        return Held(*(part[chosen] for part in self))

    def covered_by(self, interval: Interval) -> np.ndarray:
        low, high = interval.around(self.predicted)
        return (low <= self.observed) & (self.observed <= high)

    def covered_by_others(self) -> np.ndarray:
        """Whether each row lies in an interval that was fitted on the other folds' errors."""
        part = self.fold if np.ptp(self.fold) else np.arange(self.fold.size) % 5
        covered = np.zeros(part.size, bool)
        for own in (part == number for number in np.unique(part)) if part.size > 1 else ():
            others = self.where(~own)
            covered[own] = self.where(own).covered_by(
                Interval.fit(others.predicted, others.observed)
            )
        return covered


@dataclass(frozen=True)
class Trial:
    """One procedure, tested. The first of `tests` picks the best, and the last is quoted.

    `predicted` has each row's held-out prediction, or NaN. By field, `losses` is the rise in mean
    squared error when it is shuffled, and `uses` the share of the folds that selected it.
    """

    procedure: Procedure
    tests: dict[str, Held]
    predicted: np.ndarray
    losses: np.ndarray
    uses: np.ndarray
    final: Fitted | None

    @property
    def choosing(self) -> Held:
        return next(iter(self.tests.values()))


class _Outcome(NamedTuple):
    predicted: np.ndarray
    losses: np.ndarray
    used: list[bool]


@dataclass(frozen=True)
class Trials:
    """`fold` is from `Testing.assign`. Without `explain`, no field is shuffled."""

    seen: Observations
    fold: np.ndarray
    validation: Observations | None = None
    seed: int = 0
    explain: bool = True

    def run(self, procedure: Procedure, finish: bool, progress: Progress) -> Trial:
        """With `finish`, or a validation layer, it is also fitted on all rows."""
        numbers = [int(number) for number in np.unique(self.fold) if number]
        final: list[Fitted] = []

        def attempt(number: int) -> _Outcome | None:
            if number:
                return self._hold_out(procedure, number, progress)
            final.append(procedure.fit(self.seen, self.seed, progress))
            return None

        whole = [0] if finish or self.validation else []
        outcomes = list(filter(None, runner.run(attempt, [*whole, *numbers], progress)))
        predicted = np.full(len(self.seen), np.nan)
        for number, outcome in zip(numbers, outcomes):
            predicted[self.fold == number] = outcome.predicted
        held = Held(self.seen.target, predicted, self.fold)
        parts = {CROSS_VALIDATION: self.fold > 0, SPLIT: self.fold == TEST}
        tests = {name: held.where(rows) for name, rows in parts.items() if rows.any()}
        if other := self.validation:
            found = final[0].regression.predict(other.values_for(final[0].regression))
            tests[VALIDATION] = Held(other.target, found, np.zeros(len(other), np.int64))
        losses = np.average([o.losses for o in outcomes], 0, [o.predicted.size for o in outcomes])
        uses = np.mean([outcome.used for outcome in outcomes], axis=0)
        return Trial(procedure, tests, predicted, losses, uses, next(iter(final), None))

    def _hold_out(self, procedure: Procedure, number: int, progress: Progress) -> _Outcome:
        training = self.seen.where((self.fold != number) & (self.fold != TEST))
        regression = procedure.fit(training, self.seed, progress).regression
        test = self.seen.where(self.fold == number)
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
        count = -(-_ROWS_TO_SHUFFLE * len(test) // np.count_nonzero(self.fold))
        rows = random.permutation(len(test))[:count]
        values, target = test.values_for(regression)[:, rows], test.target[rows]
        others = training.values_for(regression)[:, random.integers(len(training), size=rows.size)]
        # Copy 0 is left as it is, and copy n has field n swapped.
        swapped = np.eye(len(values) + 1, len(values), -1, bool)
        errors: list[float] = []
        for first in range(0, len(swapped), 32):
            copies = np.where(
                swapped[first : first + 32].T[:, :, None], others[:, None], values[:, None]
            )
            predicted = regression.predict(copies.reshape(len(values), -1)).reshape(-1, rows.size)
            errors += np.mean((predicted - target) ** 2, axis=1).tolist()
        return [error - errors[0] for error in errors[1:]]


def best_of(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.choosing.scores.mse)
