"""Predictors that are made of other predictors."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Optional

import numpy as np

from .. import limits
from ..learning.estimator import Predictor
from ..stored import Stored, expect


@dataclass(frozen=True, eq=False)
class View(Stored):
    """A predictor that reads only some of the features."""

    kind = "view"
    predictor: Predictor
    columns: tuple[int, ...]

    def check(self, features: int, classes: int) -> None:
        expect(self.predictor.shape == (len(self.columns), classes), "view")
        expect(all(0 <= column < features for column in self.columns), "view")

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        count = len(self.columns)
        # A slice of the leading features needs no copy.
        rows = slice(count) if self.columns == tuple(range(count)) else list(self.columns)
        return self.predictor.decision_function(values[rows])


@dataclass(frozen=True, eq=False)
class Branch(Stored):
    """Applies where the feature number `gate` is 1, or everywhere if `gate` is None.

    It assigns the class `outright`, or else the class that `view` predicts.
    """

    kind = "branch"
    gate: Optional[int]
    outright: Optional[int]
    view: Optional[View]


@dataclass(frozen=True, eq=False)
class Branches(Predictor):
    """A pixel takes the first branch that applies to it. If none does, it is unclassified."""

    kind = "branches"
    features: int
    classes: int
    branches: tuple[Branch, ...]

    def __post_init__(self) -> None:
        expect(self.branches and 0 < self.classes <= limits.CLASSES, "branches")
        for branch in self.branches:
            expect(branch.gate is None or 0 <= branch.gate < self.features, "rule")
            if branch.view:
                branch.view.check(self.features, self.classes)
            else:
                expect(branch.outright in range(self.classes), "class")

    @property
    def shape(self) -> tuple[int, int]:
        return self.features, self.classes

    @property
    def rejects(self) -> bool:
        views: Sequence[View] = [branch.view for branch in self.branches if branch.view]
        return self.branches[-1].gate is not None or any(view.predictor.rejects for view in views)

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        scores = np.zeros((self.classes, values.shape[1]), np.float32)
        gates = (branch.gate for branch in self.branches)
        for branch, taken in zip(self.branches, taken_by(gates, values)):
            if branch.view:
                scores[:, taken] = branch.view.decision_function(values.compress(taken, axis=1))
            else:
                scores[branch.outright] += taken
        return scores


def taken_by(gates: Iterable[int | None], values: np.ndarray) -> Iterator[np.ndarray]:
    """For each gate in turn, the pixels that pass it and no earlier one."""
    left = np.ones(values.shape[1], bool)
    for gate in gates:
        taken = left.copy() if gate is None else left & (values[gate] != 0)
        left &= ~taken
        yield taken
