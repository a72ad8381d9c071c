"""From sites and objects to samples, a model, and its accuracy on objects that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..assessment.estimate import AccuracyEstimate
from ..assessment.reference import compare_with_reference
from ..context import RunContext
from ..errors import comma_list
from ..features.builder import RecipeBuilder
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset
from ..learning.decision import NODATA
from ..learning.estimator import Fit
from ..legend import Legend
from ..model.aggregation import Aggregation
from ..model.domain import fit_applicability
from ..model.domain_check import fit_domain
from ..model.model import Classifier, Fallback, Model, filled, without_features
from ..samples.labels import Labels, read_labels
from ..samples.pixels import ON_NODATA, Exclusions, LabelledPixels
from ..samples.rasterise import rasterise
from ..samples.sites import SiteLayer
from ..samples.strata import weighted_by_strata
from ..training.partial_layers import complete_samples
from ..training.trainer import median_or_zero, remaining_classes
from ..training.validation import cross_validated
from .labelling import first_of_each, link_sites, overlaps, sum_by
from .object_features import ObjectMethod, measure
from .prediction import classify_objects, extra_features, lacking_layers, predict

# A class with more objects than the first is subsampled. Fewer than the second get a warning.
_MAX_PER_CLASS, _FEW_OBJECTS = 5000, 10


class TrainingObjects(NamedTuple):
    """The features of the `samples` may have NaN. `pixels` counts each one's valid pixels."""

    samples: Dataset
    legend: Legend
    shapes: list[bytes]
    pixels: np.ndarray


