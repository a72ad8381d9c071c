"""From sites to samples, a model, and its accuracy on sites that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..assessment.estimate import Estimate, estimate
from ..errors import CanopyError, counted
from ..features.reader import FeatureReader
from ..features.window_sums import window_sums
from ..learners.decision import NODATA
from ..learners.learner import Fit
from ..legend import Legend
from ..model.domain import fit_applicability
from ..model.model import Classifier, Fallback, Model, filled, missing_layers, without_features
from ..progress import Progress
from ..raster.sampling import sample_pixels
from ..raster.scene import IMAGE
from ..raster.window import Window
from ..samples.folds import Folds, make_folds
from ..samples.labels import Labels, read_labels
from ..samples.patches import Patch, PatchReader
from ..samples.pixels import LeftOut, Pixels, labelled_pixels
from ..samples.sites import SiteLayer
from ..samples.strata import weighted_by_strata
from ..samples.table import FEW_PIXELS, FEW_SITES, Samples
from .domain import fit_domain
from .methods import Design
from .partial_layers import common_gaps, complete_samples, optional_layers
from .reference import REFERENCE_PIXELS, compare_with_reference, drop_nodata

# Of a class with more pixels than these, an even sample stands for the rest.
TRAINING_PIXELS = 20_000


@dataclass(frozen=True)
class TrainingSet:
    """`missing` says, for each layer other than the image, which samples have no value in it."""

    samples: Samples
    legend: Legend
    fills: np.ndarray
    missing: dict[str, np.ndarray]

    def where(self, chosen: np.ndarray) -> TrainingSet:
        missing = {layer: own[chosen] for layer, own in self.missing.items()}
        return replace(self, samples=self.samples.where(chosen), missing=missing)


class Trainer:
    """Trains and tests one design on one image."""

    def __init__(self, design: Design, reader: FeatureReader, seed: int = 0) -> None:
        self.design, self.seed = design, seed
        self.scene, self.grid = reader.scene, reader.scene.grid
        self.patches = PatchReader(reader, design.recipe.outputs)

    def collect(
        self, layer: SiteLayer, labels: Labels, progress: Progress, complete_only: bool = False
    ) -> TrainingSet:
        """The samples under the sites. Classes with no pixel left drop out of the legend.

        With `complete_only`, a pixel needs a value in every layer, and not only in the image.
        """
        left_out = LeftOut(layer, labels, progress)
        count = len(self.design.features)
        most = min(TRAINING_PIXELS, max(50_000_000 // (count * len(labels.legend)), 500))
        pixels = labelled_pixels(layer, labels, self.grid, most, left_out, progress.part(0, 0.1))
        recipe = self.design.recipe
        values = np.empty((len(recipe.outputs), len(pixels)), np.float32)
        visits = self.patches.visit(pixels.rows, pixels.columns, 0, _pick, progress.part(0.1, 1))
        for members, picked in visits:
            values[:, members] = picked
        missing = missing_layers(recipe, values)
        optional = () if complete_only else optional_layers(recipe, self.design.features)
        valid = ~np.any([own for layer, own in missing.items() if layer not in optional], axis=0)
        missing = {layer: missing[layer][valid] for layer in optional}
        pixels, values = (
            drop_nodata(pixels, valid, left_out),
            values[:count].compress(valid, axis=1),
        )
        present, classes = np.unique(pixels.classes, return_inverse=True)
        legend = _remaining_classes(labels.legend, present, left_out, progress)
        fills = np.array([_median(feature) for feature in values], np.float32)
        if self.design.learner.takes_gaps:
            fills[:] = np.nan
        learner, legend = self.design.learner.for_legend(legend, progress)
        self.design = replace(self.design, learner=learner)
        own = [band.name for band in self.design.recipe.inputs if band.layer == IMAGE]
        pixels = replace(pixels, classes=classes)
        samples = Samples(filled(values, fills), self.design.features, legend.names, pixels, own)
        return TrainingSet(samples, legend, fills, missing)

    def fit(
        self, training: TrainingSet, progress: Progress, explain: bool = False
    ) -> tuple[Model, Fit]:
        """The model, with fallbacks for the layers that some pixels of the image lack."""
        lacking = [(), *self._lacking_layers(training, progress)]
        return self._fit(training, lacking, progress, explain)

    def with_domain(self, model: Model, training: TrainingSet, progress: Progress) -> Model:
        """The model, with what it needs to recognise an unlike image."""
        samples, inputs = training.samples, [band.name for band in model.recipe.inputs]
        is_band = np.isin(samples.names, inputs)
        area = fit_applicability(samples.values, samples.classes, samples.pixels.groups, is_band)
        # The sites may hold covers that are too rare for the image's sample.
        few = samples.thinned(max(1000 // len(training.legend), 10)).pixels
        rows = [model.recipe.outputs.index(name) for name in inputs]
        visits = self.patches.visit(few.rows, few.columns, 0, _pick, progress)
        at_sites = np.hstack([picked[rows] for _, picked in visits])
        return replace(model, domain=fit_domain(model.recipe, self.scene, progress, area, at_sites))

    def _lacking_layers(self, training: TrainingSet, progress: Progress) -> list[tuple[str, ...]]:
        if not training.missing:
            return []
        recipe = self.design.recipe
        names = [band.name for band in recipe.inputs]
        gaps = np.isnan(sample_pixels(self.scene, names, self.grid.window, progress))
        missing = {
            layer: np.append(own, gaps[recipe.input_rows[layer]].any(axis=0))
            for layer, own in training.missing.items()
        }
        return [*dict.fromkeys([*common_gaps(missing), tuple(missing)])]

    def _fit(
        self,
        training: TrainingSet,
        lacking: Sequence[tuple[str, ...]],
        progress: Progress,
        explain: bool = False,
    ) -> tuple[Model, Fit]:
        """Fits one predictor for each set of `lacking` layers, of which the first is empty."""
        design, fits, fallbacks = self.design, [], []
        for number, layers in enumerate(lacking):
            ignored = design.recipe.features_from(layers, design.features)
            needed = {name: own for name, own in training.missing.items() if name not in layers}
            samples = complete_samples(training.samples, needed, design.recipe)
            samples = replace(
                samples, values=without_features(samples.values, ignored, training.fills)
            )
            part = progress.part(number / len(lacking), (number + 1) / len(lacking))
            fits.append(design.learner.fit(samples, self.seed, part, explain and not layers))
            fallbacks.append(Fallback(layers, tuple(ignored), fits[-1].predictor))
        legend = replace(training.legend, rejects=any(fit.predictor.rejects for fit in fits))
        classifier = Classifier(
            fits[0].predictor, training.fills, design.after, legend, tuple(fallbacks[1:])
        )
        return Model(design.recipe, classifier), fits[0]

    def folds(self, training: TrainingSet) -> Folds:
        samples = training.samples
        return make_folds(samples.classes, samples.pixels.groups, samples.places, self.seed)

    def held_out_classes(
        self, training: TrainingSet, folds: Folds, progress: Progress
    ) -> np.ndarray:
        """Each sample's class according to a model that was trained without its fold."""
        models, numbers = {}, folds.numbers
        for index, number in enumerate(numbers):
            rest, held = (training.where((folds.fold == number) == side) for side in (False, True))
            lacking = self._lacking_layers(training, progress) if common_gaps(held.missing) else []
            part = progress.part(0.8 * index / len(numbers), 0.8 * (index + 1) / len(numbers))
            models[number] = self._fit(rest, [(), *lacking], part)[0]
        return self.classes_at(training.samples.pixels, models, folds.fold, progress.part(0.8, 1))

    def classes_at(
        self, pixels: Pixels, models: dict[int, Model], chosen: np.ndarray, progress: Progress
    ) -> np.ndarray:
        """What the map of `models[chosen[i]]` shows at pixel i, smoothing included."""
        margin = sum(step.margin for step in self.design.after)

        def classify(patch: Patch) -> np.ndarray:
            found = np.full(patch.members.size, NODATA)
            for number in models.keys() & set(chosen[patch.members].tolist()):
                own = chosen[patch.members] == number
                found[own] = _classes_in(patch, own, models[number])
            return found

        classes = np.full(len(pixels), NODATA)
        visits = self.patches.visit(pixels.rows, pixels.columns, margin, classify, progress)
        for members, found in visits:
            classes[members] = found
        return classes

    def validate(
        self,
        model: Model,
        legend: Legend,
        layer: SiteLayer,
        training: TrainingSet,
        progress: Progress,
    ) -> Estimate:
        """The model's accuracy on a separate layer."""
        labels = read_labels(layer, progress)
        left_out = LeftOut(layer, labels, progress)
        pixels = labelled_pixels(
            layer,
            labels,
            self.grid,
            REFERENCE_PIXELS,
            left_out,
            progress.part(0, 0.1),
            every_point=True,
        )
        mapped = self.classes_at(
            pixels, {0: model}, np.zeros(len(pixels), int), progress.part(0.1, 1)
        )
        trained = training.samples.pixels
        shared = np.isin(
            *(each.rows * self.grid.width + each.columns for each in (pixels, trained))
        )
        if shared.any():
            progress.warn(
                f"{shared.mean():.1%} of the pixels in '{layer.name}' were also trained on, "
                "which makes the accuracy on it too high."
            )
        pixels = weighted_by_strata(pixels, layer, labels, progress)
        return compare_with_reference(legend, mapped, pixels, labels, left_out, progress)


