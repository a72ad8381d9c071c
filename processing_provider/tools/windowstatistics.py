"""The window statistics tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class WindowStatisticsTool(FeatureTool):
    """Gives the mean and the standard deviation around each pixel, at several window sizes.

    It is the cheapest texture, and often the most useful. Nodata is left out of every window.
    """

    key = "windowstatistics"
    title = "Window statistics"
    section = "Textures"
    product = "Window statistics"
    keywords = "focal, moving window, neighbourhood, mean, standard deviation, texture"

    def settings(self) -> Sequence[p.Parameter]:
        return [p.texture_bands(), p.windows("3, 7")]

    def write(self, run: FeatureRun, given: Given) -> None:
        from ...algorithms.jobs.features import write_window_statistics

        write_window_statistics(run, given.text("BANDS"), given.numbers("WINDOWS"))
