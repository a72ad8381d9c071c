"""The main job: sites in; a class map, a model and a report out."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ..assessment.estimate import Estimate
from ..errors import counted
from ..features.builder import RecipeBuilder
from ..model.file import save_model
from ..model.model import Model
from ..progress import Progress
from ..raster.scene import Scene
from ..raster.writer import require_room
from ..reports.classification import Findings, classification_report
from ..reports.html import save_page
from ..samples.labels import read_labels
from ..samples.region import Region
from ..samples.sites import SiteLayer
from ..staging import staged
from .mapping import MapPaths, write_class_map
from .methods import Automatic, Method
from .training import Trainer, cross_validated, warn_of_thin_classes


@dataclass(frozen=True)
class Outputs:
    """Paths to write. None skips one."""

    classes: str | None = None
    confidence: str | None = None
    probabilities: str | None = None
    model: str | None = None
    report: str | None = None


@dataclass(frozen=True)
class Classified:
    """`accuracy` is on the validation layer if there was one, else cross-validated."""

    model: Model
    accuracy: Estimate | None


def classify(
    scene: Scene,
    sites: SiteLayer,
    outputs: Outputs,
    method: Method | None = None,
    validation: SiteLayer | None = None,
    region: Region | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    settings: dict[str, str] | None = None,
) -> Classified:
    """`settings` is listed in the report, so that the run can be repeated."""
    progress, region = progress or Progress(), region or Region()
    inputs = [*scene.files, *sites.files, *region.files, *(validation.files if validation else ())]
    with staged(vars(outputs).values(), inputs) as (*rasters, model_path, report_path):
        labels = read_labels(sites, progress)
        crop, paths = region.on(scene.grid, progress), MapPaths(*rasters)
        require_room(paths.layouts(labels.legend), crop.output_grid)
        builder = RecipeBuilder(scene, progress)
        design = (method or Automatic()).design(builder)
        trainer = Trainer(design, builder.reader, seed)
        training = trainer.collect(sites, labels, progress.part(0.02, 0.12))
        samples, folds = training.samples, trainer.folds(training)
        warn_of_thin_classes(samples, folds, progress)
        progress.info(
            f"Training on {counted(len(training.legend), 'class')}, "
            f"with {counted(len(design.features), 'feature')}."
        )
        model, fit = trainer.fit(training, progress.part(0.12, 0.2), explain=bool(report_path))
        legend = replace(training.legend, rejects=fit.predictor.rejects)

        validated = crossed = None
        if validation:
            validated = trainer.validate(
                model, legend, validation, training, progress.part(0.2, 0.25)
            )
        if report_path or not validation:
            progress.info("Cross-validating. Sites that lie together are held out together.")
            held_out = trainer.held_out_classes(training, folds, progress.part(0.25, 0.55))
            crossed = cross_validated(training, folds, held_out)
        accuracy = validated or crossed
        if accuracy:
            model = replace(model, scores=_scores(accuracy, bool(validated)))
            low, high = accuracy.interval
            if missed := accuracy.confusion.missed_classes_warning():
                progress.warn(missed)
            progress.info(
                f"{accuracy.confusion.figures()} The 95 % interval of the overall accuracy is "
                f"{low:.1%} to {high:.1%}, {'on the validation layer' if validated else 'cross-validated'}."
            )
        if model_path:
            model = trainer.with_domain(model, training, progress.part(0.55, 0.55))
        del trainer  # its cached features would add to the memory that mapping needs

        tally = None
        if any(rasters):
            progress.info("Mapping.")
            tally = write_class_map(
                model, legend, builder.reader, paths, crop, progress.part(0.55, 1)
            )
        if model_path:
            save_model(model, model_path)
        if report_path:
            findings = Findings(scene.image.name, legend, samples, fit, crossed, validated, tally)
            save_page(
                classification_report(findings, progress.warnings, settings or {}), report_path
            )
        progress.check()
    return Classified(model, accuracy)


def _scores(accuracy: Estimate, validated: bool) -> dict[str, object]:
    kappa = accuracy.confusion.kappa
    return {
        "measured on": "validation layer" if validated else "cross-validation",
        "overall accuracy": accuracy.confusion.overall,
        "mean F1": accuracy.confusion.mean_f1,
        "interval": list(accuracy.interval),
        "kappa": None if math.isnan(kappa) else kappa,
    }
