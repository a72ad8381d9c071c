"""The tool for k-means clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import ClusterTool

if TYPE_CHECKING:
    from ...algorithms.learners.clusters import Clusterer
    from ..given import Given


class KMeansTool(ClusterTool):
    """Groups the pixels into a set number of clusters, each around its mean. It needs no sites.

    Ask for two or three times as many clusters as you want classes, then name and merge them with
    'Label clusters' or 'Recode classes'. Clusters are numbered from the darkest.
    """

    key = "kmeans"
    title = "k-means clusters"
    keywords = "kmeans, isodata, unsupervised, clustering, classification"

    def cluster_settings(self) -> Sequence[p.Parameter]:
        return [p.integer("CLUSTERS", "Clusters", "2 to 250.", 8)]

    def clusterer(self, given: Given) -> Clusterer:
        from ...algorithms.learners.clusters import KMeans

        return KMeans(given.integer("CLUSTERS"))
