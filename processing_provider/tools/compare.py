"""The tool that compares feature sets, windows and learners."""

from __future__ import annotations

import re
from collections.abc import Sequence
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
_LEARNERS = ("random forest", "SVM", "maximum likelihood")


class CompareTool(Tool):
    """Tells which features, window size and learner classify your image best.

    Every combination is cross-validated on the same folds, with whole polygons held out, and each
    feature is computed once. You get the accuracies overall and by class, their spread, the best
    combination, and those that are not clearly worse. No map is made.
    """

    key = "compare"
    title = "Compare features and learners"
    section = "Assess"
    keywords = "benchmark, model selection, cross-validation, window size, best classifier, texture"

    def parameters(self) -> Sequence[p.Parameter]:
        sets_help = (
            f"One set a line, or parted by semicolons. Join with + any of: {', '.join(FEATURES)}."
        )
        windows_help = (
            "Each size is tried on its own, such as 5, 9, 15, for window statistics, GLCM and "
            "fractal. Empty means each texture's default."
        )
        random_help = (
            "Adds the figure that many papers report. It is inflated, since each tested pixel's "
            "neighbours are trained on."
        )
        share_help = "The fraction of the pixels that the random split trains on."
        site_help = (
            "Neighbouring pixels add little, so training takes at most so many from one site. With 0 "
            "(all) and 200 trees, each figure is the one that the learner's own tool reports."
        )
        return [
            p.image(),
            *training_parameters(),
            p.text("FEATURE_SETS", "Feature sets", sets_help, "\n".join(_SETS), lines=True),
            p.text("WINDOWS", "Window sizes", windows_help),
            p.choices(
                "LEARNERS",
                "Classifiers",
                "Each has its default settings. The default method is that of 'Classify image', "
                "which chooses its own features and is tested once.",
                [*CLASSIFIERS, DEFAULT_METHOD],
                _LEARNERS,
            ),
            p.flag("RANDOM_SPLIT", "Also show a random pixel split (inflated)", random_help),
            p.mask(),
            *p.advanced(p.number("RANDOM_SHARE", "Random split's training share", share_help, 0.7)),
            *p.advanced(
                p.integer("PER_SITE", "Training pixels a site", site_help, 100),
                p.integer("TREES", "Trees", "For the random forest, 1 to 5,000.", 100),
            ),
            *(each for each in feature_parameters() if each.name() not in ("FEATURES", "WINDOWS")),
            *p.advanced(*site_field_parameters(), p.bands(), p.extra(), p.dem(), p.seed()),
            p.fill(),
            sinks.table_output(
                "OUTPUT", "Comparison", "A row for each combination, the best first."
            ),
            p.report_output("The tables by class and overall, and the ranking."),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.jobs.compare import ComparisonPlan, compare

        # A script's list of sets arrives parted by commas.
        sets = [text for text in re.split("[;,\n]", call.text("FEATURE_SETS")) if text.strip()]
        features = feature_choice(call)
        chosen, trees = (
            call.choices("LEARNERS"),
            {"random forest": {"trees": call.integer("TREES")}},
        )
        learners = {
            name: CLASSIFIERS[name].create(**trees.get(name, {}))
            for name in chosen
            if name in CLASSIFIERS
        }
        plan = ComparisonPlan(
            sets,
            learners,
            features,
            call.number("RANDOM_SHARE") if call.flag("RANDOM_SPLIT") else None,
            call.integer("PER_SITE"),
            DEFAULT_METHOD in chosen,
        )
        with sinks.outputs(call) as out:
            sites, report, seed = call.sites("TRAINING"), out.path("REPORT"), call.integer("SEED")
            found = compare(
                call.scene(), sites, plan, report, seed, call.run_context, call.settings
            )
            out.write_table("OUTPUT", *found.table())
