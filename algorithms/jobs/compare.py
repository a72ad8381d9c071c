"""Compares feature sets, window sizes and classifiers on the same samples and folds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from .. import limits
from ..assessment.comparison import Combination, Comparison
from ..context import RunContext
from ..errors import CanopyError, counted
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learning.cross_validation import CrossValidator
from ..learning.estimator import Estimator
from ..options import DEFAULT_METHOD, choose
from ..raster import runner
from ..raster.scene import Scene
from ..registry import FEATURES
from ..reports.comparison import comparison_report
from ..reports.html import save_page
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..staging import staged
from ..training.pipelines import Automatic, Pipeline
from ..training.trainer import Trainer, TrainingSet
from ..training.validation import cross_validated, warn_of_small_classes


@dataclass(frozen=True)
class ComparisonPlan:
    """A feature set is families joined by '+'. Each of `features.windows` is tried on its own.

    `random_proportion` adds a random pixel split that trains on that proportion of the pixels.
    `max_per_site` caps the pixels that the folds train on from one site; all are tested.
    `with_default` adds the method of 'Classify image', which chooses its own features.
    """

    feature_sets: Sequence[str]
    learners: Mapping[str, Estimator]
    features: FeatureChoice = field(default_factory=FeatureChoice)
    random_proportion: float | None = None
    max_per_site: int | None = None
    with_default: bool = False


class _Inputs(NamedTuple):
    title: str
    window: int | None
    choice: FeatureChoice


def compare(
    scene: Scene,
    layer: SiteLayer,
    plan: ComparisonPlan,
    report: str | None = None,
    seed: int = 0,
    context: RunContext | None = None,
    settings: dict[str, str] | None = None,
) -> Comparison:
    """Cross-validate every combination in `plan`, and write the report if a path is given."""
    context, inputs = context or RunContext(), _inputs(plan)
    count = len(inputs) * len(plan.learners) + plan.with_default
    limits.require_range("The number of combinations", count, 1, limits.COMPARED)
    if plan.random_proportion is not None and not 0 < plan.random_proportion < 1:
        raise CanopyError(
            f"The proportion is {plan.random_proportion:g}; give a fraction, such as 0.7."
        )
    with staged([report], [*scene.files, *layer.files]) as (page,):
        labels = read_labels(layer, context)
        builder = RecipeBuilder(scene, context)
        wanted = [each.choice.build(builder) for each in inputs]
        # One table holds every feature once, and each trial takes the columns that it needs.
        names = list(dict.fromkeys(name for feature_set in wanted for name in feature_set))
        trainer = Trainer(Pipeline.of(builder, names, Estimator()), builder.reader, seed)
        training = trainer.collect(layer, labels, context.part(0.02, 0.15), complete_only=True)
        folds = CrossValidator.of(training.samples, trainer.seed)
        del trainer
        warn_of_small_classes(training.samples, folds, context)
        context.info(f"Testing {counted(count, 'combination')} on held-out sites.")
        columns = [[names.index(name) for name in feature_set] for feature_set in wanted]
        trials = _trials(training, folds, inputs, columns, plan, seed, context.part(0.15, 1))
        if plan.with_default:
            trials += _default_method(scene, training, folds, plan, seed, context.part(1, 1))
        result = Comparison(scene.image.name, training.legend, trials)
        best = result.ranked[0]
        context.info(
            f"The best is {best.classifier} on {best.inputs}. {best.estimate.confusion.summary()}"
        )
        if page:
            save_page(comparison_report(result, context.warnings, settings or {}), page)
        context.check()
    return result


def _inputs(plan: ComparisonPlan) -> list[_Inputs]:
    """A set with no window in it is tried once."""
    inputs = {}
    for text in plan.feature_sets:
        typed = {choose(part.strip(), FEATURES, "Feature sets") for part in text.split("+")}
        families = [family for family in FEATURES if family in typed]
        windows: Sequence[int | None] = (
            plan.features.windows if any(FEATURES[name].takes("windows") for name in typed) else ()
        )
        for window in windows or [None]:
            choice = replace(plan.features, families=families, windows=(window,) if window else ())
            inputs[tuple(families), window] = _Inputs(" + ".join(families), window, choice)
    return list(inputs.values())


def _trials(
    training: TrainingSet,
    folds: CrossValidator,
    inputs: Sequence[_Inputs],
    columns: Sequence[Sequence[int]],
    plan: ComparisonPlan,
    seed: int,
    context: RunContext,
) -> list[Combination]:
    samples = training.samples
    tests = [test for _, test in folds.split()]
    if not tests:
        raise CanopyError("Every class has a single pixel, so nothing can be held out. Draw more.")
    if plan.random_proportion:
        tests.append(_random_pixels(samples.target, plan.random_proportion, seed))

    def predict(task: tuple[Sequence[int], Estimator, np.ndarray]) -> np.ndarray:
        indices, classifier, tested = task
        rows = samples.with_features(indices)
        trained = rows.where(~tested)
        if plan.max_per_site and not (plan.random_proportion and tested is tests[-1]):
            trained = trained.thinned(len(trained), plan.max_per_site)
        predictor = classifier.fit(trained, seed, context.part(0, 0)).predictor
        return predictor.predict(np.ascontiguousarray(rows.features[:, tested]))

    results = runner.run(predict, list(product(columns, plan.learners.values(), tests)), context)
    trials = []
    for (each, indices), classifier in product(zip(inputs, columns), plan.learners):
        mapped, inflated = np.zeros(len(samples), np.int64), math.nan
        for tested in tests[: len(folds.numbers)]:
            mapped[tested] = next(results)
        if plan.random_proportion:
            correct = next(results) == samples.target[tests[-1]]
            inflated = float(np.average(correct, weights=samples.weights[tests[-1]]))
        if estimate := cross_validated(training.samples, folds, mapped):
            trials.append(
                Combination(each.title, each.window, classifier, len(indices), estimate, inflated)
            )
    next(results, None)  # lets the runner finish
    return trials


def _default_method(
    scene: Scene,
    compared: TrainingSet,
    folds: CrossValidator,
    plan: ComparisonPlan,
    seed: int,
    context: RunContext,
) -> list[Combination]:
    """The default method on the same pixels and folds, with its smoothing."""
    builder = RecipeBuilder(scene, context)
    trainer = Trainer(Automatic(bands=plan.features.bands).pipeline(builder), builder.reader, seed)
    count = len(trainer.pipeline.features)
    features = trainer.features_at(compared.positions, context)[:count]
    training = trainer.training_set(
        replace(compared.samples, features=features), compared.legend, {}
    )
    mapped = trainer.held_out_classes(training, folds, context)
    accuracy = cross_validated(compared.samples, folds, mapped)
    return (
        [Combination("its own features", None, DEFAULT_METHOD, count, accuracy)] if accuracy else []
    )


def _random_pixels(classes: np.ndarray, proportion: float, seed: int) -> np.ndarray:
    """The pixels to test: all of each class but `proportion` of it."""
    random, tested = np.random.default_rng(seed), np.ones(classes.size, bool)
    for index in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == index))
        tested[members[: max(min(round(proportion * members.size), members.size - 1), 1)]] = False
    return tested
