"""Several ways to classify, tested on the same folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..legend import Legend
from ..tables import ResultTable
from .estimate import AccuracyEstimate


@dataclass(frozen=True)
class Combination:
    """One feature set, window and classifier, with its accuracy.

    `inflated` is the accuracy on a random pixel split, or NaN if there was none.
    """

    features: str
    window: int | None
    classifier: str
    feature_count: int
    estimate: AccuracyEstimate
    inflated: float = math.nan

    @property
    def inputs(self) -> str:
        return f"{self.features}, {self.window} × {self.window}" if self.window else self.features

    @property
    def overall(self) -> float:
        return self.estimate.confusion.overall

    @property
    def spread(self) -> float:
        """The standard deviation among the folds."""
        folds = self.estimate.fold_accuracies
        return float(np.std(folds, ddof=1)) if len(folds) > 1 else math.nan


@dataclass(frozen=True)
class Comparison:
    """The results of a comparison. `trials` are in the order in which they were requested."""

    image_name: str
    legend: Legend
    trials: Sequence[Combination]

    @property
    def ranked(self) -> list[Combination]:
        """The best first. A tie goes to the fewest features."""
        return sorted(
            self.trials, key=lambda trial: (-round(trial.overall, 9), trial.feature_count)
        )

    @property
    def has_random_split(self) -> bool:
        return any(not math.isnan(trial.inflated) for trial in self.trials)

    def clearly_worse(self) -> list[bool]:
        """For each of `ranked`: whether the best beats it by more than chance, site by site."""
        best, *_ = ranked = self.ranked
        return [best.estimate.clearly_beats(trial.estimate) for trial in ranked]

    def table(self) -> ResultTable:
        inflated = self.has_random_split
        measures = ("producers", "users", "f1")
        figures = [
            *("overall_accuracy", "ci95_low", "ci95_high", "fold_std", "kappa", "mean_f1"),
            *(["inflated_random_split"] if inflated else []),
            *(f"{measure}_{name}" for measure in measures for name in self.legend.names),
        ]
        rows = [
            [
                *(rank, trial.features, trial.window, trial.classifier, trial.feature_count),
                "best" if rank == 1 else "worse" if worse else "not clearly worse",
                *(trial.overall, *trial.estimate.interval, trial.spread),
                trial.estimate.confusion.kappa,
                trial.estimate.confusion.mean_f1,
                *([trial.inflated] if inflated else []),
                *(each for name in measures for each in getattr(trial.estimate.confusion, name)),
            ]
            for rank, (trial, worse) in enumerate(zip(self.ranked, self.clearly_worse()), 1)
        ]
        named = [("rank", int), ("features", str), ("window", int), ("learner", str)]
        named += [("feature_count", int), ("verdict", str)]
        return ResultTable([*named, *((name, float) for name in figures)], rows)
