"""The k nearest neighbours tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool, scaling, scaling_parameter

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class KnnTool(LearnerTool):
    """Gives each pixel the commonest class among the training pixels most like it.

    A tie goes to the class whose neighbours are nearer. It slows down with many features.
    """

    key = "knn"
    title = "k nearest neighbours"
    keywords = "supervised, classification, knn, k-nn, nearest neighbor"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return [
            p.integer("NEIGHBOURS", "Neighbours", "How many vote, 1 to 100.", 5),
            *p.advanced(
                p.number(
                    "MAX_DISTANCE",
                    "Distance limit",
                    "Further neighbours have no vote, in the features' units. Empty for none.",
                ),
                scaling_parameter(),
            ),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.neighbours import Neighbours

        limit = given.optional_number("MAX_DISTANCE") or 0
        return Neighbours(given.integer("NEIGHBOURS"), scaling(given), limit)
