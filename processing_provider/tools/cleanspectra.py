"""The tool that cleans hyperspectral images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class CleanSpectraTool(FeatureTool):
    """Drops bad bands from a hyperspectral image, mends dead lines, and can destripe and smooth.

    Empty bands always go. Mending and destriping work on whole rows and columns, so run this
    before the image is georeferenced or rotated. Smoothing never bridges a gap in wavelength.
    """

    key = "cleanspectra"
    title = "Clean spectra"
    section = "Prepare"
    product = "Clean spectra"
    keywords = "hyperspectral, hyperion, bad bands, destripe, smile, savitzky-golay, bad lines"
    saves_model = False

    def inputs(self) -> Sequence[p.Parameter]:
        keep_help = (
            "Such as 8-57, 79-119. Empty keeps all but those that an ENVI header marks as bad."
        )
        destripe_help = (
            "Match each column's mean and spread to its neighbours'. It also lessens smile."
        )
        smoothing_help = "Savitzky-Golay, over this many bands: odd, and 5 or more. 0 for none."
        return [
            p.image(),
            p.text("KEEP", "Bands to keep", keep_help),
            p.flag(
                "REPAIR",
                "Mend dead lines",
                "A dead row or column takes its neighbours' mean.",
                True,
            ),
            p.flag("DESTRIPE", "Destripe", destripe_help),
            p.integer("SMOOTHING", "Smoothing window", smoothing_help, 0),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.features.hyperspectral import add_clean_spectra

        repair, destripe = call.flag("REPAIR"), call.flag("DESTRIPE")
        settings = call.text("KEEP"), repair, destripe, call.integer("SMOOTHING")
        run.write(lambda builder: add_clean_spectra(builder, *settings))
