"""The random forest tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class RandomForestTool(LearnerTool):
    """Classifies an image by the vote of many decision trees.

    It needs no tuning and takes any mix of features. The report adds feature importance and the
    out-of-bag error.
    """

    key = "randomforest"
    title = "Random forest"
    keywords = "supervised, classification, rf, trees, machine learning, land cover"

    def learner_settings(self) -> Sequence[p.Parameter]:
        balanced_help = "Give every class the same weight, however many pixels were drawn for it."
        return [
            p.integer("TREES", "Trees", "1 to 5,000. More than 200 seldom help.", 200),
            *p.advanced(p.flag("BALANCED", "Balance the classes", balanced_help)),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.forest import RandomForest

        return RandomForest(given.integer("TREES"), given.flag("BALANCED"))
