"""The tool that finds one species."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...algorithms.registry import DETECTORS
from .. import parameters as p
from ..families import (
    FeatureTool,
    chosen_network,
    feature_choice,
    feature_parameters,
    network_parameters,
)

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class DetectSpeciesTool(FeatureTool):
    """Maps one species or cover from its own sites alone: 1 where it is found, 0 where it is not.

    By default it learns what sets the target apart from random pixels of the image, at the
    scale of the sites. A dozen GPS points are enough. The other methods see only the target, and
    mark the pixels that are similar to it.

    It reports recall on held-out sites. Precision, the proportion of marked pixels that are right, can
    be measured only with validation sites that hold other classes too.
    """

    key = "detectspecies"
    title = "Detect one species"
    section = "Classify"
    product = "Species map"
    keywords = (
        "one-class, invasive, presence only, novelty, ocsvm, isolation forest, positive unlabelled"
    )
    report_help = (
        "It shows the map, its area, the recall and, if it can be measured, the precision."
    )
    figures = {"PRECISION": "Precision", "RECALL": "Recall", "F1": "F1"}  # noqa: RUF012
    implies_class_field = True
    method_choices = {"METHOD": DETECTORS}  # noqa: RUF012

    def settings(self) -> Sequence[p.Parameter]:
        field_help = "The default is 'class'. If there is no such field, every site is the target."
        outliers_help = (
            "The one-class methods treat this proportion of training pixels as outliers."
        )
        threshold_help = (
            "The target is found where the score is above this. By default it is chosen from the "
            "sites, and the score is scaled so that the chosen threshold is 0.5. The model keeps it."
        )
        features_help = (
            "Leave it empty for the bands, principal components and window statistics. On drone "
            "and aerial images, the default method then uses multi-scale texture instead."
        )
        return [
            p.vector("TRAINING", "Training sites", "Use polygons, lines or points on the target."),
            p.field("FIELD", "Class field", field_help, "TRAINING", True),
            p.text(
                "TARGET", "Target class", "Type its name or value if there are several classes."
            ),
            p.choice("METHOD", "Method", "The default makes the fewest errors.", DETECTORS),
            p.object_size(),
            *network_parameters(),
            p.number("THRESHOLD", "Threshold", threshold_help),
            *feature_parameters((), features_help),
            p.vector("VALIDATION", "Validation sites", "They need the same class field.", True),
            p.extra(),
            p.dem(),
            *p.advanced(
                p.number("OUTLIERS", "Proportion of outliers", outliers_help, 0.05),
                p.bands(),
                p.seed(),
            ),
        ]

    def parameters(self) -> Sequence[p.Parameter]:
        score_help = "It runs from 0 to 1. The target is found where it is above the threshold."
        return [*super().parameters(), p.raster_output("SCORE", "Score", score_help, optional=True)]

    def check_early(self, call: ToolCall) -> None:
        from ...algorithms.training.detection import target_sites

        sites = call.sites("TRAINING")
        if call.has("TARGET") or len({site.label for site in sites.sites} - {None, ""}) > 1:
            target_sites(sites, call.text("TARGET"), call.run_context)

    def write(self, run: FeatureRun, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.jobs.detect import DetectionSettings, detect
        from ...algorithms.samples.labels import label_key

        search = DetectionSettings(
            call.text("TARGET"),
            call.choice("METHOD"),
            feature_choice(call),
            call.number("OUTLIERS"),
            call.optional_number("OBJECT_SIZE"),
            call.optional_number("THRESHOLD"),
            chosen_network(call),
        )
        sites, validation = call.sites("TRAINING"), call.optional_sites("VALIDATION")
        classes = {label_key(site.label) for site in sites.sites} - {""}
        tested = {label_key(site.label) for site in validation.sites} if validation else set()
        # A field that nobody chose is needed only to tell the target from other classes.
        needed = search.target or (classes and len((classes | tested) - {""}) > 1)
        if not call.has("FIELD") and not needed:
            unlabelled = [site._replace(label=None) for site in sites.sites]
            sites = replace(sites, sites=unlabelled, class_field="")
        found = detect(run, sites, search, validation, call.output("SCORE"), call.integer("SEED"))
        return {**dict.fromkeys(self.figures), **{k.upper(): v for k, v in found.figures().items()}}
