"""The tool that parts sites into training and validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..families import (
    site_field_parameters,
    training_parameters,
)
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class SplitSamplesTool(Tool):
    """Parts your sites at random into one layer to train on and one to validate on.

    Polygons stay whole, and every class is on both sides if it has two separate sites. Sites of one
    group, overlapping polygons of one class, and nearby points stay together, since near copies on
    both sides would make the accuracy too high.
    """

    key = "splitsamples"
    title = "Split samples"
    section = "Samples"
    keywords = "train test split, validation, hold out, partition, training sites"

    def parameters(self) -> Sequence[p.Parameter]:
        share_help = "The fraction of each class's sites to hold out, between 0 and 1."
        return [
            *training_parameters(),
            p.number("SHARE", "Share for validation", share_help, 0.3),
            *p.advanced(*site_field_parameters(), p.seed()),
            sinks.vector_output("OUTPUT", "Training part", "The sites to train on."),
            sinks.scratch_by_default(
                sinks.vector_output("VALIDATION", "Validation part", "The sites held out.")
            ),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.samples.split import split_sites
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            split = split_sites(
                sites.layer, call.number("SHARE"), call.integer("SEED"), call.run_context
            )
            for name, side in (("OUTPUT", split.training), ("VALIDATION", split.validation)):
                chosen = (sites.features[index] for index in side)
                features = ((each.geometry(), each.attributes()) for each in chosen)
                out.write(
                    name,
                    sites.fields.toList(),
                    features,
                    sites.kind,
                    sites.crs,
                    sites.style(split.labels),
                )