def cross_validated(training: TrainingSet, folds: Folds, mapped: np.ndarray) -> Estimate | None:
    """None where every class has a single pixel."""
    tested = folds.fold >= 0
    if not tested.any():
        return None
    pixels = training.samples.pixels.where(tested)
    unit, fold = folds.unit[tested], folds.fold[tested]
    names, cut = training.legend.names, folds.cut_classes
    return estimate(names, mapped[tested], pixels.classes, pixels.weights, unit, fold, cut)


def warn_of_thin_classes(samples: Samples, folds: Folds, progress: Progress) -> None:
    sites = samples.site_counts
    for index, (name, pixels) in enumerate(zip(samples.class_names, samples.class_counts)):
        if not pixels:  # a class that a rule alone maps
            continue
        if pixels < FEW_PIXELS:
            progress.warn(
                f"Class '{name}' has only {counted(int(pixels), 'pixel')}; {FEW_PIXELS} or more are advised."
            )
        if pixels == 1:
            progress.warn(f"Class '{name}' cannot be validated with one pixel.")
        elif index in folds.cut_classes:
            progress.warn(
                f"All sites of class '{name}' lie together in one place. The class was tested on "
                "other parts of that place, so its accuracy is too high. Add sites far apart."
            )
        elif sites[index] < FEW_SITES:
            progress.warn(
                f"The sites of class '{name}' lie in only {sites[index]} separate places, which is "
                "too few to validate well. Add sites far apart."
            )


