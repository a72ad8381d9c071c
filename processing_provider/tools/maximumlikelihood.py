"""The maximum likelihood tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import PRIORS, named_numbers
from .. import parameters as p
from ..families import LearnerTool

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class MaximumLikelihoodTool(LearnerTool):
    """Fits a Gaussian to each class, and gives each pixel the most probable one.

    It suits classes with one typical spectrum and ten or more pixels for each feature. A class
    with far fewer borrows the other classes' covariance, so it never fails.
    """

    key = "maximumlikelihood"
    title = "Maximum likelihood"
    keywords = "supervised, classification, mlc, gaussian, bayes, priors, qda"

    def learner_settings(self) -> Sequence[p.Parameter]:
        typed_help = "By class name or value, such as: forest = 0.6; water = 0.1. These come first."
        rejection_help = (
            "Such as 0.01: a pixel less likely than this under its class (χ²) is Unclassified."
        )
        return [
            p.choice(
                "PRIORS", "Priors", "Proportional follows the classes' training pixels.", PRIORS
            ),
            p.text("TYPED_PRIORS", "Typed priors", typed_help),
            p.number("REJECTION", "Rejection probability", rejection_help),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.gaussian import MaximumLikelihood

        typed = named_numbers(given.text("TYPED_PRIORS"), "Typed priors")
        return MaximumLikelihood(
            given.choice("PRIORS"), typed, given.optional_number("REJECTION") or 0
        )
