"""Classification while the sites keep changing. It repeats only what an edit or a pan affects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..features.builder import RecipeBuilder
from ..learning.decision import NODATA
from ..learning.estimator import Estimator
from ..model.model import Model
from ..raster.scene import Scene
from ..raster.window import Window
from ..samples.labels import Key, read_labels
from ..samples.rasterise import rasterise
from ..samples.region import Crop, Region
from ..samples.sites import SiteLayer
from ..training.detection import detection_samples, target_folds, target_sites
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
    """One method on one scene, with the model of the latest sites. It detects `target`, if any."""

    def __init__(
        self, scene: Scene, method: ClassificationMethod, seed: int, context: RunContext
    ) -> None:
        builder = RecipeBuilder(scene, context)
        self.pipeline, self.reader = method.pipeline(builder), builder.reader
        self.trainer = Trainer(self.pipeline, self.reader, seed)
        self.target = ""
        self._latest: tuple[str, TrainedModel] | None = None

    def trained_on(self, sites: SiteLayer, context: RunContext) -> TrainedModel:
        if self._latest is None or (self._latest[0], self._latest[1].sites) != (self.target, sites):
            if self.target:
                found = target_sites(sites, self.target, context)
                training = detection_samples(self.trainer, sites, *found, context)
            else:
                training = self.trainer.collect(sites, read_labels(sites, context), context)
            model = self.trainer.fit(training, context)[0]
            self._latest = self.target, TrainedModel(sites, training, model, list(context.warnings))
        return self._latest[1]


class LiveMap:
    """Gives what `classify` would, one view at a time. One thread at a time may use it.

    With a `threshold`, it gives what `detectspecies` would for the class `exact.target`.
    """

    def __init__(
        self,
        scene: Scene,
        method: ClassificationMethod,
        context: RunContext,
        seed: int = 0,
        threshold: float | None = None,
    ) -> None:
        self.scene, self.threshold = scene, threshold
        self.exact = Retrainer(scene, method, seed, context)
        self._bands = Retrainer(scene, SingleClassifier(Estimator()), seed, context)
        pipeline = self.exact.pipeline
        self._mapper = ViewMapper(
            pipeline.recipe, self.exact.reader, _USUAL_MARGIN, threshold is not None
        )
        self._rough: RoughMapper | None = None
        self._candidates: Candidates | None = None
        self._offered: list[int] = []
        self._area: Sequence[bytes] | None = None
        self._crop = Crop(scene.grid, scene.grid.window)
        self._scored: tuple[TrainedModel, np.ndarray, np.ndarray] | None = None
        self._reviewed: tuple[TrainedModel, Review] | None = None

    def use_area(self, area: Sequence[bytes] | None, context: RunContext) -> None:
        """Previews and suggestions keep to these polygons. Training does not, as in the tools."""
        if area != self._area:
            self._crop, self._area = Region(area=area).on(self.scene.grid, context), area
            self._candidates, self._offered = None, []

    def prepare(self, view: Window, context: RunContext) -> None:
        """Do what needs no sites, while the analyst draws the first."""
        view = view.clipped(self._crop.window)
        if view.pixels and self._mapper.holds(view):
            self._mapper.prepare(view, context)

    def preview(self, sites: SiteLayer, view: Window, context: RunContext) -> Preview | None:
        """None for a view that is off the image or the study area."""
        view = view.clipped(self._crop.window)
        if not view.pixels:
            return None
        trained = self.exact.trained_on(sites, context)
        if self._mapper.holds(view):
            result = self._mapper.map(trained.model, trained.training.legend, view, context)
            if self.threshold is not None:
                np.copyto(
                    result.classes, result.confidence > self.threshold, where=result.classes >= 0
                )
            outside = self._crop.outside(view)
        else:
            step = thinning_step(view, len(self.scene.bands))
            if self._rough is None or self._rough.step != step:
                scored = self.threshold is not None
                self._rough = RoughMapper(self.exact.trainer, step, scored, context)
            result = self._rough.map(trained.model, trained.training, self.threshold, view, context)
            runs = rasterise(self._area, result.grid, context).runs if self._area else None
            outside = Crop(result.grid, result.grid.window, runs).outside(result.grid.window)
        if outside is not None:
            result.classes[outside], result.confidence[outside] = NODATA, np.nan
        return result

    def recall(self, sites: SiteLayer, context: RunContext) -> float:
        """The proportion of the target that is found when held out, or NaN with too few sites."""
        trained = self.exact.trained_on(sites, context)
        if self._scored is None or self._scored[0] is not trained:
            samples, trainer = trained.training.samples, self.exact.trainer
            folds = target_folds(samples, trainer.seed)
            if 1 in folds.single_group_classes:
                return np.nan
            scores = trainer.held_out_scores(trained.training, folds, context)
            tested = folds.tested & ~np.isnan(scores)
            self._scored = trained, scores[tested].astype(np.float32), samples.weights[tested]
        _, scores, weights = self._scored
        return (
            float(np.average(scores > self.threshold, weights=weights)) if scores.size else np.nan
        )

    def pixel_counts(self, sites: SiteLayer, context: RunContext) -> dict[Key, int]:
        return pixel_counts(self._bands.trainer, sites, context)

    def review(self, sites: SiteLayer, context: RunContext) -> Review:
        trained = self.exact.trained_on(sites, context)
        if self._reviewed is None or self._reviewed[0] is not trained:
            found = review(self.exact.trainer, sites, trained.training, trained.warnings, context)
            self._reviewed = trained, found
        return self._reviewed[1]

    def suggest(self, sites: SiteLayer, context: RunContext) -> tuple[int, int] | None:
        """The row and column to draw at next; never the same place twice."""
        trained = self.exact.trained_on(sites, context)
        if self._candidates is None:
            patches, recipe = self.exact.trainer.patches, self.exact.pipeline.recipe
            self._candidates = Candidates.spread_over(self._crop, patches, recipe, context)
        candidates, classifier = self._candidates, trained.model.classifier
        if classifier is None:
            return None
        samples = trained.training.samples
        best = best_candidate(
            candidates, classifier.predictor, classifier.fills, samples, self._offered
        )
        if best is None:
            return None
        context.check()
        self._offered.append(best)
        return int(candidates.rows[best]), int(candidates.columns[best])
