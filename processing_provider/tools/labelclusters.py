"""The tool that names clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import name_field_parameter, training_parameters
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class LabelClustersTool(Tool):
    """Turns clusters into classes. Each cluster takes the majority class of its training pixels.

    A cluster with no training pixels becomes Unclassified. The log gives the purity of each
    cluster.
    """

    key = "labelclusters"
    title = "Label clusters"
    section = "Cluster"
    keywords = "unsupervised, name clusters, assign, majority, merge"

    def parameters(self) -> list[p.Parameter]:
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
