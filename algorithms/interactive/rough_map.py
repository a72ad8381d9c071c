"""The preview of a view that is too large to classify exactly."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..context import RunContext
from ..estimators.forest import RandomForest
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learning.dataset import Dataset
from ..learning.decision import decide
from ..learning.smoothing import Smoothing
from ..model.model import Model, missing_layers
from ..raster.scene import IMAGE
from ..raster.window import Window
from ..training.pipelines import SingleClassifier
from ..training.trainer import Trainer, TrainingSet
from .preview import Preview, ViewMapper

_METHOD = SingleClassifier(
    RandomForest(32, min_samples_leaf=3, extra=True),
    FeatureChoice(("bands", "window statistics"), windows=(3, 9)),
)
_SMOOTHING = Smoothing((1,), (0.5,))


class RoughMapper:
    """Maps one pixel in `step` each way.

    Textures of that thinned image differ from the real ones, so the exact model cannot read them.
    Instead, a small forest learns to give the exact model's classes at a few thousand pixels.
    """

    def __init__(self, exact: Trainer, step: int, scored: bool, context: RunContext) -> None:
        self.step, self._exact = step, exact
        builder = RecipeBuilder(exact.scene.thinned(step), context)
        pipeline = replace(_METHOD.pipeline(builder), after=(_SMOOTHING,))
        self._trainer = Trainer(pipeline, builder.reader, exact.seed)
        self._mapper = ViewMapper(pipeline.recipe, builder.reader, _SMOOTHING.margin, scored)
        self._models: tuple[Model, float | None, Model] | None = None

    def map(
        self,
        exact: Model,
        training: TrainingSet,
        threshold: float | None,
        view: Window,
        context: RunContext,
    ) -> Preview:
        if self._models is None or self._models[:2] != (exact, threshold):
            self._models = exact, threshold, self._imitation(exact, training, threshold, context)
        grid = self._mapper.grid
        view = self._exact.grid.footprint(view, grid).clipped(grid.window)
        return replace(
            self._mapper.map(self._models[2], training.legend, view, context), step=self.step
        )

    def _imitation(
        self, exact: Model, training: TrainingSet, threshold: float | None, context: RunContext
    ) -> Model:
        positions, values = self._exact.unlabelled
        classes, _, scores = decide(exact.unsmoothed_scores(values[:, None]))
        if threshold is not None:
            classes = np.where(classes < 0, classes, scores[1] > threshold)
        # The sites add the classes that are too rare for the random pixels.
        drawn = training.samples.thinned(100)
        rows, columns = np.hstack([positions, np.asarray(drawn.positions)]) + 0.5
        classes, trainer = np.append(classes, drawn.target), self._trainer
        thinned = np.array(trainer.grid.to_pixels(*self._exact.grid.to_world(rows, columns)), int)
        values = trainer.features_at(thinned, context)
        missing = missing_layers(trainer.pipeline.recipe, values)
        known = ~missing.pop(IMAGE) & (classes >= 0) & (classes < len(training.legend))
        missing = {layer: lacks[known] for layer, lacks in missing.items()}
        samples = Dataset.of(values[: len(trainer.pipeline.features)], classes).where(known)
        return trainer.fit(trainer.training_set(samples, training.legend, missing), context)[0]
