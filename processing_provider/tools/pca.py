"""The principal components tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class PcaTool(FeatureTool):
    """Condenses an image's bands into a few uncorrelated ones, the most varied first.

    The first components are good input for textures. The axes come from every valid pixel.
    """

    key = "pca"
    title = "Principal components"
    section = "Features"
    product = "Principal components"
    keywords = "pca, dimension reduction, eigenvectors, transform, hyperspectral"
    report_help = "Each component's share of the variance, and its loadings."

    def settings(self) -> Sequence[p.Parameter]:
        standardise_help = "Give every band the same variance first. For bands in different units."
        return [
            p.bands(),
            p.integer("COMPONENTS", "Components", "How many to keep; 0 keeps all.", 3),
            *p.advanced(p.flag("STANDARDISE", "Standardise the bands", standardise_help)),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_components

        count = call.integer("COMPONENTS")
        write_components(run, call.text("BANDS"), count, call.flag("STANDARDISE"))
