"""The hierarchical classification tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.registry import CLASSIFIERS
from .. import parameters as p
from ..families import ClassifierTool, feature_choice, feature_parameters

if TYPE_CHECKING:
    from ...algorithms.training.pipelines import ClassificationMethod
    from ..call import ToolCall


class HierarchicalTool(ClassifierTool):
    """Peels off the easy classes with threshold rules, and lets a learner split the hard groups.

    A pixel goes to the first line whose rule holds. One class after the arrow is assigned outright,
    and needs no training sites; several are told apart by a learner trained on those alone. A last
    line with an empty rule takes the rest, which is otherwise Unclassified.

    The report says how many training pixels each rule takes, rightly and wrongly.
    """

    key = "hierarchical"
    title = "Hierarchical classification"
    keywords = "rules, thresholds, layered, decision, supervised, classification, knowledge"

    def settings(self) -> Sequence[p.Parameter]:
        rules_help = (
            "One a line, such as: NDVI < 0.1 and slope < 5 -> water; town. Rules can use band names "
            "in quotes, band1, roles such as nir, indices, PC1, and with an elevation model, "
            "elevation, slope and aspect. The bands of a Sentinel-2 or Landsat product are read as "
            "reflectance from 0 to 1."
        )
        return [
            p.text("RULES", "Rules", rules_help, lines=True, required=True),
            p.choice(
                "LEARNER", "Learner", "Splits each group, with its default settings.", CLASSIFIERS
            ),
            *feature_parameters(),
        ]

    def method(self, call: ToolCall) -> ClassificationMethod:
        from ...algorithms.training.pipelines import Hierarchical

        learner = CLASSIFIERS[call.choice("LEARNER")].create()
        return Hierarchical(call.text("RULES"), learner, feature_choice(call))
