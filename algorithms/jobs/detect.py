"""Finds one species from its own sites."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .. import limits
from ..assessment.confusion import Confusion
from ..errors import CanopyError
from ..estimators.one_class import AgainstBackground
from ..estimators.scale_views import View
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..mapping.writing import MapPaths, write_class_map
from ..model.file import save_model
from ..networks import Network
from ..options import DETECTION_FEATURES, choose
from ..raster.writer import require_room
from ..registry import DETECTORS
from ..reports.detection import Detection, detection_report
from ..reports.html import save_page
from ..samples.sites import SiteLayer
from ..samples.strata import as_reference
from ..staging import staged
from ..training.date_importance import date_importances
from ..training.detection import (
    as_target_or_other,
    detection_legend,
    detection_samples,
    target_folds,
    target_sites,
)
from ..training.network_view import network_columns, with_network
from ..training.pipelines import ClassificationMethod, Pipeline
from ..training.scales import ImageScale, scale_features
from ..training.trainer import Trainer
from ..training.validation import log_scale, precision_recall, validated, validation_set
from .features import FeatureRun


@dataclass(frozen=True)
class DetectionSettings(ClassificationMethod):
    """`target` may be empty where the sites hold one class, or have no class field.

    With no feature families, the default method reads multi-scale texture on fine images.
    `object_size` is in metres, and `threshold` is the score above which the target is found.
    """

    target: str = ""
    method: str = next(iter(DETECTORS))
    features: FeatureChoice = FeatureChoice(())  # noqa: RUF009
    outliers: float = 0.05
    object_size: float | None = None
    threshold: float | None = None
    network: Network | None = None

    def pipeline(self, builder: RecipeBuilder) -> Pipeline:
        limits.require_range("The proportion of outliers", self.outliers, 0.001, 0.5)
        detector = DETECTORS[choose(self.method, DETECTORS, "Method")].create()
        scale, features = ImageScale.of(builder.scene.grid), self.features
        against_background = isinstance(detector, AgainstBackground)
        is_fine = scale.is_fine or self.object_size is not None
        if against_background and is_fine and not features.families:
            names, views = scale_features(builder, features.bands)
            bases = scale.bases(self.object_size)
            names, views = with_network(builder, self.network, features.bands, bases, names, views)
            detector = AgainstBackground(views, bases, scale.pixel_size, scale.unit)
        elif self.object_size is not None:
            raise CanopyError(
                "An object size needs the method 'against background' and no chosen features."
            )
        else:
            features = replace(features, families=features.families or DETECTION_FEATURES)
            names = features.build(builder)
            names = [*dict.fromkeys(names + network_columns(builder, self.network, features.bands))]
            every = range(len(names))
            detector = (
                AgainstBackground([View(every, len(names), every)])
                if against_background
                else replace(detector, outliers=self.outliers)
            )
        pipeline = Pipeline.of(builder, names, detector)
        return replace(pipeline, point_radius=scale.point_radius, threshold=self.threshold)


def detect(
    run: FeatureRun,
    sites: SiteLayer,
    search: DetectionSettings | None = None,
    validation: SiteLayer | None = None,
    score: str | None = None,
    seed: int = 0,
) -> Detection:
    """Writes 1 where the target is found and 0 where it is not."""
    search, context = search or DetectionSettings(), run.context
    inputs = [*run.inputs, *sites.files, *(validation.files if validation else ())]
    outputs = [run.output, score, run.model, run.report]
    with staged(outputs, inputs) as (output, score_path, model_path, report):
        name, targets = target_sites(sites, search.target, context)
        validation = validation and as_target_or_other(as_reference(validation, sites), sites, name)
        legend = detection_legend(name)
        crop, paths = run.region.on(run.scene.grid, context), MapPaths(output, score=score_path)
        require_room(paths.layouts(legend), crop.output_grid)
        builder = RecipeBuilder(run.scene, context)
        pipeline = search.pipeline(builder)
        trainer = Trainer(pipeline, builder.reader, seed)
        training = detection_samples(trainer, sites, name, targets, context.part(0, 0.15))
        model, fit = trainer.fit(training, context.part(0.15, 0.25), bool(report))
        log_scale(fit, context)

        part = context.part(0.25, 0.5)
        held = validation and validation_set(
            validation, replace(sites, sites=targets), run.scene.grid, context
        )
        accuracy, curve = held and validated(trainer, model, held, part), None
        if held and accuracy and report and accuracy.confusion.reference[:2].all():
            curve = precision_recall(trainer, model, held, context.part(0.5, 0.5))
        if validation and accuracy:
            confusion = accuracy.confusion
            if not confusion.reference[1]:
                raise CanopyError(
                    f"'{validation.name}' has no site of '{name}' on the image outside the "
                    "training sites. Add validation sites that were not trained on."
                )
        else:
            samples, folds = training.samples, target_folds(training.samples, seed)
            mapped = trainer.held_out_classes(training, folds, part)
            tested = (array[folds.tested] for array in (mapped, samples.target, samples.weights))
            confusion = Confusion.tally(legend.names, *tested)
            if 1 in folds.single_group_classes:
                context.warn(
                    f"All or nearly all pixels of '{name}' lie together in one place, so its recall "
                    "is too high. Add sites far apart."
                )
        if model_path:
            model = trainer.with_domain(model, training, context.part(0.5, 0.5))
        del trainer  # its cached features would add to the memory that mapping needs
        tally, part = None, context.part(0.5, 1)
        if output or score:
            tally = write_class_map(model, legend, builder.reader, paths, crop, part)
        importance, size = fit.feature_importances, fit.facts.get("Object size")
        result = Detection(
            legend, confusion, bool(accuracy), tally, pipeline.features, importance, size, curve
        )
        context.info(result.summary())
        if model_path:
            save_model(replace(model, scores=result.figures()), model_path)
        if report:
            dates = date_importances(model.recipe, run.scene, training.samples, context.part(1, 1))
            result = replace(result, dates=dates)
            page = detection_report(run.scene.image.name, result, context.warnings, run.settings)
            save_page(page, report)
    return result
