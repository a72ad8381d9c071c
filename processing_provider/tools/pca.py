"""The principal components tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class PcaTool(FeatureTool):
    """Reduces an image's bands to a few uncorrelated components, in order of decreasing variance.

    The first components are a good input for textures. They are fitted on all valid pixels.
    """

    key = "pca"
    title = "Principal components"
    section = "Features"
    product = "Principal components"
    keywords = "pca, dimension reduction, eigenvectors, transform, hyperspectral"
    report_help = "It shows each component's explained variance and loadings."

    def settings(self) -> list[p.Parameter]:
        standardise_help = "This scales every band to unit variance. Use it if their units differ."
        return [
            p.bands(),
            p.integer("COMPONENTS", "Number of components", "Type 0 to keep all of them.", 3),
            *p.advanced(p.flag("STANDARDISE", "Standardise the bands", standardise_help)),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_components

        count = call.integer("COMPONENTS")
        write_components(run, call.text("BANDS"), count, call.flag("STANDARDISE"))
