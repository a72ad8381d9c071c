"""The results of a regression run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .fitting import FittedProcedure, Observations
from .testing import HeldOutPredictions, TestedProcedure


@dataclass(frozen=True)
class RegressionResults:
    """The results of all trials. `final` is the best trial's fit on all usable rows.

    `held_out` describes the groups that the folds kept whole.
    """

    table_name: str
    table_rows: int
    training: Observations
    held_out: str
    trials: Sequence[TestedProcedure]
    best: TestedProcedure
    final: FittedProcedure

    @property
    def test_name(self) -> str:
        return list(self.best.tests)[-1]

    @property
    def quoted(self) -> HeldOutPredictions:
        """The predictions of the most independent test, which the report gives first."""
        return self.best.tests[self.test_name]

    @property
    def coverage(self) -> float:
        """The proportion of the test rows inside an interval that was not fitted on them."""
        interval = self.final.regression.interval
        if interval and self.quoted is not self.best.choosing:
            return float(self.quoted.covered_by(interval).mean())
        return float(self.quoted.covered_by_others().mean())
