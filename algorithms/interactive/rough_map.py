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
from ..model.model import Model, valid_pixels
from ..raster.window import Window
from ..training.pipelines import SingleClassifier
from ..training.trainer import Trainer, TrainingSet
from .preview import Preview, ViewMapper, thinned_scene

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

    def __init__(self, exact: Trainer, step: int, context: RunContext) -> None:
        self.step, self._exact = step, exact
        builder = RecipeBuilder(thinned_scene(exact.scene, step), context)
        pipeline = replace(_METHOD.pipeline(builder), after=(_SMOOTHING,))
        self._trainer = Trainer(pipeline, builder.reader, exact.seed)
        self._mapper = ViewMapper(pipeline.recipe, builder.reader, _SMOOTHING.margin)
        self._models: tuple[Model, Model] | None = None

    def map(
        self, exact: Model, training: TrainingSet, view: Window, context: RunContext
    ) -> Preview:
        if self._models is None or self._models[0] is not exact:
            self._models = exact, self._imitation(exact, training, context)
        grid = self._mapper.grid
        view = self._exact.grid.footprint(view, grid).clipped(grid.window)
        return replace(
            self._mapper.map(self._models[1], training.legend, view, context), step=self.step
        )

    def _imitation(self, exact: Model, training: TrainingSet, context: RunContext) -> Model:
        positions, values = self._exact.unlabelled
        classes = decide(exact.unsmoothed_scores(values[:, None])).classes[0]
        # The sites add the classes that are too rare for the random pixels.
        drawn = training.samples.thinned(100)
        rows, columns = np.hstack([positions, np.asarray(drawn.positions)]) + 0.5
        classes, trainer = np.append(classes, drawn.target), self._trainer
        thinned = np.array(trainer.grid.to_pixels(*self._exact.grid.to_world(rows, columns)), int)
        values = trainer.features_at(thinned, context)
        known = valid_pixels(trainer.pipeline.recipe, values) & (classes >= 0)
        known &= classes < len(training.legend)
        samples = Dataset.of(values[: len(trainer.pipeline.features)], classes).where(known)
        return trainer.fit(trainer.training_set(samples, training.legend, {}), context)[0]
