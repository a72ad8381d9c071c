"""Feature sets × window sizes × learners, on the same samples and folds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from .. import limits
from ..assessment.comparison import Comparison, Trial
from ..errors import CanopyError, counted
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..learners.learner import Learner
from ..options import FEATURES, choose
from ..progress import Progress
from ..raster import runner
from ..raster.scene import Scene
from ..reports.comparison import comparison_report
from ..reports.html import save_page
from ..samples.folds import Folds
from ..samples.labels import read_labels
from ..samples.sites import SiteLayer
from ..staging import staged
from .methods import Design
from .training import Trainer, TrainingSet, cross_validated, warn_of_thin_classes

_WINDOWED = {"window statistics", "GLCM", "fractal"}


@dataclass(frozen=True)
class Plan:
    """A feature set is families joined by '+'. Each of `features.windows` is tried on its own.

    `random_share` adds a random pixel split that trains on that share of the pixels.
    `per_site` caps the pixels that the folds train on from one site; all are tested.
    """

    feature_sets: Sequence[str]
    learners: Mapping[str, Learner]
    features: FeatureChoice = field(default_factory=FeatureChoice)
    random_share: float | None = None
    per_site: int | None = None


class _Inputs(NamedTuple):
    title: str
    window: int | None
    choice: FeatureChoice


def compare(
    scene: Scene,
    layer: SiteLayer,
    plan: Plan,
    report: str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    settings: dict[str, str] | None = None,
) -> Comparison:
    progress, inputs = progress or Progress(), _inputs(plan)
    count = len(inputs) * len(plan.learners)
    limits.require_range("The number of combinations", count, 1, limits.COMPARED)
    if plan.random_share is not None and not 0 < plan.random_share < 1:
        raise CanopyError(f"The share is {plan.random_share:g}; give a fraction, such as 0.7.")
    with staged([report], [*scene.files, *layer.files]) as (page,):
        labels = read_labels(layer, progress)
        builder = RecipeBuilder(scene, progress)
        wanted = [each.choice.build(builder) for each in inputs]
        # One table holds every feature once, and each trial takes its own columns.
        names = list(dict.fromkeys(name for own in wanted for name in own))
        trainer = Trainer(Design.of(builder, names, Learner()), builder.reader, seed)
        training = trainer.collect(layer, labels, progress.part(0.02, 0.15), complete_only=True)
        folds = trainer.folds(training)
        del trainer
        warn_of_thin_classes(training.samples, folds, progress)
        progress.info(f"Testing {counted(count, 'combination')} on held-out sites.")
        columns = [[names.index(name) for name in own] for own in wanted]
        trials = _trials(training, folds, inputs, columns, plan, seed, progress.part(0.15, 1))
        found = Comparison(scene.image.name, training.legend, trials)
        best = found.ranked[0]
        progress.info(
            f"The best is {best.learner} on {best.inputs}. {best.estimate.confusion.summary()}"
        )
        if page:
            save_page(comparison_report(found, progress.warnings, settings or {}), page)
        progress.check()
    return found


def _inputs(plan: Plan) -> list[_Inputs]:
    """A set with no window in it is tried once."""
    found = {}
    for text in plan.feature_sets:
        typed = {choose(part.strip(), FEATURES, "Feature sets") for part in text.split("+")}
        families = [family for family in FEATURES if family in typed]
        windows: Sequence[int | None] = plan.features.windows if typed & _WINDOWED else ()
        for window in windows or [None]:
            choice = replace(plan.features, families=families, windows=(window,) if window else ())
            found[tuple(families), window] = _Inputs(" + ".join(families), window, choice)
    return list(found.values())


def _trials(
    training: TrainingSet,
    folds: Folds,
    inputs: Sequence[_Inputs],
    columns: Sequence[Sequence[int]],
    plan: Plan,
    seed: int,
    progress: Progress,
) -> list[Trial]:
    samples = training.samples
    tests = [folds.fold == number for number in folds.numbers]
    if not tests:
        raise CanopyError("Every class has a single pixel, so nothing can be held out. Draw more.")
    if plan.random_share:
        tests.append(_random_pixels(samples.classes, plan.random_share, seed))

    def predict(task: tuple[Sequence[int], Learner, np.ndarray]) -> np.ndarray:
        own, learner, tested = task
        rows = samples.with_features(own)
        trained = rows.where(~tested)
        if plan.per_site and not (plan.random_share and tested is tests[-1]):
            trained = trained.thinned(len(trained), plan.per_site)
        predictor = learner.fit(trained, seed, progress.part(0, 0)).predictor
        return predictor.best(np.ascontiguousarray(rows.values[:, tested]))

    results = runner.run(predict, list(product(columns, plan.learners.values(), tests)), progress)
    trials = []
    for (each, own), learner in product(zip(inputs, columns), plan.learners):
        mapped, inflated = np.zeros(len(samples), np.int64), math.nan
        for tested in tests[: len(folds.numbers)]:
            mapped[tested] = next(results)
        if plan.random_share:
            right = next(results) == samples.classes[tests[-1]]
            inflated = float(np.average(right, weights=samples.pixels.weights[tests[-1]]))
        if estimate := cross_validated(training, folds, mapped):
            trials.append(Trial(each.title, each.window, learner, len(own), estimate, inflated))
    next(results, None)  # lets the runner finish
    return trials


def _random_pixels(classes: np.ndarray, share: float, seed: int) -> np.ndarray:
    """The pixels to test: all of each class but `share` of it."""
    random, tested = np.random.default_rng(seed), np.ones(classes.size, bool)
    for index in np.unique(classes):
        members = random.permutation(np.flatnonzero(classes == index))
        tested[members[: max(min(round(share * members.size), members.size - 1), 1)]] = False
    return tested
