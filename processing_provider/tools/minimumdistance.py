"""The minimum distance tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool, scaling, scaling_parameter

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class MinimumDistanceTool(LearnerTool):
    """Gives each pixel the class whose mean is nearest.

    It is the simplest classifier and a fair baseline, but it ignores how much each class varies.
    """

    key = "minimumdistance"
    title = "Minimum distance"
    keywords = "supervised, classification, nearest centroid, mean, euclidean"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return [
            p.number(
                "MAX_DISTANCE",
                "Distance limit",
                "A pixel further from every mean is Unclassified, in the features' units. Empty for none.",
            ),
            *p.advanced(scaling_parameter()),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.centres import MinimumDistance

        return MinimumDistance(scaling(given), given.optional_number("MAX_DISTANCE") or 0)
