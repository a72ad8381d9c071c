"""Finding one class from its own samples. Class 1 is the target; class 0 is random background."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..learning.calibration import FLOOR, Calibration
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import spreads
from ..stored import expect, expect_array
from .kernel_machine import KernelMachine
from .neighbours import PointIndex
from .scale_views import WIDEST, ScaleEstimator
from .trees import Tree, Trees

_MAX_PIXELS = 3000


@dataclass(frozen=True, eq=False)
class Cutoff(Predictor):
    """The target's score rises with the last output of `inner`: 0.5 at `level`, 0.73 a `width` above."""

    kind = "cutoff"
    inner: Predictor
    level: float
    width: float

    def __post_init__(self) -> None:
        expect(self.width > 0, "width")

    @property
    def shape(self) -> tuple[int, int]:
        return self.inner.shape[0], 2

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        excess = self.inner.decision_function(values)[-1] - np.float32(self.level)
        score = 1 / (1 + np.exp(-np.clip(excess / np.float32(self.width), -30, 30)))
        return np.stack([1 - score, score])


@dataclass(frozen=True, eq=False)
class LocalDensity(Predictor):
    """Minus the local outlier factor (Breunig and others, 2000).

    Each point has its distance to its `count`th neighbour, and its local reachability density.
    """

    kind = "local density"
    index: PointIndex
    reaches: np.ndarray
    densities: np.ndarray
    count: int

    def __post_init__(self) -> None:
        for array in (self.reaches, self.densities):
            expect_array(array, np.float64, (len(self.index.points),), "densities")
        expect(1 <= self.count <= min(self.reaches.size, limits.NEIGHBOURS), "neighbours")

    @property
    def shape(self) -> tuple[int, int]:
        return self.index.means.size, 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return self.at(*self.index.nearest(values, self.count))[None].astype(np.float32)

    def at(self, distances: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return -self.densities[nearest].mean(axis=1) / _density(distances, self.reaches[nearest])


def _density(distances: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    return 1 / (np.maximum(distances, reaches).mean(axis=1) + 1e-10)


class AgainstBackground(ScaleEstimator):
    """Separates the target from random pixels of the image, some of which are the target too.

    A first round finds those pixels, and the second leaves them out. The threshold is half the
    mean score of the held-out target (Elkan and Noto, 2008). Priors move it to a score of 0.5.
    """

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        expected = self.expected_base(samples.where(samples.target == 1))
        samples = samples.thinned(_MAX_PIXELS)
        target, usable = samples.target == 1, np.ones(len(samples), bool)
        folds, base, threshold = CrossValidator.of(samples, seed), self.bases[0], 0.25
        if folds.tested.all() and np.unique(folds.fold[target]).size > 1:
            samples = replace(samples, sites=np.where(target, samples.sites, -1 - folds.groups))
            scores = self.held_out_scores(samples, folds, self.bases, usable, seed, context)
            # Wide views give low scores to a target that they have seen little of.
            base = self.best_base(scores, samples, self.bases, expected)
            base = max(base, min(round(expected), self.bases[-1]))
            votes = self.votes(scores, base)[1]
            limit = max(np.quantile(votes[target], 0.25), np.quantile(votes[~target], 0.2))
            usable = target | (votes <= limit)
            scores = self.held_out_scores(samples, folds, [base], usable, seed, context)
            threshold = max(float(self.votes(scores, base)[1, target].mean()) / 2, 0.02)
        fit = self.fit_at(samples.where(usable), base, WIDEST, seed, context, explain)
        priors = np.array([threshold + FLOOR, 1 - threshold + FLOOR], np.float32)
        return replace(fit, after=(*fit.after, Calibration(1.0, priors)))


@dataclass(frozen=True)
class _Outliers(Estimator):
    """Trains on the target alone, and rejects the proportion `outliers` of its samples."""

    outliers: float = 0.05

    def likeness(
        self, values: np.ndarray, scale: np.ndarray, seed: int
    ) -> tuple[Predictor, np.ndarray]:
        """A predictor of how like the target a pixel is, and its value for the target's `values`."""
        raise NotImplementedError

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        values = samples.where(samples.target == 1).thinned(_MAX_PIXELS).features
        if values.shape[1] < 2:
            raise CanopyError("This method needs several pixels of the target. Draw more.")
        predictor, likeness = self.likeness(values, spreads(values), seed)
        level = float(np.quantile(likeness, self.outliers))
        return Fit(Cutoff(predictor, level, max(float(np.median(likeness) - level) / 2, 1e-6)))


class OneClassSvm(_Outliers):
    def likeness(
        self, values: np.ndarray, scale: np.ndarray, seed: int
    ) -> tuple[Predictor, np.ndarray]:
        from sklearn.svm import OneClassSVM

        means = values.mean(axis=1, dtype=np.float64)
        svm = OneClassSVM(nu=self.outliers, gamma=0.2 / len(values)).fit((values.T - means) / scale)
        machine = KernelMachine.from_sklearn(svm, means, scale)
        return machine, machine.decision_function(values)[0]


class IsolationForest(_Outliers):
    """Likeness is the mean depth at which random trees isolate a pixel (Liu and others, 2008)."""

    def likeness(
        self, values: np.ndarray, scale: np.ndarray, seed: int
    ) -> tuple[Predictor, np.ndarray]:
        from sklearn import ensemble

        trees = []
        for estimator in ensemble.IsolationForest(random_state=seed).fit(values.T).estimators_:
            tree = estimator.tree_
            sizes, depths = tree.n_node_samples, np.zeros(tree.node_count)
            for node in np.flatnonzero(tree.children_left >= 0):
                depths[[tree.children_left[node], tree.children_right[node]]] = depths[node] + 1
            # The further depth that a leaf's samples would have taken, on average.
            harmonic = np.log(np.maximum(sizes - 1, 1)) + np.euler_gamma
            depths += np.where(sizes > 2, 2 * harmonic - 2 * (sizes - 1) / sizes, sizes - 1)
            trees.append(Tree.from_sklearn(estimator, depths[:, None]))
        forest = Trees.join(trees, len(values))
        return forest, forest.decision_function(values)[0]


class LocalOutlierFactor(_Outliers):
    def likeness(
        self, values: np.ndarray, scale: np.ndarray, seed: int
    ) -> tuple[Predictor, np.ndarray]:
        distinct = np.unique(values, axis=1)  # repeated pixels would have an infinite density
        values = distinct if distinct.shape[1] > 1 else values
        index, count = PointIndex.of(values, scale), min(20, values.shape[1] - 1)
        distances, nearest = (found[:, 1:] for found in index.nearest(values, count + 1))
        reaches = np.ascontiguousarray(distances[:, -1])
        density = LocalDensity(index, reaches, _density(distances, reaches[nearest]), count)
        return density, density.at(distances, nearest)
