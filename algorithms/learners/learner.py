"""What every learner and every predictor is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..legend import Legend
from ..progress import Progress
from ..stored import Stored
from .decision import decide

if TYPE_CHECKING:
    from ..samples.table import Samples
    from .c50_tree import Node


class Predictor(Stored):
    """What was learned, as plain arrays. It serves validation, preview and mapping alike."""

    @property
    def shape(self) -> tuple[int, int]:
        """How many features it reads, and how many scores it gives."""
        raise NotImplementedError

    @property
    def rejects(self) -> bool:
        """Whether it may leave a pixel unclassified, by scoring every class 0."""
        return False

    def scores(self, values: np.ndarray) -> np.ndarray:
        """From float32 (features, n) to float32 (classes, n) that sum to 1, or (1, n) values.

        A pixel's scores must not depend on which other pixels are given with it.
        """
        raise NotImplementedError

    def guided_scores(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and scores from the pixel alone, by which smoothing tells where edges are."""
        scores = self.scores(values)
        return scores, scores

    def best(self, values: np.ndarray) -> np.ndarray:
        """Each pixel's class, as `decide` gives it. Some predictors need no scores for that."""
        return decide(self.scores(values)).classes


@dataclass(frozen=True)
class Fit:
    """A predictor, and what the report says about it. `importance` has a share for each feature."""

    predictor: Predictor
    importance: np.ndarray | None = None
    out_of_bag_error: float | None = None
    facts: dict[str, str] = field(default_factory=dict)
    # For a learner that is one readable tree: it, and the share of cases that read each feature.
    tree: Node | None = None
    usage: np.ndarray | None = None


class Learner:
    """A dataclass of settings that can fit a predictor."""

    # Whether it copes with NaN in a feature. For the others, the training median stands in.
    takes_gaps: ClassVar[bool] = False

    def for_legend(self, legend: Legend, progress: Progress) -> tuple[Learner, Legend]:
        """Settles settings that name classes, once the classes are known. It may add classes."""
        return self, legend

    def fit(self, samples: Samples, seed: int, progress: Progress, explain: bool = False) -> Fit:
        """A class may have no samples. Without `explain`, only the predictor is wanted."""
        raise NotImplementedError
