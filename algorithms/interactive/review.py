"""The panel's review of the training sites: held-out accuracy, suspect sites and signatures."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..assessment.estimate import AccuracyEstimate
from ..assessment.separability import Pair, separability, signatures
from ..assessment.suspects import suspects
from ..context import RunContext
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import FEW_SITES, Dataset
from ..legend import Legend, MapClass
from ..model.model import missing_layers
from ..raster.scene import IMAGE
from ..samples.labels import Key, label_key, read_labels
from ..samples.patches import Patch
from ..samples.pixels import Exclusions, labelled_pixels
from ..samples.sites import SiteLayer
from ..training.trainer import TRAINING_PIXELS, Trainer, TrainingSet
from ..training.validation import cross_validated

_PLOTTED_PER_CLASS = 150
_MAX_SUSPECTS = 100


class SuspectSite(NamedTuple):
    """The feature `id` was drawn as one class and looks more like the one with `better_label`."""

    id: int
    drawn: MapClass
    resembles: MapClass
    better_label: object


@dataclass(frozen=True)
class Review:
    """`right` is each class's producer's accuracy. A class with one site has none, since a polygon
    that is tested on its own parts always seems correct. `accuracy` is None if such classes have a
    tenth of the samples or more.

    `means` and `deviations` are (classes, bands), `spectra` is a few pixels of each class, and
    `closest` is the pair of classes that the bands separate least.
    """

    legend: Legend
    accuracy: AccuracyEstimate | None
    right: dict[Key, float]
    suspects: list[SuspectSite]
    warnings: list[str]
    means: np.ndarray
    deviations: np.ndarray
    spectra: Dataset
    closest: Pair

    # The classes whose sites lie in too few separate places to be tested well.
    bunched: list[str]


def review(
    trainer: Trainer,
    sites: SiteLayer,
    training: TrainingSet,
    warnings: list[str],
    context: RunContext,
) -> Review:
    samples, legend = training.samples, training.legend
    folds = CrossValidator.of(samples, trainer.seed)
    first_sites = samples.sites[np.unique(samples.target, return_index=True)[1]]
    labels = [sites.sites[site].label for site in first_sites]
    accuracy, right = None, {}
    if len(folds.single_group_classes) < len(legend):
        mapped = trainer.held_out_classes(training, folds, context)
        crossed = cross_validated(samples, folds, mapped)
        if crossed:
            scores = enumerate(zip(map(label_key, labels), crossed.confusion.producers.tolist()))
            right = {
                key: score
                for index, (key, score) in scores
                if index not in folds.single_group_classes
            }
            if np.isin(samples.target, folds.single_group_classes).mean() < 0.1:
                accuracy = crossed
    inputs = {band.name for band in trainer.pipeline.recipe.inputs}
    bands = samples.with_features(
        [i for i, name in enumerate(samples.feature_names) if name in inputs]
    )
    entries = legend.classes
    doubtful = [
        SuspectSite(sites.sites[site].id, entries[drawn], entries[other], labels[other])
        for site, drawn, other, *_ in suspects(bands)[:_MAX_SUSPECTS]
    ]
    means, deviations = np.array([(s.mean, s.deviation) for s in signatures(bands)]).swapaxes(0, 1)
    spectra, closest = bands.thinned(_PLOTTED_PER_CLASS), separability(bands)[0]
    bunched = [name for name, count in zip(legend.names, samples.group_counts) if count < FEW_SITES]
    return Review(
        legend, accuracy, right, doubtful, warnings, means, deviations, spectra, closest, bunched
    )


def pixel_counts(trainer: Trainer, sites: SiteLayer, context: RunContext) -> dict[Key, int]:
    """Each class's usable pixels, even while there are too few classes to train."""
    labels = read_labels(sites, context)
    left_out = Exclusions(sites, labels, context)
    pixels = labelled_pixels(sites, labels, trainer.grid, TRAINING_PIXELS, left_out, context)

    def usable(patch: Patch) -> np.ndarray:
        values = patch.block[:, patch.rows, patch.columns]
        return ~missing_layers(trainer.pipeline.recipe, values)[IMAGE]

    totals = np.zeros(len(labels.legend))
    for members, valid in trainer.patches.visit(pixels.positions, 0, usable, context):
        np.add.at(totals, pixels.classes[members], pixels.weights[members] * valid)
    labelled = zip(sites.sites, labels.indices.tolist())
    return {label_key(site.label): round(totals[index]) for site, index in labelled if index >= 0}
