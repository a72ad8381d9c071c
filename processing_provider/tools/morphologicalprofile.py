"""The morphological profile tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class MorphologicalProfileTool(FeatureTool):
    """Measures the size of bright and dark objects, by openings and closings by reconstruction.

    An opening removes bright objects, such as crowns, that a disk of the radius does not fit in,
    and leaves the outlines of all others. A closing does the same for dark ones. Choose radii from
    a small crown's to a stand's. The result is exact over the whole band, at any image size.
    """

    key = "morphologicalprofile"
    title = "Morphological profile"
    section = "Textures"
    product = "Morphological profile"
    keywords = "morphology, opening, closing, reconstruction, granulometry, emp, dmp, texture"
    saves_model = False

    def settings(self) -> Sequence[p.Parameter]:
        differences_help = (
            "Write what each radius removes beyond the one before, not what it leaves."
        )
        return [
            p.texture_bands(),
            p.text("RADII", "Radii", "Of the disks, in pixels: 1 to 255.", "2, 4, 8"),
            p.flag("DIFFERENCES", "Differences between radii", differences_help),
        ]

    def write(self, run: FeatureRun, given: Given) -> None:
        from ...algorithms.jobs.profile import write_profile

        write_profile(run, given.text("BANDS"), given.numbers("RADII"), given.flag("DIFFERENCES"))
