"""The spectral angle tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import LearnerTool

if TYPE_CHECKING:
    from ...algorithms.learners.learner import Learner
    from ..given import Given


class SpectralAngleTool(LearnerTool):
    """Gives each pixel the class whose mean spectrum makes the smallest angle with its own.

    Brightness does not count, so sunlit and shaded slopes of one cover fall together.
    """

    key = "spectralangle"
    title = "Spectral angle"
    keywords = "supervised, classification, sam, spectral angle mapper, hyperspectral"

    def learner_settings(self) -> Sequence[p.Parameter]:
        return [
            p.number(
                "MAX_ANGLE",
                "Angle limit",
                "In degrees. A pixel further from every class is Unclassified.",
            )
        ]

    def learner(self, given: Given) -> Learner:
        from ...algorithms.learners.centres import SpectralAngle

        return SpectralAngle(given.optional_number("MAX_ANGLE") or 0)
