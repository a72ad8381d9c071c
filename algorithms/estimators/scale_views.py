"""The default for fine images: one learner for each scale, and a choice of the scales to trust.

View 0 reads the pixel itself, and view l reads the pyramid's levels l and l + 1. The base level is
the finest view that votes. The map is made on cells of that level, and then enlarged.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ..context import RunContext
from ..learning.calibration import Calibration
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import FEW_SITES, Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..learning.scaling import proportions
from ..learning.smoothing import Smoothing
from ..stored import expect
from .views import Views, ViewsClassifier

WIDEST = 4
# A pretrained network is one more view, after those of the levels. It would blur base level 0.
_NETWORK, _NETWORK_WEIGHT = WIDEST + 1, 0.3
# For each base level, the weight of each view.
_WEIGHTS = np.array(
    [
        (6, 2, 1, 1, 0),
        (0, 1, 1, 1, 1),
        (0, 0, 1, 1, 1),
        (0, 0, 0, 1, 1),
        (0, 0, 0, 0, 1),
    ]
)
_PIXEL_SMOOTHING, _CELL_SMOOTHING = (
    Smoothing((1, 3, 9), (0.3, 0.24, 0.2)),
    Smoothing((1, 3), (0.8, 0.5)),
)
_TREES, _FOLD_TREES = 96, 8
CELLS_PER_OBJECT = 3
# Points show no size, so plants of three such cells are expected. It is in metres.
_POINT_CELL = 0.2


@dataclass(frozen=True, eq=False)
class ScaleViews(Predictor):
    """The weighted vote of `views`, each on its own `columns`. The first one guides the smoothing."""

    kind = "scale views"
    features: int
    columns: tuple[tuple[int, ...], ...]
    views: tuple[Views, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        expect(0 < len(self.views) == len(self.columns) == len(self.weights), "views")
        for columns, view in zip(self.columns, self.views):
            expect(view.shape == (len(columns), self.shape[1]), "views")
            expect(all(0 <= column < self.features for column in columns), "views")

    @property
    def shape(self) -> tuple[int, int]:
        return self.features, self.views[0].shape[1]

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return self.guided_scores(values)[0]

    def guided_scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = [v.guided_scores(values[list(own)]) for v, own in zip(self.views, self.columns)]
        votes = [np.float32(weight) * own[0] for weight, own in zip(self.weights, found)]
        return sum(votes[1:], votes[0]), found[0][1]


class View(NamedTuple):
    """The features of one view. The discriminants read the first `linear`, and the trees `trees`."""

    columns: Sequence[int]
    linear: int
    trees: Sequence[int]


@dataclass(frozen=True)
class ScaleEstimator(Estimator):
    """What classification and detection over several scales share.

    Attributes
    ----------
    views
        One for each level, or only one for features that the user chose.
    bases
        The base levels to choose from.
    pixel_size
        The side of a pixel, in `unit`.
    """

    views: Sequence[View] = ()
    bases: Sequence[int] = (0,)
    pixel_size: float = 1.0
    unit: str = "pixels"

    def weights(self, base: int, widest: int = WIDEST) -> dict[int, float]:
        own = _WEIGHTS[base, : min(widest + 1, len(self.views))]
        if base and len(self.views) > _NETWORK:
            network = own.sum() * _NETWORK_WEIGHT / (1 - _NETWORK_WEIGHT)
            own = np.append(np.pad(own, (0, _NETWORK - own.size)), network)
        return {int(level): float(own[level] / own.sum()) for level in np.flatnonzero(own)}

    def fit_view(
        self,
        level: int,
        samples: Dataset,
        trees: int,
        seed: int,
        context: RunContext,
        explain: bool,
    ) -> Fit:
        view = self.views[level]
        estimator = ViewsClassifier(view.linear, view.trees, trees=trees)
        if level:
            estimator = replace(
                estimator,
                max_per_class=1200 if level == 1 else 600,
                max_leaf=12,
                shrinkage=0.1,
                linear_weight=0.4 if level == _NETWORK else 0.045,
            )
        return estimator.fit(samples.with_features(view.columns), seed + level, context, explain)

    def held_out_scores(
        self,
        samples: Dataset,
        folds: CrossValidator,
        bases: Sequence[int],
        usable: np.ndarray,
        seed: int,
        context: RunContext,
    ) -> dict[int, np.ndarray]:
        """For each view of the `bases`, the scores (classes, samples) without the sample's fold."""
        levels = sorted({level for base in bases for level in self.weights(base)})
        scores = {n: np.zeros((len(samples.class_names), len(samples)), np.float32) for n in levels}
        for train, test in folds.split():
            rest, held = samples.where(train & usable), samples.where(test)
            for level in levels:
                view = self.fit_view(level, rest, _FOLD_TREES, seed, context.part(0, 0), False)
                values = held.features[list(self.views[level].columns)]
                scores[level][:, test] = view.predictor.decision_function(values)
        return scores

    def votes(
        self, scores: Mapping[int, np.ndarray], base: int, widest: int = WIDEST
    ) -> np.ndarray:
        return np.sum(
            [w * scores[level] for level, w in self.weights(base, widest).items()], axis=0
        )

    def expected_base(self, samples: Dataset) -> float:
        """The base level that the width of the sites suggests, for the class with the narrowest."""
        samples = samples.where(samples.weights > 0)
        _, first, site = np.unique(samples.sites, return_index=True, return_inverse=True)
        positions, sizes = np.asarray(samples.positions, float), np.bincount(site)
        y, x = (own - (np.bincount(site, own) / sizes)[site] for own in positions)
        yy, xx, xy = (np.bincount(site, term) / sizes for term in (y * y, x * x, x * y))
        # A disc's radius is twice the standard deviation of its pixels along any axis.
        radii = 2 * np.sqrt(np.maximum((yy + xx) / 2 - np.hypot((yy - xx) / 2, xy), 0) + 1 / 12)
        classes = samples.target[first]
        radius = min(np.median(radii[classes == index]) for index in np.unique(classes))
        cell = radius / 4 if radius > 1 else _POINT_CELL / self.pixel_size
        return float(np.clip(math.log2(cell), 0, 2))

    def best_base(
        self,
        scores: Mapping[int, np.ndarray],
        samples: Dataset,
        bases: Sequence[int],
        expected: float,
    ) -> int:
        """The base with the best held-out Brier score, with a penalty for leaving the expected one.

        Scores inside the sites cannot see edges, so by themselves they prefer too coarse a base.
        """
        truth, weights = np.eye(len(samples.class_names))[samples.target].T, site_weights(samples)

        def brier(votes: np.ndarray) -> float:
            return float(((votes - truth) ** 2).sum(axis=0) @ weights)

        # The network does not vote at base 0, so it would bias this choice.
        plain = replace(self, views=self.views[:_NETWORK])
        if 0 in scores and brier(scores[0]) < 0.002:
            return bases[0]
        return min(
            (base for base in bases if base >= min(int(expected), bases[-1])),
            key=lambda b: (
                math.log(brier(plain.votes(scores, b)) + 0.02) + 0.1 * (b - expected) ** 2
            ),
        )

    def fit_at(
        self,
        samples: Dataset,
        base: int,
        widest: int,
        seed: int,
        context: RunContext,
        explain: bool,
    ) -> Fit:
        """Fit the views of one base level. The result is smoothed, but not calibrated."""
        weights, views = self.weights(base, widest), []
        importances = np.zeros(len(samples.features))
        for level, weight in weights.items():
            trees = int(np.clip(_TREES * weight, 16, 48))
            fit = self.fit_view(level, samples, trees, seed, context.part(0, 0), explain)
            importances[list(self.views[level].columns)] += weight * np.asarray(
                fit.feature_importances
            )
            views.append(cast(Views, fit.predictor))
        columns = tuple(tuple(self.views[level].columns) for level in weights)
        predictor = ScaleViews(
            len(samples.features), columns, tuple(views), tuple(weights.values())
        )
        facts = {"Classifier": "Linear discriminants and extra trees"}
        if len(self.views) > 1:
            sizes = [
                self.pixel_size * 2**level for level in (base, max({*weights} - {_NETWORK}) + 1)
            ]
            facts["Object size"] = f"{CELLS_PER_OBJECT * sizes[0]:.3g} {self.unit}"
            facts["Scales used"] = f"from {sizes[0]:.3g} to {sizes[1]:.3g} {self.unit}"
        if len(self.views) > _NETWORK:
            facts["Pretrained network"] = (
                f"It has {_NETWORK_WEIGHT:.0%} of the vote."
                if base
                else "It is not used, because it would blur objects as small as these."
            )
        smoothing = _CELL_SMOOTHING if base else _PIXEL_SMOOTHING
        return Fit(predictor, importances, None, facts, after=(smoothing,), cell_size=2**base)


