"""Classify polygons, from training sites or with a saved model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ..assessment.estimate import AccuracyEstimate
from ..context import RunContext
from ..errors import counted
from ..features.builder import RecipeBuilder
from ..legend import Legend
from ..model.model import Classifier, Model
from ..objects.object_features import ObjectMethod
from ..objects.object_training import ObjectTrainer
from ..objects.prediction import ObjectClasses, classify_objects, log_objects
from ..raster.scene import Scene
from ..raster.tally import MapTally
from ..reports.classification import ClassificationResults
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..stands.measuring import stand_reader
from ..training.validation import with_accuracy


@dataclass(frozen=True)
class ObjectClassification:
    """`results` is what the report shows of the training, if there was any."""

    model: Model
    objects: ObjectClasses
    tally: MapTally
    results: ClassificationResults | None = None

    @property
    def legend(self) -> Legend:
        return cast(Classifier, self.model.estimator).legend

    @property
    def accuracy(self) -> AccuracyEstimate | None:
        return (self.results.validated or self.results.cross_validated) if self.results else None


def train_on_objects(
    scene: Scene,
    objects: Sequence[bytes],
    sites: SiteLayer,
    method: ObjectMethod | None = None,
    validation: SiteLayer | None = None,
    seed: int = 0,
    context: RunContext | None = None,
) -> ObjectClassification:
    """Train on the objects under the sites, and classify all `objects`: WKB in the image's CRS."""
    context = context or RunContext()
    labels, builder = read_labels(sites, context), RecipeBuilder(scene, context)
    trainer = ObjectTrainer(method or ObjectMethod(), builder, objects, seed)
    training = trainer.collect(sites, labels, context.part(0.02, 0.25))
    samples = training.samples
    context.info(
        f"Training on {counted(len(samples), 'object')} of {counted(len(training.legend), 'class')}, "
        f"with {counted(len(samples.features), 'feature')}."
    )
    model, fit = trainer.fit(training, context.part(0.25, 0.3), explain=True)
    on_layer = None
    if validation:
        on_layer = trainer.validate(model, training, validation, context.part(0.3, 0.35))
    crossed = trainer.cross_validate(training, context.part(0.35, 0.5))
    model = with_accuracy(model, on_layer, crossed, context)
    legend = cast(Classifier, model.estimator).legend
    tally = MapTally(scene.grid, len(legend))
    found = classify_objects(model, builder.reader, objects, context.part(0.5, 1), tally)
    log_objects(found, builder.reader, context)
    results = ClassificationResults(
        scene.image.name, legend, samples, fit, crossed, on_layer, tally
    )
    return ObjectClassification(model, found, tally, results)


def apply_to_objects(
    scene: Scene,
    objects: Sequence[bytes],
    model: Model,
    by_position: bool,
    allow_unlike: bool,
    context: RunContext,
) -> ObjectClassification:
    """Classify `objects` with a saved model. Its accuracy is not measured again."""
    reader = stand_reader(model, scene, by_position, allow_unlike, context)
    legend = cast(Classifier, model.estimator).legend
    tally = MapTally(scene.grid, len(legend))
    found = classify_objects(model, reader, objects, context, tally)
    log_objects(found, reader, context)
    return ObjectClassification(model, found, tally)
