"""The tool that compares feature sets, window sizes and classifiers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...algorithms.options import DEFAULT_METHOD
from ...algorithms.registry import CLASSIFIERS, FEATURES
from .. import parameters as p
from .. import sinks
from ..families import (
    feature_choice,
    feature_parameters,
    site_field_parameters,
    training_parameters,
)
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall

_SETS = ("bands", "bands + window statistics", "bands + GLCM", "bands + morphological profile")
_CLASSIFIERS = ("random forest", "SVM", "maximum likelihood")


class CompareTool(Tool):
    """Finds which features, window size and classifier give the best accuracy on your image.

    Every combination is cross-validated on the same folds, with whole polygons held out, and each
    feature is computed once. The report gives the overall and per-class accuracies, their spread,
    the best combination, and those that are not significantly worse. No map is made.
    """

    key = "compare"
    title = "Compare features and learners"
    section = "Assess"
    keywords = "benchmark, model selection, cross-validation, window size, best classifier, texture"
    method_choices = {"LEARNERS": CLASSIFIERS, "FEATURE_SETS": FEATURES}  # noqa: RUF012

    def parameters(self) -> list[p.Parameter]:
        sets_help = f"Type one set per line, or use semicolons. Join with +: {', '.join(FEATURES)}."
        windows_help = (
            "Each size is tested separately for window statistics, GLCM and fractal dimension. "
            "Type sizes such as 5, 9, 15, or leave it empty for each texture's default."
        )
        random_help = (
            "This adds the accuracy that many papers report. It is too high, because the "
            "neighbours of each test pixel are used for training."
        )
        proportion_help = "The random split trains on this proportion of the pixels."
        site_help = (
            "Training uses at most this many pixels of each site; 0 means all. With 0 and 200 "
            "trees, each accuracy equals the one that the classifier's own tool reports."
        )
        return [
            p.image(),
            *training_parameters(),
            p.text("FEATURE_SETS", "Feature sets", sets_help, "\n".join(_SETS), lines=True),
            p.text("WINDOWS", "Window sizes", windows_help),
            p.choices(
                "LEARNERS",
                "Classifiers",
                "Each uses its default settings. The default method is that of 'Classify image', "
                "which chooses its own features and is tested once.",
                [*CLASSIFIERS, DEFAULT_METHOD],
                _CLASSIFIERS,
            ),
            p.flag("RANDOM_SPLIT", "Also show a random pixel split (inflated)", random_help),
            p.mask(),
            *p.advanced(
                p.number("RANDOM_SHARE", "Training proportion", proportion_help, 0.7),
                p.integer("PER_SITE", "Maximum pixels per site", site_help, 100),
                p.integer("TREES", "Number of trees", "The random forest has 1 to 5,000.", 100),
            ),
            *(each for each in feature_parameters() if each.name() not in ("FEATURES", "WINDOWS")),
            p.extra(),
            p.dem(),
            *p.advanced(*site_field_parameters(), p.bands(), p.seed()),
            p.fill(),
            sinks.table_output("OUTPUT", "Comparison", "It ranks the combinations, best first."),
            p.report_output("It shows the overall and per-class accuracies, and the ranking."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.compare import ComparisonPlan, compare

        # A script's list of sets arrives separated by commas.
        sets = [text for text in re.split("[;,\n]", call.text("FEATURE_SETS")) if text.strip()]
        features, chosen = feature_choice(call), call.choices("LEARNERS")
        settings = {"random forest": {"trees": call.integer("TREES")}}
        classifiers = {
            name: CLASSIFIERS[name].create(**settings.get(name, {}))
            for name in chosen
            if name in CLASSIFIERS
        }
        proportion = call.number("RANDOM_SHARE") if call.flag("RANDOM_SPLIT") else None
        per_site, with_default = call.integer("PER_SITE"), DEFAULT_METHOD in chosen
        plan = ComparisonPlan(sets, classifiers, features, proportion, per_site, with_default)
        with sinks.outputs(call) as out:
            sites, report, seed = call.sites("TRAINING"), out.path("REPORT"), call.integer("SEED")
            comparison = compare(
                call.scene(), sites, plan, report, seed, call.run_context, call.settings
            )
            out.write_table("OUTPUT", *comparison.table())
