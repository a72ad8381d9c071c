"""The tool that names clusters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import name_field_parameter, training_parameters
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class LabelClustersTool(Tool):
    """Turns clusters into classes: each takes the class that has the most training pixels in it.

    A cluster that holds no site is Unclassified. The log says how pure each cluster is.
    """

    key = "labelclusters"
    title = "Label clusters"
    section = "Cluster"
    keywords = "unsupervised, name clusters, assign, majority, merge"

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            p.class_map("Clusters"),
            *training_parameters(),
            *p.advanced(name_field_parameter()),
            *p.class_map_output("Class map"),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.recode import label_clusters

        clusters, sites = call.rasters("INPUT")[0], call.sites("TRAINING")
        label_clusters(clusters, sites, call.path("OUTPUT"), call.region, call.run_context)
