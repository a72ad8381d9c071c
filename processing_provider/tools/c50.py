"""The C5.0 decision tree tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class C50Tool(LearnerTool):
    """Classifies with a C5.0 decision tree, whose rules you can read.

    The report draws the tree and lists its rules and the use of each feature. With more trials,
    boosting adds trees that mend the earlier ones' errors: more accurate, but no longer one tree.
    """

    key = "c50"
    title = "C5.0 decision tree"
    keywords = "supervised, classification, c5.0, c4.5, see5, decision tree, rules, boosting"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return [
            p.integer(
                "TRIALS", "Boosting trials", "1 for a single tree; 10 is usual for boosting.", 1
            ),
            *p.advanced(
                p.number("PRUNING", "Confidence factor", "Up to 0.5. Lower prunes harder.", 0.25),
                p.integer("MIN_CASES", "Least cases", "Pixels needed on each side of a split.", 2),
            ),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.c50 import C50

        return C50(given.integer("TRIALS"), given.number("PRUNING"), given.integer("MIN_CASES"))
