"""The main classification tool, which chooses its own settings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import PRESETS, PRESETS_HELP
from .. import parameters as p
from ..families import ClassifierTool, chosen_network, network_parameters

if TYPE_CHECKING:
    from ...algorithms.training.pipelines import ClassificationMethod
    from ..call import ToolCall


class ClassifyTool(ClassifierTool):
    """Makes a class map from an image and a few training polygons. Start here.

    It chooses the features and the classifier, adds texture to colour, and tests itself on polygons
    that it has not trained on. Draw at least three polygons per class, far apart.

    On drone and aerial images, it learns from the sites how large the objects are and how common
    each class is. The log and the report give the size that it chose.

    You get a styled map, a report with the accuracy, and a model for other images.
    """

    key = "classify"
    title = "Classify image"
    keywords = "supervised, classification, land cover, forest types, automatic, texture, train"

    def settings(self) -> Sequence[p.Parameter]:
        return [
            p.choice("PRESET", "Preset", PRESETS_HELP, PRESETS),
            p.object_size(),
            *network_parameters(),
        ]

    def method(self, call: ToolCall) -> ClassificationMethod:
        from ...algorithms.training.pipelines import Automatic

        return Automatic(
            call.choice("PRESET"),
            call.text("BANDS"),
            call.optional_number("OBJECT_SIZE"),
            chosen_network(call),
        )
