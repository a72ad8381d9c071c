"""The hierarchical classification tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.registry import CLASSIFIERS
from .. import parameters as p
from ..families import ClassifierTool, feature_choice, feature_parameters

if TYPE_CHECKING:
    from ...algorithms.training.pipelines import ClassificationMethod
    from ..call import ToolCall


class HierarchicalTool(ClassifierTool):
    """Separates the easy classes with threshold rules, and the others with a trained classifier.

    Each pixel follows the first rule that is true for it. If one class follows the arrow, the pixel
    gets that class, which needs no training sites. If several follow it, a classifier trained on
    only those classes chooses between them. A last line with an empty condition takes the remaining
    pixels, which are otherwise Unclassified.

    The report shows how many training pixels each rule selects, correctly and incorrectly.
    """

    key = "hierarchical"
    title = "Hierarchical classification"
    keywords = "rules, thresholds, layered, decision, supervised, classification, knowledge"
    method_choices = {"LEARNER": CLASSIFIERS}  # noqa: RUF012

    def settings(self) -> list[p.Parameter]:
        rules_help = (
            "Write one rule per line, such as: NDVI < 0.1 and slope < 5 -> water; town. Rules can "
            "use band names in quotes, band1, roles such as nir, indices and PC1. With an "
            "elevation model, they can use elevation, slope and aspect. Sentinel-2 and Landsat "
            "products are read as reflectance from 0 to 1."
        )
        return [
            p.text("RULES", "Rules", rules_help, lines=True, required=True),
            p.choice("LEARNER", "Classifier", "It uses its default settings.", CLASSIFIERS),
            *feature_parameters(),
        ]

    def method(self, call: ToolCall) -> ClassificationMethod:
        from ...algorithms.training.pipelines import Hierarchical

        classifier = CLASSIFIERS[call.choice("LEARNER")].create()
        return Hierarchical(call.text("RULES"), classifier, feature_choice(call))
