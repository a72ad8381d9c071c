"""The tool that applies a saved model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import score_outputs
from ..tool import Tool

if TYPE_CHECKING:
    from ..given import Given


class ApplyModelTool(Tool):
    """Applies a saved model to an image: the raw one, since the model computes its own features.

    The image must be like the one trained on: the same sensor, scaling and pixel size. Bands are
    matched by name. Give the same kinds of extra layers as in training, in the same order.

    A model from a feature tool gives the same features, with the same axes and grey levels. One
    from a regression gives a map of its target; its Confidence holds the 90 % interval, and a flag
    on cells unlike those trained on.
    """

    key = "applymodel"
    title = "Apply model"
    section = "Classify"
    keywords = "predict, classification, saved model, reuse, transfer, other date"

    def parameters(self) -> Sequence[p.Parameter]:
        return [
            p.image(),
            p.file("MODEL", "Model", "The Model output of a CanopyMap tool.", p.MODEL_FILES),
            p.extra(),
            p.dem(),
            p.mask(),
            *p.advanced(p.by_position()),
            p.fill(),
            *p.region(),
            p.raster_output("OUTPUT", "Map", "The class map, or a feature model's bands."),
            *score_outputs(),
        ]

    def run_job(self, given: Given) -> None:
        from ...algorithms.jobs.apply import apply_model
        from ...algorithms.jobs.mapping import MapPaths

        paths = MapPaths(*map(given.output, ("OUTPUT", "CONFIDENCE", "PROBABILITIES")))
        by_position = given.flag("BY_POSITION")
        apply_model(
            given.scene(), given.file("MODEL"), paths, given.region, by_position, given.progress
        )
