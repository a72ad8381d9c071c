"""The main job for sites that keep changing: it redoes only what an edit or a pan has touched."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..features.builder import RecipeBuilder
from ..learning.estimator import Estimator
from ..model.model import Model
from ..raster.scene import Scene
from ..raster.window import Window
from ..samples.labels import Key, read_labels
from ..samples.sites import SiteLayer
from ..training.pipelines import ClassificationMethod, SingleClassifier
from ..training.trainer import Trainer, TrainingSet
from .preview import Preview, ViewMapper, thinning_step
from .review import Review, pixel_counts, review
from .rough_map import RoughMapper
from .suggest import Candidates, best_candidate

_USUAL_MARGIN = 8


@dataclass(frozen=True)
class TrainedModel:
    """`warnings` say which sites and classes were left out."""

    sites: SiteLayer
    training: TrainingSet
    model: Model
    warnings: list[str]


class Retrainer:
    """One method on one scene, with the model of the latest sites."""

    def __init__(
        self, scene: Scene, method: ClassificationMethod, seed: int, context: RunContext
    ) -> None:
        builder = RecipeBuilder(scene, context)
        self.pipeline, self.reader = method.pipeline(builder), builder.reader
        self.trainer = Trainer(self.pipeline, self.reader, seed)
        self._latest: TrainedModel | None = None

    def trained_on(self, sites: SiteLayer, context: RunContext) -> TrainedModel:
        if self._latest is None or self._latest.sites != sites:
            training = self.trainer.collect(sites, read_labels(sites, context), context)
            model = self.trainer.fit(training, context)[0]
            self._latest = TrainedModel(sites, training, model, list(context.warnings))
        return self._latest


class LiveMap:
    """Gives what `classify` would, one view at a time. One thread at a time may use it."""

    def __init__(
        self, scene: Scene, method: ClassificationMethod, context: RunContext, seed: int = 0
    ) -> None:
        self.scene = scene
        self.exact = Retrainer(scene, method, seed, context)
        self._bands = Retrainer(scene, SingleClassifier(Estimator()), seed, context)
        pipeline = self.exact.pipeline
        self._mapper = ViewMapper(pipeline.recipe, self.exact.reader, _USUAL_MARGIN)
        self._rough: RoughMapper | None = None
        self._candidates: Candidates | None = None
        self._offered: list[int] = []
        self._reviewed: tuple[TrainedModel, Review] | None = None

    def prepare(self, view: Window, context: RunContext) -> None:
        """Do what needs no sites, while the analyst draws the first."""
        view = view.clipped(self.scene.grid.window)
        if view.pixels and self._mapper.holds(view):
            self._mapper.prepare(view, context)

    def preview(self, sites: SiteLayer, view: Window, context: RunContext) -> Preview | None:
        """None for a view that is off the image."""
        view = view.clipped(self.scene.grid.window)
        if not view.pixels:
            return None
        trained = self.exact.trained_on(sites, context)
        if self._mapper.holds(view):
            return self._mapper.map(trained.model, trained.training.legend, view, context)
        step = thinning_step(view, len(self.scene.bands))
        if self._rough is None or self._rough.step != step:
            self._rough = RoughMapper(self.exact.trainer, step, context)
        return self._rough.map(trained.model, trained.training, view, context)

    def pixel_counts(self, sites: SiteLayer, context: RunContext) -> dict[Key, int]:
        return pixel_counts(self._bands.trainer, sites, context)

    def review(self, sites: SiteLayer, context: RunContext) -> Review:
        trained = self.exact.trained_on(sites, context)
        if self._reviewed is None or self._reviewed[0] is not trained:
            found = review(self.exact.trainer, sites, trained.training, trained.warnings, context)
            self._reviewed = trained, found
        return self._reviewed[1]

    def restrict_suggestions(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Suggest only among these pixels, such as those that can be visited."""
        patches, recipe = self.exact.trainer.patches, self.exact.pipeline.recipe
        self._candidates = Candidates.at(rows, columns, patches, recipe, RunContext())
        self._offered = []

    def suggest(self, sites: SiteLayer, context: RunContext) -> tuple[int, int] | None:
        """The row and column to draw at next; never the same place twice."""
        trained = self.exact.trained_on(sites, context)
        if self._candidates is None:
            patches, recipe = self.exact.trainer.patches, self.exact.pipeline.recipe
            image = self.scene.grid.window
            self._candidates = Candidates.spread_over(image, patches, recipe, context)
        places, classifier = self._candidates, trained.model.classifier
        if classifier is None:
            return None
        samples = trained.training.samples
        best = best_candidate(
            places, classifier.predictor, classifier.fills, samples, self._offered
        )
        if best is None:
            return None
        context.check()
        self._offered.append(best)
        return int(places.rows[best]), int(places.columns[best])
