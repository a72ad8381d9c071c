"""The tool that splits sites into a training set and a validation set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import parameters as p
from .. import sinks
from ..families import site_field_parameters, training_parameters
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class SplitSamplesTool(Tool):
    """Splits your sites at random into a training layer and a validation layer.

    Polygons stay whole, and a class with two or more separate sites appears in both layers. Sites
    of one group, overlapping polygons of one class, and nearby points stay together, because
    near-duplicates in both layers would inflate the accuracy.
    """

    key = "splitsamples"
    title = "Split samples"
    section = "Samples"
    keywords = "train test split, validation, hold out, partition, training sites"

    def parameters(self) -> list[p.Parameter]:
        proportion_help = "This proportion of each class's sites is held out, between 0 and 1."
        return [
            *training_parameters(),
            p.number("SHARE", "Validation proportion", proportion_help, 0.3),
            *p.advanced(*site_field_parameters(), p.seed()),
            sinks.vector_output("OUTPUT", "Training set", "Train on these sites."),
            sinks.scratch_by_default(
                sinks.vector_output("VALIDATION", "Validation set", "Validate on these sites.")
            ),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.samples.split import split_sites
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            proportion, seed = call.number("SHARE"), call.integer("SEED")
            split = split_sites(sites.layer, proportion, seed, call.run_context)
            for name, side in (("OUTPUT", split.training), ("VALIDATION", split.validation)):
                chosen = (sites.features[index] for index in side)
                features = ((each.geometry(), each.attributes()) for each in chosen)
                style = sites.style(split.labels)
                out.write(name, sites.fields.toList(), features, sites.kind, sites.crs, style)
