"""The base classes of estimators and of the predictors that they learn.

An `Estimator` holds the hyperparameters, as in scikit-learn. Its `fit` leaves it unchanged and
returns a `Predictor`, which holds only arrays, so that a model file needs no pickle. Features
are always float32 arrays (features, samples).
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from .. import limits
from ..context import RunContext, current_context
from ..legend import Legend
from ..stored import Stored
from .dataset import Dataset
from .decision import decide

_ROWS_AT_ONCE = 1024


class Predictor(Stored):
    """What an estimator has learned. It serves validation, the preview and the map alike."""

    @property
    def shape(self) -> tuple[int, int]:
        """The number of features that it reads, and of scores that it gives."""
        raise NotImplementedError

    @property
    def rejects(self) -> bool:
        """Whether it may leave a sample unclassified, by scoring every class 0."""
        return False

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        """Float32 scores (classes, samples) that sum to 1, or a regressor's values (1, samples).

        A sample's scores must not depend on which other samples are given with it.
        """
        raise NotImplementedError

    def guided_scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and scores from the pixel alone, which show the smoothing where edges are."""
        scores = self.decision_function(values)
        return scores, scores

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Each sample's class index. Some predictors find it faster without the scores."""
        return decide(self.decision_function(values)).classes

    def predict_values(self, values: np.ndarray) -> np.ndarray:
        """A regressor's float64 predictions, made in batches between which a cancel is noticed."""
        predicted = np.empty(values.shape[1])
        for first in range(0, predicted.size, _ROWS_AT_ONCE):
            current_context().check()
            batch = np.ascontiguousarray(values[:, first : first + _ROWS_AT_ONCE], np.float32)
            predicted[first : first + _ROWS_AT_ONCE] = self.decision_function(batch)[0]
        return predicted


@dataclass(frozen=True, eq=False)
class Refinement(Stored):
    """A step after the predictor. It reads the class scores and the predictor's guides."""

    @property
    def margin(self) -> int:
        raise NotImplementedError

    def fits(self, classes: int) -> bool:
        return True

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        """Scores without the margin. NaN marks pixels that have none."""
        raise NotImplementedError


@dataclass(frozen=True)
class Fit:
    """A predictor, and what the report says about it."""

    predictor: Predictor
    feature_importances: np.ndarray | None = None
    out_of_bag_error: float | None = None
    facts: dict[str, str] = field(default_factory=dict)
    # For an estimator that is one readable tree: its root, and how often each feature is read.
    tree: Any = None
    usage: np.ndarray | None = None
    # For an estimator that chooses its own scale: its refinements, and the cells that they run on.
    after: tuple[Refinement, ...] = ()
    cell_size: int = 1


class Estimator:
    """A classifier, regressor or clusterer: a frozen dataclass of hyperparameters."""

    # Whether it accepts NaN in a feature. If not, NaN is replaced by the training median.
    accepts_nan: ClassVar[bool] = False
    # Whether it reads `Dataset.unlabelled`.
    needs_unlabelled: ClassVar[bool] = False
    # The hyperparameters that a grid search tries.
    param_grid: ClassVar[dict[str, tuple[float, ...]]] = {}
    # A clusterer gets principal components instead of more features than these.
    max_features: ClassVar[int] = limits.BANDS

    def for_legend(self, legend: Legend, context: RunContext) -> tuple[Estimator, Legend]:
        """Resolve hyperparameters that name classes, once those are known. It may add classes."""
        return self, legend

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        """Learn from `samples`, in which a class may have no sample.

        Without `explain`, only the predictor is needed, and not the figures for the report.
        """
        raise NotImplementedError
