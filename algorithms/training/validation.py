"""A classifier's accuracy on sites that it was not trained on."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from ..assessment.estimate import AccuracyEstimate, estimate
from ..assessment.precision_recall import PrecisionRecall
from ..assessment.reference import REFERENCE_PIXELS, compare_with_reference
from ..context import RunContext
from ..errors import counted
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import FEW_PIXELS, FEW_SITES, Dataset
from ..learning.estimator import Fit
from ..model.model import Classifier, Model
from ..raster.grid import Grid
from ..samples.labels import Labels, read_labels
from ..samples.pixels import Exclusions, LabelledPixels, labelled_pixels
from ..samples.rasterise import rasterise
from ..samples.sites import SiteLayer
from ..samples.strata import weighted_by_strata
from .trainer import Trainer


def cross_validated(
    samples: Dataset, folds: CrossValidator, mapped: np.ndarray
) -> AccuracyEstimate | None:
    """The accuracy of the held-out classes `mapped`. None if every class has a single pixel."""
    if not folds.tested.any():
        return None
    tested = folds.tested & (samples.weights > 0)
    test = samples.where(tested)
    held_out = folds.groups[tested], folds.fold[tested], folds.single_group_classes
    return estimate(test.class_names, mapped[tested], test.target, test.weights, *held_out)


class ValidationSet(NamedTuple):
    pixels: LabelledPixels
    labels: Labels
    left_out: Exclusions


def validation_set(
    layer: SiteLayer, trained_on: SiteLayer, grid: Grid, context: RunContext
) -> ValidationSet | None:
    """The pixels of a validation layer. None if they all lie in the training sites."""
    labels, part = read_labels(layer, context), context.part(0, 0)
    left_out = Exclusions(layer, labels, context)
    pixels = labelled_pixels(
        layer, labels, grid, REFERENCE_PIXELS, left_out, part, every_point=True
    )
    # A random sample estimates the accuracy of the whole map, which includes the training sites.
    if len(pixels) and all(site.stratum is None for site in layer.sites):
        runs = rasterise([site.wkb for site in trained_on.sites], grid, part).runs
        trained = runs.contain(pixels.rows * grid.width + pixels.columns)
        if trained.all():
            context.warn(
                f"All pixels of '{layer.name}' were also trained on, so they cannot test the model. "
                "The accuracy is cross-validated instead."
            )
            return None
        left_out.pixels(pixels.weights[trained].sum(), "that were also trained on")
        left_out.keep_only(pixels.sites[~trained], "inside the training sites")
        pixels = pixels.where(~trained)
    return ValidationSet(weighted_by_strata(pixels, layer, labels, context), labels, left_out)


def validated(
    trainer: Trainer, model: Model, held: ValidationSet, context: RunContext
) -> AccuracyEstimate:
    mapped = trainer.classes_at(held.pixels.positions, {0: model}, held.pixels.sites * 0, context)
    legend = cast(Classifier, model.estimator).legend
    return compare_with_reference(legend, mapped, *held, context)[0]


def with_accuracy(
    model: Model,
    on_layer: AccuracyEstimate | None,
    crossed: AccuracyEstimate | None,
    context: RunContext,
) -> Model:
    """Log the accuracy on the validation layer, or else the cross-validated one, and record it."""
    accuracy = on_layer or crossed
    if not accuracy:
        return model
    confusion, (low, high) = accuracy.confusion, accuracy.interval
    if missed := confusion.missed_classes_warning():
        context.warn(missed)
    context.info(
        f"{confusion.figures()} The 95 % interval of the overall accuracy is "
        f"{low:.1%} to {high:.1%}, {'on the validation layer' if on_layer else 'cross-validated'}."
    )
    scores = {
        "measured on": "validation layer" if on_layer else "cross-validation",
        "overall accuracy": confusion.overall,
        "mean F1": confusion.mean_f1,
        "interval": [low, high],
        "kappa": None if math.isnan(confusion.kappa) else confusion.kappa,
    }
    return replace(model, scores=scores)


def precision_recall(
    trainer: Trainer, model: Model, held: ValidationSet, context: RunContext
) -> PrecisionRecall:
    """The curve of a detection model, on sites that are labelled 1 for the target and 0 for others."""
    scores = trainer.scores_at(held.pixels.positions, model, context)
    is_target = np.array([entry.value == 1 for entry in held.labels.legend.classes])
    return PrecisionRecall.of(scores, is_target[held.pixels.classes], held.pixels.weights)


def warn_of_small_classes(samples: Dataset, folds: CrossValidator, context: RunContext) -> None:
    sites = samples.group_counts
    for index, (name, pixels) in enumerate(zip(samples.class_names, samples.class_counts)):
        if not pixels:  # a class that a rule alone maps
            continue
        if pixels < FEW_PIXELS:
            context.warn(
                f"Class '{name}' has only {counted(int(pixels), 'pixel')}; {FEW_PIXELS} or more are advised."
            )
        if pixels == 1:
            context.warn(f"Class '{name}' cannot be validated with one pixel.")
        elif index in folds.single_group_classes:
            context.warn(
                f"All or nearly all pixels of class '{name}' lie together in one place. The class was "
                "tested on other parts of that place, so its accuracy is too high. Add sites far apart."
            )
        elif sites[index] < FEW_SITES:
            context.warn(
                f"The sites of class '{name}' lie in only {sites[index]} separate places, which is "
                "too few to validate well. Add sites far apart."
            )


def log_scale(fit: Fit, context: RunContext) -> None:
    if size := fit.facts.get("Object size"):
        context.info(
            f"The object size is {size}, and the scales are {fit.facts['Scales used']}. Smaller "
            "objects may be smoothed away. To change that, set 'Object size'."
        )
    if use := fit.facts.get("Pretrained network"):
        context.info(f"Pretrained network: {use}")
