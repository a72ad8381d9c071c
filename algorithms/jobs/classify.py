"""Trains a classifier on sites, and writes a class map, a model and a report."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..assessment.estimate import AccuracyEstimate
from ..context import RunContext
from ..errors import counted
from ..features.builder import RecipeBuilder
from ..learning.cross_validation import CrossValidator
from ..mapping.writing import MapPaths, write_class_map
from ..model.file import save_model
from ..model.model import Model
from ..raster.scene import Scene
from ..raster.writer import require_room
from ..reports.classification import ClassificationResults, classification_report
from ..reports.html import save_page
from ..samples.labels import read_labels
from ..samples.region import Region
from ..samples.sites import SiteLayer
from ..staging import staged
from ..training.date_importance import date_importances
from ..training.pipelines import Automatic, ClassificationMethod
from ..training.trainer import Trainer
from ..training.validation import (
    cross_validated,
    log_scale,
    validated,
    validation_set,
    warn_of_small_classes,
    with_accuracy,
)


@dataclass(frozen=True)
class Outputs:
    """Paths to write. None skips one."""

    classes: str | None = None
    confidence: str | None = None
    probabilities: str | None = None
    model: str | None = None
    report: str | None = None


@dataclass(frozen=True)
class Classification:
    """`accuracy` is on the validation layer if there was one, else cross-validated."""

    model: Model
    accuracy: AccuracyEstimate | None


def classify(
    scene: Scene,
    sites: SiteLayer,
    outputs: Outputs,
    method: ClassificationMethod | None = None,
    validation: SiteLayer | None = None,
    region: Region | None = None,
    seed: int = 0,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Classification:
    """`settings` is listed in the report, so that the run can be repeated."""
    context, region = context or RunContext(), region or Region()
    inputs = [*scene.files, *sites.files, *region.files, *(validation.files if validation else ())]
    with staged(vars(outputs).values(), inputs) as (*rasters, model_path, report_path):
        labels = read_labels(sites, context)
        crop, paths = region.on(scene.grid, context), MapPaths(*rasters)
        require_room(paths.layouts(labels.legend), crop.output_grid)
        builder = RecipeBuilder(scene, context)
        pipeline = (method or Automatic()).pipeline(builder)
        trainer = Trainer(pipeline, builder.reader, seed)
        training = trainer.collect(sites, labels, context.part(0.02, 0.12))
        samples, folds = training.samples, CrossValidator.of(training.samples, trainer.seed)
        warn_of_small_classes(samples, folds, context)
        context.info(
            f"Training on {counted(len(training.legend), 'class')}, "
            f"with {counted(len(pipeline.features), 'feature')}."
        )
        model, fit = trainer.fit(training, context.part(0.12, 0.2), explain=bool(report_path))
        log_scale(fit, context)
        legend = replace(training.legend, rejects=fit.predictor.rejects)

        on_layer = crossed = None
        if held := validation and validation_set(validation, sites, scene.grid, context):
            on_layer = validated(trainer, model, held, context.part(0.2, 0.25))
        if report_path or not on_layer:
            context.info("Cross-validating. Sites that lie together are held out together.")
            held_out = trainer.held_out_classes(training, folds, context.part(0.25, 0.55))
            crossed = cross_validated(samples, folds, held_out)
        accuracy = on_layer or crossed
        model = with_accuracy(model, on_layer, crossed, context)
        if model_path:
            model = trainer.with_domain(model, training, context.part(0.55, 0.55))
        del trainer  # its cached features would add to the memory that mapping needs

        tally = None
        if any(rasters):
            context.info("Mapping.")
            tally = write_class_map(
                model, legend, builder.reader, paths, crop, context.part(0.55, 1)
            )
        if model_path:
            save_model(model, model_path)
        if report_path:
            dates = date_importances(model.recipe, scene, samples, context.part(1, 1))
            findings = ClassificationResults(
                scene.image.name, legend, samples, fit, crossed, on_layer, tally, dates
            )
            save_page(
                classification_report(findings, context.warnings, settings or {}), report_path
            )
        context.check()
    return Classification(model, accuracy)
