"""The support vector machine tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class SvmTool(LearnerTool):
    """Classifies with a support vector machine with a Gaussian kernel.

    It does well with few samples and many bands. Features are standardised. The cost and gamma
    are found by a grid search on held-out polygons, unless you set them.
    """

    key = "svm"
    title = "Support vector machine"
    keywords = "supervised, classification, svm, rbf, kernel, grid search"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return p.advanced(
            p.number(
                "COST", "Cost (C)", "Higher fits the training pixels more closely. Empty searches."
            ),
            p.number("GAMMA", "Gamma", "Higher makes the borders more winding. Empty searches."),
        )

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.svm import Svm

        return Svm(given.optional_number("COST"), given.optional_number("GAMMA"))
