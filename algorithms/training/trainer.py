"""From sites to samples, a model, and its accuracy on sites that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Callable

import numpy as np

from ..assessment.reference import drop_nodata
from ..context import RunContext, current_context
from ..errors import CanopyError
from ..features.reader import FeatureReader
from ..features.window_sums import window_sums
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset
from ..learning.decision import NODATA
from ..learning.estimator import Fit
from ..legend import Legend
from ..model.domain import fit_applicability
from ..model.domain_check import fit_domain
from ..model.model import Classifier, Fallback, Model, filled, missing_layers, without_features
from ..raster.sampling import sample_pixels
from ..raster.scene import IMAGE
from ..raster.window import Window
from ..samples.extra_pixels import random_pixels, with_neighbours
from ..samples.labels import Labels
from ..samples.patches import Patch, PatchReader
from ..samples.pixels import Exclusions, labelled_pixels
from ..samples.region import Crop
from ..samples.sites import SiteLayer
from .partial_layers import common_gaps, complete_samples, optional_layers
from .pipelines import Pipeline

# A class with more pixels than this is subsampled evenly.
TRAINING_PIXELS = 20_000

Predict = Callable[[Model, np.ndarray, Window, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class TrainingSet:
    """`missing` says, for each layer other than the image, which samples have no value in it."""

    samples: Dataset
    legend: Legend
    fills: np.ndarray
    missing: dict[str, np.ndarray]

    @property
    def positions(self) -> np.ndarray:
        return np.asarray(self.samples.positions)

    def where(self, chosen: np.ndarray) -> TrainingSet:
        missing = {layer: lacks[chosen] for layer, lacks in self.missing.items()}
        return replace(self, samples=self.samples.where(chosen), missing=missing)


class Trainer:
    """Trains and tests one pipeline on one image."""

    def __init__(self, pipeline: Pipeline, reader: FeatureReader, seed: int = 0) -> None:
        self.pipeline, self.seed = pipeline, seed
        self.scene, self.grid = reader.scene, reader.scene.grid
        self.patches = PatchReader(reader, pipeline.recipe.outputs)
        self._image_bands = [band.name for band in pipeline.recipe.inputs if band.layer == IMAGE]

    def collect(
        self, layer: SiteLayer, labels: Labels, context: RunContext, complete_only: bool = False
    ) -> TrainingSet:
        """The samples under the sites. Classes with no pixel left drop out of the legend.

        With `complete_only`, a pixel needs a value in every layer, and not only in the image.
        """
        left_out = Exclusions(layer, labels, context)
        count = len(self.pipeline.features)
        limit = min(TRAINING_PIXELS, max(50_000_000 // (count * len(labels.legend)), 500))
        pixels = labelled_pixels(layer, labels, self.grid, limit, left_out, context.part(0, 0.1))
        pixels = with_neighbours(pixels, layer, self.pipeline.point_radius, self.grid.window)
        recipe = self.pipeline.recipe
        values = self.features_at(pixels.positions, context.part(0.1, 1))
        missing = missing_layers(recipe, values)
        optional = () if complete_only else optional_layers(recipe, self.pipeline.features)
        valid = ~np.any(
            [lacks for layer, lacks in missing.items() if layer not in optional], axis=0
        )
        missing = {layer: missing[layer][valid] for layer in optional}
        pixels = drop_nodata(pixels, valid, left_out)
        values = values[:count].compress(valid, axis=1)
        present, classes = np.unique(pixels.classes, return_inverse=True)
        legend = remaining_classes(labels.legend, present, left_out, context)
        estimator, legend = self.pipeline.learner.for_legend(legend, context)
        self.pipeline = replace(self.pipeline, learner=estimator)
        samples = Dataset(
            values, classes, pixels.groups, pixels.weights, pixels.sites, pixels.positions
        )
        return self.training_set(samples, legend, missing)

    @cached_property
    def unlabelled(self) -> tuple[np.ndarray, np.ndarray]:
        """The positions of random pixels of the image, and the recipe's outputs there."""
        context = current_context().part(0, 0)
        positions = self.random_positions(4000, 48, context)
        return positions, self.features_at(positions, context)

    def random_positions(
        self, count: int, cells: int, context: RunContext, avoided: Crop | None = None
    ) -> np.ndarray:
        """The rows and columns of about `count` random valid pixels, from at most `cells` cells."""
        # Pixels that another layer lacks are mapped too, such as the sea beside an elevation model.
        bands = self._image_bands or [band.name for band in self.pipeline.recipe.inputs]
        return random_pixels(self.scene, bands, count, cells, self.seed, context, avoided)

    def features_at(self, positions: np.ndarray, context: RunContext) -> np.ndarray:
        """The recipe's outputs (outputs, pixels) at these rows and columns."""
        return values_at(self.patches, len(self.pipeline.recipe.outputs), positions, context)

    def training_set(
        self, samples: Dataset, legend: Legend, missing: dict[str, np.ndarray]
    ) -> TrainingSet:
        """Names the samples' features and classes, and fills in their missing values."""
        fills = np.array([median_or_zero(feature) for feature in samples.features], np.float32)
        if self.pipeline.learner.accepts_nan:
            fills[:] = np.nan
        samples = replace(
            samples,
            features=filled(samples.features, fills),
            feature_names=self.pipeline.features,
            class_names=legend.names,
            band_names=self._image_bands,
        )
        if self.pipeline.learner.needs_unlabelled:
            samples = replace(samples, unlabelled=filled(self.unlabelled[1][: fills.size], fills))
        return TrainingSet(samples, legend, fills, missing)

    def fit(
        self, training: TrainingSet, context: RunContext, explain: bool = False
    ) -> tuple[Model, Fit]:
        """The model, with fallbacks for the layers that some pixels of the image lack."""
        lacking = [(), *self._lacking_layers(training, context)]
        return self._fit(training, lacking, context, explain)

    def with_domain(self, model: Model, training: TrainingSet, context: RunContext) -> Model:
        """The model, with what it needs to recognise an unlike image."""
        samples, inputs = training.samples, [band.name for band in model.recipe.inputs]
        is_band = np.isin(samples.feature_names, inputs)
        area = fit_applicability(samples.features, samples.target, samples.groups, is_band)
        # The sites may hold land covers that are too rare for the image's sample.
        few = np.asarray(samples.thinned(max(1000 // len(training.legend), 10)).positions)
        at_sites = self.features_at(few, context)[[*map(model.recipe.outputs.index, inputs)]]
        return replace(model, domain=fit_domain(model.recipe, self.scene, context, area, at_sites))

    def _lacking_layers(self, training: TrainingSet, context: RunContext) -> list[tuple[str, ...]]:
        if not training.missing:
            return []
        recipe = self.pipeline.recipe
        names = [band.name for band in recipe.inputs]
        in_image = np.isnan(sample_pixels(self.scene, names, self.grid.window, context))
        missing = {
            layer: np.append(at_samples, in_image[recipe.input_rows[layer]].any(axis=0))
            for layer, at_samples in training.missing.items()
        }
        return [*dict.fromkeys([*common_gaps(missing), tuple(missing)])]

    def _fit(
        self,
        training: TrainingSet,
        lacking: Sequence[tuple[str, ...]],
        context: RunContext,
        explain: bool = False,
    ) -> tuple[Model, Fit]:
        """Fits one predictor for each set of `lacking` layers, of which the first is empty."""
        pipeline, fits, fallbacks = self.pipeline, [], []
        for number, layers in enumerate(lacking):
            ignored = pipeline.recipe.features_from(layers, pipeline.features)
            needed = {name: lacks for name, lacks in training.missing.items() if name not in layers}
            samples = complete_samples(training.samples, needed, pipeline.recipe)
            samples = replace(
                samples, features=without_features(samples.features, ignored, training.fills)
            )
            part = context.part(number / len(lacking), (number + 1) / len(lacking))
            fits.append(pipeline.learner.fit(samples, self.seed, part, explain and not layers))
            fallbacks.append(Fallback(layers, tuple(ignored), fits[-1].predictor))
        legend = replace(training.legend, rejects=any(fit.predictor.rejects for fit in fits))
        classifier = Classifier(
            fits[0].predictor,
            training.fills,
            (*pipeline.after, *fits[0].after),
            legend,
            tuple(fallbacks[1:]),
            fits[0].cell_size,
            pipeline.threshold,
        )
        return Model(pipeline.recipe, classifier), fits[0]

    def held_out_classes(
        self, training: TrainingSet, folds: CrossValidator, context: RunContext
    ) -> np.ndarray:
        """Each sample's class according to a model that was trained without its fold."""
        models = self._fold_models(training, folds, context)
        return self.classes_at(training.positions, models, folds.fold, context.part(0.8, 1))

    def held_out_scores(
        self, training: TrainingSet, folds: CrossValidator, context: RunContext
    ) -> np.ndarray:
        """Like `held_out_classes`, but the last class's score, or NaN."""
        models, part = self._fold_models(training, folds, context), context.part(0.8, 1)
        return self._mapped_at(training.positions, models, folds.fold, _last_score, np.nan, part)

    def _fold_models(
        self, training: TrainingSet, folds: CrossValidator, context: RunContext
    ) -> dict[int, Model]:
        models, numbers = {}, folds.numbers
        for index, (number, masks) in enumerate(zip(numbers, folds.split())):
            rest, held = map(training.where, masks)
            lacking = self._lacking_layers(training, context) if common_gaps(held.missing) else []
            part = context.part(0.8 * index / len(numbers), 0.8 * (index + 1) / len(numbers))
            models[number] = self._fit(rest, [(), *lacking], part)[0]
        return models

    def classes_at(
        self,
        positions: np.ndarray,
        models: dict[int, Model],
        chosen: np.ndarray,
        context: RunContext,
    ) -> np.ndarray:
        """What the map of `models[chosen[i]]` shows at pixel i, smoothing included."""
        return self._mapped_at(positions, models, chosen, Model.predict, NODATA, context)

    def scores_at(self, positions: np.ndarray, model: Model, context: RunContext) -> np.ndarray:
        """The last class's score in the map of `model`, or NaN."""
        return self._mapped_at(
            positions, {0: model}, positions[0] * 0, _last_score, np.nan, context
        )

    def _mapped_at(
        self,
        positions: np.ndarray,
        models: dict[int, Model],
        chosen: np.ndarray,
        predict: Predict,
        nodata: float,
        context: RunContext,
    ) -> np.ndarray:
        def in_patch(patch: Patch) -> np.ndarray:
            found = np.full(patch.members.size, nodata)
            for number in models.keys() & set(chosen[patch.members].tolist()):
                of_model = chosen[patch.members] == number
                found[of_model] = _mapped_in(patch, of_model, models[number], predict)
            return found

        mapped = np.full(chosen.size, nodata)
        margin = max((model.margin for model in models.values()), default=0)
        for members, found in self.patches.visit(positions, margin, in_patch, context):
            mapped[members] = found
        return mapped


def _last_score(model: Model, block: np.ndarray, window: Window, wanted: np.ndarray) -> np.ndarray:
    return model.predict_with_scores(block, window, wanted).scores[-1]


def values_at(
    patches: PatchReader, bands: int, positions: np.ndarray, context: RunContext
) -> np.ndarray:
    """The values (bands, pixels) at these rows and columns."""

    def pick(patch: Patch) -> np.ndarray:
        return patch.block[:, patch.rows, patch.columns]

    values = np.empty((bands, positions.shape[1]), np.float32)
    for members, picked in patches.visit(positions, 0, pick, context):
        values[:, members] = picked
    return values


def _mapped_in(patch: Patch, chosen: np.ndarray, model: Model, predict: Predict) -> np.ndarray:
    """Predicts only the pixels within the model's margin of the chosen ones."""
    rows, columns, margin = patch.rows[chosen], patch.columns[chosen], model.margin
    top, left, bottom, right = Window.around(rows, columns)
    block = patch.block[:, top - margin : bottom + margin, left - margin : right + margin]
    marks = np.zeros([side + 2 * margin for side in block.shape[1:]], np.float32)
    marks[rows - top + 2 * margin, columns - left + 2 * margin] = 1
    wanted = (window_sums(marks, 2 * margin + 1, margin) if margin else marks) > 0
    window = Window(top, left, bottom, right).shifted(patch.window.top, patch.window.left)
    return predict(model, block, window, wanted)[rows - top, columns - left]


def remaining_classes(
    legend: Legend,
    present: Sequence[int] | np.ndarray,
    left_out: Exclusions,
    context: RunContext,
    unit: str = "pixel",
) -> Legend:
    """The classes that are `present`. The others are named, with the reason why they were lost."""
    lost = [
        f"Class '{name}' has no {unit} left: {left_out.cause(index)}."
        for index, name in enumerate(legend.names)
        if index not in present
    ]
    if len(present) < 2:
        only = f"only '{legend.names[present[0]]}'" if len(present) else "none"
        need = f"At least two classes are needed on the image, and there is {only}."
        raise CanopyError(" ".join([need, *lost[:12]]))
    for message in lost:
        context.warn(f"{message} It is not in the map.")
    return Legend(tuple(legend.classes[index] for index in present))


def median_or_zero(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else 0.0
