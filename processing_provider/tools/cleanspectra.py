"""The tool that cleans hyperspectral images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class CleanSpectraTool(FeatureTool):
    """Removes bad bands from a hyperspectral image, repairs bad lines, and can destripe and smooth
    it.

    Empty bands are always removed. Repair and destriping work on whole rows and columns, so run
    this tool before the image is georeferenced or rotated. Smoothing never crosses a gap in
    wavelength.
    """

    key = "cleanspectra"
    title = "Clean spectra"
    section = "Prepare"
    product = "Clean spectra"
    keywords = "hyperspectral, hyperion, bad bands, destripe, smile, savitzky-golay, bad lines"
    saves_model = False

    def inputs(self) -> list[p.Parameter]:
        keep_help = (
            "Type ranges such as 8-57, 79-119. By default, all bands are kept except those that an "
            "ENVI header marks as bad."
        )
        destripe_help = (
            "This matches each column's mean and standard deviation to those of its neighbours. It "
            "also reduces spectral smile."
        )
        smoothing_help = (
            "The Savitzky-Golay filter spans this many bands. Give an odd number of 5 or more, or "
            "0 for no smoothing."
        )
        return [
            p.image(),
            p.text("KEEP", "Bands to keep", keep_help),
            p.flag("REPAIR", "Repair bad lines", "They get the mean of their neighbours.", True),
            p.flag("DESTRIPE", "Destripe", destripe_help),
            p.integer("SMOOTHING", "Smoothing window", smoothing_help, 0),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.features.hyperspectral import add_clean_spectra

        repair, destripe = call.flag("REPAIR"), call.flag("DESTRIPE")
        settings = call.text("KEEP"), repair, destripe, call.integer("SMOOTHING")
        run.write(lambda builder: add_clean_spectra(builder, *settings))
