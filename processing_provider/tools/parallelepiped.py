"""The parallelepiped tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool, scaling, scaling_parameter

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class ParallelepipedTool(LearnerTool):
    """Gives a pixel the class whose box it falls in: the mean ± some standard deviations.

    Where boxes overlap, the nearest mean wins. A pixel outside every box is Unclassified, which
    is not nodata, and counts as an error.
    """

    key = "parallelepiped"
    title = "Parallelepiped"
    keywords = "supervised, classification, box, level slice, threshold"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return [
            p.number("DEVIATIONS", "Standard deviations", "Half the width of each box.", 2),
            *p.advanced(scaling_parameter()),
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.centres import Parallelepiped

        return Parallelepiped(given.number("DEVIATIONS"), scaling(given))