def _pick(patch: Patch) -> np.ndarray:
    return patch.block[:, patch.rows, patch.columns]


def _classes_in(patch: Patch, chosen: np.ndarray, model: Model) -> np.ndarray:
    """Predicts only the pixels within the model's margin of the chosen ones."""
    rows, columns, margin = patch.rows[chosen], patch.columns[chosen], model.margin
    top, left, bottom, right = Window.around(rows, columns)
    block = patch.block[:, top - margin : bottom + margin, left - margin : right + margin]
    marks = np.zeros([side + 2 * margin for side in block.shape[1:]], np.float32)
    marks[rows - top + 2 * margin, columns - left + 2 * margin] = 1
    wanted = (window_sums(marks, 2 * margin + 1, margin) if margin else marks) > 0
    return model.classes(block, wanted)[rows - top, columns - left]


def _remaining_classes(
    legend: Legend, present: Sequence[int] | np.ndarray, left_out: LeftOut, progress: Progress
) -> Legend:
    lost = [
        f"Class '{name}' has no pixel left: {left_out.cause(index)}."
        for index, name in enumerate(legend.names)
        if index not in present
    ]
    if len(present) < 2:
        only = f"only '{legend.names[present[0]]}'" if len(present) else "none"
        need = f"At least two classes are needed on the image, and there is {only}."
        raise CanopyError(" ".join([need, *lost[:12]]))
    for message in lost:
        progress.warn(f"{message} It is not in the map.")
    return Legend(tuple(legend.classes[index] for index in present))


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else 0.0
