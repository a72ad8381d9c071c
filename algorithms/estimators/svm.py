"""The support vector machine, with a Gaussian kernel (Cortes and Vapnik, 1995)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from .. import limits
from ..context import RunContext
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import proportions, spreads
from ..raster import runner
from ..stored import expect
from .kernel_machine import KernelMachine

# The smoothest come first, and win ties. Widths are divided by the number of features.
COSTS = (1.0, 10.0, 100.0)
WIDTHS = (0.1, 0.4, 1.6)
_SEARCH_PIXELS = 1500


@dataclass(frozen=True, eq=False)
class PairVote(Predictor):
    """One-versus-one voting. The machine has one output for each pair of the `present` classes.

    A positive output is a vote for the first of the pair, and the class with the most votes wins.
    The scores come from each class's smallest margin.
    """

    kind = "pair vote"
    machine: KernelMachine
    present: tuple[int, ...]
    classes: int

    def __post_init__(self) -> None:
        count = len(self.present)
        expect(self.machine.shape[1] == count * (count - 1) // 2 > 0, "class pairs")
        expect(
            0 <= min(self.present) <= max(self.present) < self.classes <= limits.CLASSES, "classes"
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.machine.shape[0], self.classes

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        step = max((1 << 22) // self.machine.shape[1], 256)  # many classes make very many pairs
        firsts = range(0, max(values.shape[1], 1), step)
        return np.concatenate([self._scores(values[:, n : n + step]) for n in firsts], axis=1)

    def _scores(self, values: np.ndarray) -> np.ndarray:
        wins = np.zeros((self.classes, values.shape[1]), np.int16)
        worst = np.full(wins.shape, -np.inf, np.float32)
        worst[list(self.present)] = 10
        margins = self.machine.decision_function(values)
        for (first, second), margin in zip(combinations(self.present, 2), margins):
            wins[first] += margin > 0
            wins[second] += margin <= 0
            np.minimum(worst[first], margin, out=worst[first])
            np.minimum(worst[second], -margin, out=worst[second])
        leading = wins == wins.max(axis=0)
        ceiling = np.where(leading, worst, -np.inf).max(axis=0) - np.float32(0.01)
        worst = np.where(leading, worst, np.minimum(worst, ceiling))
        return proportions(1 / (1 + np.exp(-3 * np.maximum(worst, -20))))


@dataclass(frozen=True)
class Svm(Estimator):
    """Features are standardised. A setting left as None is found by a grid search on held-out groups."""

    cost: float | None = None
    gamma: float | None = None
    max_pixels: int = 6000

    def __post_init__(self) -> None:
        for value, what in ((self.cost, "The cost"), (self.gamma, "Gamma")):
            limits.require_range(what, 1 if value is None else value, 1e-6, 1e4)

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        classes = int(np.count_nonzero(samples.class_counts))
        samples = samples.thinned(max(self.max_pixels // classes, 50))
        gammas = [self.gamma] if self.gamma else [width / len(samples.features) for width in WIDTHS]
        costs = [self.cost] if self.cost else COSTS
        subset = samples.thinned(max(_SEARCH_PIXELS // classes, 6))
        cost, gamma = _search(subset, costs, gammas, seed, context)
        (vote,) = runner.run(lambda pair: _fit(samples, *pair), [(cost, gamma)], context)
        searched = ", found by a grid search" if len(costs) * len(gammas) > 1 else ""
        facts = {
            "Cost and gamma": f"{cost:g} and {gamma:.4g}{searched}",
            "Support vectors": f"{len(vote.machine.support):,} of {len(samples):,} pixels",
        }
        return Fit(vote, facts=facts)


def _fit(samples: Dataset, cost: float, gamma: float) -> PairVote:
    from sklearn.svm import SVC

    means, scale = samples.features.mean(axis=1, dtype=np.float64), spreads(samples.features)
    svm = SVC(C=cost, gamma=gamma, cache_size=64, random_state=0)
    svm.fit((samples.features.T - means) / scale, samples.target)
    count = svm.classes_.size
    pair_index = np.zeros((count, count), int)
    pair_index[np.triu_indices(count, 1)] = np.arange(count * (count - 1) // 2)
    # libsvm gives a vector one weight for each other class, in order.
    against_others = (pair_index + pair_index.T)[~np.eye(count, dtype=bool)].reshape(count, -1)
    targets = np.repeat(against_others, svm.n_support_, 0)
    machine = KernelMachine.from_sklearn(svm, means, scale, targets)
    if count == 2:  # scikit-learn reverses the sign for two classes
        machine = replace(machine, weights=-machine.weights, intercepts=-machine.intercepts)
    return PairVote(machine, tuple(svm.classes_.tolist()), len(samples.class_names))


def _search(
    samples: Dataset,
    costs: Sequence[float],
    gammas: Sequence[float],
    seed: int,
    context: RunContext,
) -> tuple[float, float]:
    grid = list(product(costs, gammas))
    folds = CrossValidator.of(samples, seed, 3)
    if len(grid) == 1 or not folds.numbers:
        return grid[len(grid) // 2]

    from scipy.spatial.distance import cdist
    from sklearn.svm import SVC

    rows, classes = samples.features.T / spreads(samples.features), samples.target

    # One kernel matrix serves every cost, and libsvm would spend most of its time on it.
    def count_correct(task: tuple[float, int]) -> list[int]:
        held_out = folds.fold == task[1]
        similarity = np.exp(-task[0] * squares[:, ~held_out])
        trained, tested, counts = similarity[~held_out], similarity[held_out], []
        for cost in costs:
            context.check()
            svm = SVC(C=cost, kernel="precomputed", cache_size=16).fit(trained, classes[~held_out])
            counts.append(int((svm.predict(tested) == classes[held_out]).sum()))
        return counts

    squares = cdist(rows, rows, "sqeuclidean")
    tasks = list(product(gammas, folds.numbers))
    counts = list(runner.run(count_correct, tasks, context.part(0, 0.8)))
    return grid[int(np.reshape(counts, (len(gammas), -1, len(costs))).sum(axis=1).T.argmax())]
