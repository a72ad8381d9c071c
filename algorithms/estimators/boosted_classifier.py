"""Gradient boosting for classification, with the multinomial log loss (Friedman, 2001)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import limits
from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import proportions
from .boosting import HistogramTreeGrower
from .trees import Tree, Trees


@dataclass(frozen=True, eq=False)
class Softmax(Predictor):
    """Turns the log odds of the classes into probabilities."""

    kind = "softmax"
    log_odds: Predictor

    @property
    def shape(self) -> tuple[int, int]:
        return self.log_odds.shape

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return _softmax(self.log_odds.decision_function(values))


@dataclass(frozen=True)
class BoostedClassifier(Estimator):
    """Each round fits one tree for each class to the residuals of a random half of the samples."""

    rounds: int = 100
    learning_rate: float = 0.1
    max_depth: int = 4
    max_per_class: int = 3000

    def __post_init__(self) -> None:
        limits.require_range("The number of boosting rounds", self.rounds, 1, limits.TREES)
        limits.require_range("The learning rate", self.learning_rate, 0.001, 1)
        limits.require_range("The maximum depth", self.max_depth, 1, 12)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        samples, random = samples.thinned(self.max_per_class), np.random.default_rng(seed)
        grower, counts = HistogramTreeGrower(samples.features, self.max_depth), samples.class_counts
        present, start = np.flatnonzero(counts), np.log(np.maximum(counts, 1e-30) / len(samples))
        log_odds = np.repeat(start[:, None], len(samples), axis=1)
        trees: list[Tree] = []
        for number in range(self.rounds):
            context.advance(number / self.rounds)
            chosen = np.flatnonzero(random.permutation(len(samples)) < (len(samples) + 1) // 2)
            for index, probability in zip(present, _softmax(log_odds)[present]):
                residuals = (samples.target == index) - probability
                tree, leaves = grower.grow(residuals, chosen, 5)
                # One Newton step in each leaf. The added 1 keeps it small where the fit is confident.
                gradient = np.bincount(leaves, residuals, tree.left.size)
                curvature = np.bincount(leaves, probability * (1 - probability), tree.left.size)
                steps = self.learning_rate * gradient / (curvature + 1)
                log_odds[index] += steps[leaves]
                # `Trees` takes the mean of its trees, and boosting needs their sum.
                value = np.outer(steps, np.arange(counts.size) == index) + (0 if trees else start)
                trees.append(tree._replace(value=value * self.rounds * present.size))
        facts = {"Trees": f"{len(trees):,}", "Pixels trained on": f"{len(samples):,}"}
        return Fit(Softmax(Trees.join(trees, len(samples.features))), facts=facts)


def _softmax(log_odds: np.ndarray) -> np.ndarray:
    # A lower limit avoids denormal numbers, which are very slow.
    return proportions(np.exp(np.maximum(log_odds - log_odds.max(axis=0), -60)))
