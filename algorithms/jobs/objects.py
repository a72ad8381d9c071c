"""Classify polygons, from training sites or with a saved model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ..assessment.estimate import AccuracyEstimate
from ..context import RunContext
from ..errors import counted
from ..features.builder import RecipeBuilder
from ..features.reader import FeatureReader
from ..model.file import save_model
from ..model.model import Classifier, Model
from ..objects.object_features import ObjectMethod
from ..objects.object_training import ObjectTrainer
from ..objects.prediction import ObjectClasses, classify_objects, log_objects
from ..raster.scene import Scene
from ..raster.tally import MapTally
from ..reports.classification import ClassificationResults, classification_report, map_report
from ..reports.html import save_page
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..training.validation import with_accuracy


class ObjectJob:
    """Classifies objects batch by batch, and then reports on all of them."""

    def __init__(self, model: Model, reader: FeatureReader) -> None:
        self.model, self.legend = model, cast(Classifier, model.estimator).legend
        self.tally = MapTally(reader.scene.grid, len(self.legend), [reader.scene.image])
        self.training: ClassificationResults | None = None
        self._reader = reader
        self._batches: list[ObjectClasses] = []

    @property
    def accuracy(self) -> AccuracyEstimate | None:
        return (self.training.validated or self.training.cross_validated) if self.training else None

    def classify(self, shapes: Sequence[bytes], context: RunContext) -> list[tuple[object, ...]]:
        """The values of the new fields for each of the `shapes`, which are WKB in the image's CRS."""
        self._batches.append(
            classify_objects(self.model, self._reader, shapes, context, self.tally)
        )
        return self._batches[-1].rows(self.legend)

    def finish(
        self,
        model_path: str | None,
        report_path: str | None,
        settings: dict[str, str],
        context: RunContext,
    ) -> None:
        log_objects(self._batches, self._reader, context)
        if model_path:
            save_model(self.model, model_path)
        if report_path and self.training:
            save_page(classification_report(self.training, context.warnings, settings), report_path)
        elif report_path:
            name = self._reader.scene.image.name
            save_page(
                map_report(name, self.legend, self.tally, context.warnings, settings), report_path
            )


def train_on_objects(
    scene: Scene,
    objects: Sequence[bytes],
    sites: SiteLayer,
    method: ObjectMethod | None = None,
    validation: SiteLayer | None = None,
    seed: int = 0,
    context: RunContext | None = None,
    gps_error: float = 0,
) -> ObjectJob:
    """Train on those of the `objects`, which are WKB in the image's CRS, that the sites label.

    A training point may miss its object by `gps_error` metres. The `objects` must then include all
    that lie so near to a point.
    """
    context = context or RunContext()
    labels, builder = read_labels(sites, context), RecipeBuilder(scene, context)
    trainer = ObjectTrainer(method or ObjectMethod(), builder, objects, seed)
    training = trainer.collect(sites, labels, gps_error, context.part(0.05, 0.4))
    samples = training.samples
    context.info(
        f"Training on {counted(len(samples), 'object')} of {counted(len(training.legend), 'class')}, "
        f"with {counted(len(samples.features), 'feature')}."
    )
    model, fit = trainer.fit(training, context.part(0.4, 0.5), explain=True)
    on_layer = None
    if validation:
        on_layer = trainer.validate(model, training, validation, context.part(0.5, 0.6))
    crossed = trainer.cross_validate(training, context.part(0.6, 1))
    job = ObjectJob(with_accuracy(model, on_layer, crossed, context), builder.reader)
    job.training = ClassificationResults(
        scene.image.name, job.legend, samples, fit, crossed, on_layer, job.tally
    )
    return job