class ScaleClassifier(ScaleEstimator):
    """Chooses the base level, the calibration and the class priors from held-out sites."""

    needs_unlabelled = True

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        expected = self.expected_base(samples)
        samples = samples.thinned(1200)
        first = np.unique(samples.sites, return_index=True)[1]
        few_sites = np.bincount(samples.target[first]).max() < FEW_SITES
        widest = max(_widest_view(samples) if few_sites else WIDEST, self.bases[0])
        bases = [base for base in self.bases if base < widest] or self.bases[:1]
        folds, base, power = CrossValidator.of(samples, seed), bases[0], 1.0
        if len(folds.numbers) > 1:
            usable, tested = np.ones(len(samples), bool), samples.where(folds.tested)
            scores = self.held_out_scores(samples, folds, bases, usable, seed, context)
            scores = {level: own[:, folds.tested] for level, own in scores.items()}
            base = self.best_base(scores, tested, bases, expected)
            power = _best_power(self.votes(scores, base, widest), tested)
        fit = self.fit_at(samples, base, widest, seed, context, explain)
        calibration = Calibration(power, np.ones(len(samples.class_names), np.float32))
        if not few_sites and samples.unlabelled is not None:
            found = calibration.calibrated(fit.predictor.decision_function(samples.unlabelled))
            calibration = replace(calibration, priors=_damped_priors(found.mean(axis=1)))
        return replace(fit, after=(*fit.after, calibration))