class ObjectTrainer:
    """Trains and tests one method on the objects of one image."""

    def __init__(
        self, method: ObjectMethod, builder: RecipeBuilder, objects: Sequence[bytes], seed: int
    ) -> None:
        self._measuring, self._learner = method.design(builder)
        self._aggregation = cast(Aggregation, self._measuring.aggregation)
        self._reader, self._grid = builder.reader, builder.scene.grid
        self._objects, self._seed = objects, seed

    def collect(
        self, layer: SiteLayer, labels: Labels, gps_error: float, context: RunContext
    ) -> TrainingObjects:
        """One sample for each object that most of its sites agree on."""
        left_out, part = Exclusions(layer, labels, context), context.part(0, 0.5)
        links = link_sites(self._objects, layer, labels, self._grid, left_out, part, gps_error)
        classes = labels.indices[links.site]
        votes = sum_by(links.shape * len(labels.legend) + classes, links.overlap)
        agreed = votes > sum_by(links.shape, links.overlap) / 2
        left_out.keep_only(links.site[agreed], "in an object that has sites of another class too")
        kept = np.flatnonzero(agreed & first_of_each(links.shape, -links.overlap * agreed))
        counts = np.bincount(classes[kept])
        weights = np.maximum(counts / _MAX_PER_CLASS, 1)[classes[kept]]
        drawn = np.random.default_rng(self._seed).random(kept.size) * weights < 1
        kept, weights = kept[drawn], weights[drawn]

        shapes = [links.shapes[number] for number in links.shape[kept]]
        parts = [
            measured[:3]
            for measured in measure(self._measuring, self._reader, shapes, context.part(0.5, 1))
        ]
        values, pixels, centres = map(np.hstack, zip(*parts or [(np.zeros(0),) * 3]))
        valid = pixels > 0
        with_data = ~np.isin(links.shape, links.shape[kept[~valid]])
        left_out.keep_only(links.site[with_data], ON_NODATA)
        kept = kept[valid]
        present, target = np.unique(classes[kept], return_inverse=True)
        legend = remaining_classes(labels.legend, present, left_out, context, "object")
        self._learner, legend = self._learner.for_legend(legend, context)
        samples = Dataset(
            values.compress(valid, axis=1),
            target,
            links.group[kept],
            weights[valid],
            links.site[kept],
            centres[:, valid],
            self._aggregation.names,
            legend.names,
        )
        shapes = [shapes[index] for index in np.flatnonzero(valid)]
        return TrainingObjects(samples, legend, shapes, pixels[valid])

    def fit(
        self, training: TrainingObjects, context: RunContext, explain: bool = False
    ) -> tuple[Model, Fit]:
        """The model, with all that it needs for another image."""
        samples, recipe = training.samples, self._measuring.recipe
        classifier, fit = self._fit(samples, training.legend, True, context, explain)
        textures = {name for step in recipe.steps if step.margin for name in step.names}
        fields = self._aggregation.fields
        means = [f.name for f in fields if f.statistic == "mean" and f.bands[0] not in textures]
        is_band = np.isin(samples.feature_names, means)
        area = fit_applicability(samples.features, samples.target, samples.groups, is_band)
        domain = fit_domain(recipe, self._reader.scene, context, area)
        aggregation = replace(self._aggregation, polygon_pixels=float(np.median(training.pixels)))
        facts = {name.replace("Pixels", "Objects"): text for name, text in fit.facts.items()}
        fit = replace(fit, facts=facts, out_of_bag_error=None)
        return Model(recipe, classifier, aggregation, domain=domain), fit

    def cross_validate(
        self, training: TrainingObjects, context: RunContext
    ) -> AccuracyEstimate | None:
        samples, folds = training.samples, CrossValidator.of(training.samples, self._seed)
        _warn_of_small_classes(samples, folds, context)
        classes, splits = np.full(len(samples), NODATA), folds.split()
        for index, (rest, held) in enumerate(splits):
            part = context.part(index / len(splits), (index + 1) / len(splits))
            values = samples.features.compress(held, axis=1)
            lacks_a_layer = any(
                lacks.any() for lacks in lacking_layers(self._measuring, values).values()
            )
            classifier = self._fit(samples.where(rest), training.legend, lacks_a_layer, part)[0]
            classes[held] = predict(replace(self._measuring, estimator=classifier), values).classes
        return cross_validated(samples, folds, classes)

    def validate(
        self, model: Model, training: TrainingObjects, layer: SiteLayer, context: RunContext
    ) -> AccuracyEstimate | None:
        """The accuracy on the objects under these sites. None if all of them were trained on."""
        labels, quiet = read_labels(layer, context), context.part(0, 0)
        left_out = Exclusions(layer, labels, context)
        links = link_sites(self._objects, layer, labels, self._grid, left_out, quiet)
        classes, kept = labels.indices[links.site], np.ones(links.site.size, bool)
        mapped = classify_objects(model, self._reader, links.shapes, context).classes[links.shape]
        left_out.keep_only(links.site[mapped != NODATA], ON_NODATA)
        # A random sample estimates the accuracy of the whole map, which includes the training objects.
        if kept.size and all(site.stratum is None for site in layer.sites):
            trained = rasterise(training.shapes, self._grid, quiet).runs
            (shape, _, shared), sizes, _ = overlaps(links.shapes, trained, self._grid, quiet)
            kept = (np.bincount(shape, shared, sizes.size) <= sizes / 2)[links.shape]
            if not kept.any():
                context.warn(
                    f"All objects under '{layer.name}' were also trained on, so they cannot test "
                    "the model. The accuracy is cross-validated instead."
                )
                return None
            left_out.keep_only(links.site[kept], "in an object that was trained on")
            kept &= first_of_each(links.shape * len(labels.legend) + classes, -links.overlap)
        shape, site = links.shape[kept], links.site[kept]
        # An object counts once, wherever it lies and whatever its size.
        tested = LabelledPixels(
            shape, shape, classes[kept], site, links.group[kept], np.ones(site.size)
        )
        tested = weighted_by_strata(tested, layer, labels, context)
        legend = cast(Classifier, model.estimator).legend
        # Sites that share an object were merged above, and are not to be logged as left out.
        silent = Exclusions(layer, labels, RunContext())
        return compare_with_reference(legend, mapped[kept], tested, labels, silent, context)[0]

    def _fit(
        self,
        samples: Dataset,
        legend: Legend,
        with_fallback: bool,
        context: RunContext,
        explain: bool = False,
    ) -> tuple[Classifier, Fit]:
        """The fallback is for the objects that an extra layer does not cover."""
        model, names = self._measuring, samples.feature_names
        fills = np.array([*map(median_or_zero, samples.features)], np.float32)
        missing, ignored = lacking_layers(model, samples.features), extra_features(model)
        samples = replace(samples, features=filled(samples.features, fills))
        by_band = replace(samples, feature_names=[field.bands[0] for field in model.polygon_fields])
        complete = replace(complete_samples(by_band, missing, model.recipe), feature_names=names)
        fit = self._learner.fit(complete, self._seed, context.part(0, 0.6), explain)
        fallbacks = []
        if ignored and with_fallback:
            rest = replace(samples, features=without_features(samples.features, ignored, fills))
            predictor = self._learner.fit(rest, self._seed, context.part(0.6, 1)).predictor
            fallbacks.append(Fallback(tuple(missing), tuple(ignored), predictor))
        legend = replace(legend, rejects=fit.predictor.rejects)
        return Classifier(fit.predictor, fills, (), legend, tuple(fallbacks)), fit


def _warn_of_small_classes(samples: Dataset, folds: CrossValidator, context: RunContext) -> None:
    names, counts = samples.class_names, samples.class_counts
    if few := [f"{name} ({count})" for name, count in zip(names, counts) if count < _FEW_OBJECTS]:
        context.warn(
            f"These classes have few training objects: {comma_list(few, 30)}. {_FEW_OBJECTS} or "
            "more are advised."
        )
    if single := [name for name, count in zip(names, counts) if count == 1]:
        context.warn(
            f"A class with one object cannot be cross-validated: {comma_list(single, 30)}."
        )
    if together := [names[index] for index in folds.single_group_classes if counts[index] > 1]:
        context.warn(
            f"These classes lie in one place only: {comma_list(together, 30)}. Each was tested on "
            "other objects of that place, so its accuracy is too high. Add sites far apart."
        )
