"""The tool for histogram peak clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import ClusterTool

if TYPE_CHECKING:
    from ...algorithms.learners.clusters import Clusterer
    from ..given import Given


class HistogramPeaksTool(ClusterTool):
    """Finds clusters as the peaks of the image's many-band histogram, so the image decides how many.

    More bins give more clusters. With over four features, the histogram is of their first three
    principal components.
    """

    key = "histogrampeaks"
    title = "Histogram peak clusters"
    keywords = "histogram, peaks, modes, unsupervised, clustering"

    def cluster_settings(self) -> Sequence[p.Parameter]:
        return [
            p.integer("BINS", "Bins", "Along each feature.", 32),
            p.integer("CLUSTERS", "Most clusters", "Smaller peaks join their nearest.", 20),
        ]

    def clusterer(self, given: Given) -> Clusterer:
        from ...algorithms.learners.clusters import HistogramPeaks

        return HistogramPeaks(given.integer("BINS"), given.integer("CLUSTERS"))