def site_weights(samples: Dataset) -> np.ndarray:
    """Weights that sum to 1, and give every site the same say."""
    _, site, sizes = np.unique(samples.sites, return_inverse=True, return_counts=True)
    return 1 / (sizes[site] * sizes.size)


def _widest_view(samples: Dataset) -> int:
    """The widest view that sees enough cells of every class. A wider one would memorise them."""
    for level in range(WIDEST, 1, -1):
        cells = np.vstack([samples.target, np.asarray(samples.positions) >> level + 1])
        if np.unique(np.unique(cells, axis=1)[0], return_counts=True)[1].min() >= 16:
            return level
    return 1


def _best_power(votes: np.ndarray, samples: Dataset) -> float:
    """The power with the least held-out log loss. With few sites, it stays near 1.5."""
    weights, sites = site_weights(samples), np.unique(samples.sites).size

    def loss(power: float) -> float:
        right = proportions((votes + 0.01) ** power)[samples.target, np.arange(len(samples))]
        return float(-np.log(right + 0.01) @ weights + math.log(power / 1.5) ** 2 / sites)

    return float(min(np.geomspace(0.5, 4, 19), key=loss))


def _damped_priors(mapped: np.ndarray) -> np.ndarray:
    """Priors from the proportions that a balanced model maps. In full, they would erase rare classes."""
    mapped = mapped + 0.05 / mapped.size
    rarity = np.log(mapped.max() / mapped)
    rarity *= np.minimum(rarity / math.log(3), 1)  # a small difference may be only bias
    return np.exp(-rarity / (mapped.size - 1)).astype(np.float32)
