"""Learns a user's trees from a few examples, and tests the result on held-out ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..estimators.perceptron import Perceptron
from ..features.builder import RecipeBuilder
from ..features.choice import continuous_bands
from ..features.network import add_network, colour_bands
from ..features.pca import Pca
from ..model.crowns import FEATURES_PER_CHANNEL, CrownModel
from ..networks import Network
from ..raster import runner
from ..raster.resampled import pixel_sides
from ..raster.scene import IMAGE, Scene
from ..raster.window import Window
from .examples import Examples
from .features import LEVELS, CrownFeatures, detailed_scene
from .learned import MIN_SCORE, LearnedFinder
from .matching import Detections, Scores, match
from .samples import Marks, Samples, sampled_cells, unlike_any_crown
from .sizing import MIN_PIXELS, clear_trees, diameter_of_points, sizes_of_points

_COMPONENTS, _NETWORK_COMPONENTS = 4, 32
_WEAKEST_COMPONENT = 0.35
_FOLDS, _TESTED_WINDOWS, _CONTEXT = 5, 48, 24
# The weight of the background from outside the plots, where there are plots and where there are none.
_WITH_PLOTS, _WITHOUT_PLOTS = 0.2, 1.0
# The background weighs at most so many times as much as the crowns.
_MAX_BACKGROUND = 2.0
_THRESHOLD, _THRESHOLD_RATIO = 0.37, 0.75
# One sample in so many is shown without its height, since a height model may have gaps.
_WITHOUT_HEIGHT = 5


class Channels:
    """The principal components of a scene's image, and its height model if it has one."""

    def __init__(self, scene: Scene, context: RunContext) -> None:
        builder = RecipeBuilder(scene, context)
        self.bands = continuous_bands(builder, builder.fill_gaps(builder.image_bands))
        self.scene, self.gap_filling = builder.scene, builder.recipe(self.bands).gap_filling
        count = min(len(self.bands), _COMPONENTS)
        pca = Pca.fit(builder, self.bands, count, prefix=builder.component_prefix())
        # A grey picture in three bands has only one component that is more than rounding.
        self.pca = replace(pca, axes=pca.axes[: (pca.variances >= 1e-6 * pca.variances[0]).sum()])
        self.height = [name for name, band in scene.bands.items() if band.layer != IMAGE]

    def diameter(self, examples: Examples, typed: float | None, context: RunContext) -> float:
        """The width of a typical example, rounded so that one more example seldom changes it."""
        if typed and not examples.diameter:
            return typed
        width = examples.diameter or diameter_of_points(
            self.scene, self.pca, examples, context.part(0, 0)
        )
        pixel = float(pixel_sides(self.scene.grid).max())
        return pixel * 2 ** (round(4 * np.log2(width / pixel)) / 4)

    def with_sizes(self, examples: Examples, diameter: float, context: RunContext) -> Examples:
        sizes = sizes_of_points(self.scene, self.pca, examples, diameter, context.part(0, 0))
        return replace(examples, point_sizes=sizes)

    def automatic_examples(self, diameter: float, context: RunContext) -> Examples:
        require_visible(self.scene, diameter)
        return clear_trees(self.scene, self.bands, diameter, context.part(0, 0))


def require_visible(scene: Scene, diameter: float) -> None:
    pixels = diameter / pixel_sides(scene.grid).max()
    if pixels < MIN_PIXELS - 0.2:
        raise CanopyError(
            f"A typical crown is only {pixels:.2g} pixels wide on '{scene.image.name}', and at least "
            f"{MIN_PIXELS} are needed. Use a finer image, or check the diameter and its unit."
        )
    if pixels > max(scene.grid.window.shape):
        raise CanopyError(
            f"A typical crown is wider than '{scene.image.name}'. Check the diameter and its unit."
        )


class Trained(NamedTuple):
    model: CrownModel
    marks: Marks
    samples: Samples


class CrownTrainer:
    """Keeps the features for one crown diameter, which serve any examples of about that size."""

    def __init__(
        self, channels: Channels, diameter: float, network: Network | None, context: RunContext
    ) -> None:
        require_visible(channels.scene, diameter)
        builder = RecipeBuilder(detailed_scene(channels.scene, diameter), context)
        names = [*builder.add(channels.pca), *channels.height]
        self.diameter = diameter
        self._channels = len(names)
        self._has_height = bool(channels.height)
        self._components = len(channels.pca.names)
        if network:
            names += add_network(builder, colour_bands(builder), network, _NETWORK_COMPONENTS)
        self.recipe = replace(builder.recipe(names), gap_filling=channels.gap_filling)
        self.features = CrownFeatures(builder.reader, names, self._channels)
        self._sampled = sampled_cells(self.features, context)

    def train(self, examples: Examples, seed: int, context: RunContext) -> Trained:
        marks = Marks(examples, self.features, context)
        samples = marks.samples(context.part(0, 0.5))
        model = self._fit(samples, marks, seed)
        (found,) = self._detect([model], marks, context.part(0.5, 1))
        return Trained(replace(model, threshold=_threshold(found, marks)), marks, samples)

    def cross_validate(self, trained: Trained, seed: int, context: RunContext) -> Scores | None:
        """Each group of examples, with the cells nearest to them, is left out of training in turn."""
        marks, centres = trained.marks, trained.marks.trees.centres
        count = min(centres.shape[1], _FOLDS)
        if count < 3:
            return None
        along = np.linalg.eigh(np.cov(centres))[1][:, -1] @ centres
        folds = np.argsort(np.argsort(along, kind="stable")) * count // along.size

        def fold_of(positions: np.ndarray) -> np.ndarray:
            cells, inverse = np.unique(
                positions[0] // 2 * 2**24 + positions[1] // 2, return_inverse=True
            )
            parts = np.array_split(
                2 * np.array(np.divmod(cells, 2**24)) + 1, cells.size // 256 + 1, axis=1
            )
            nearest = [
                ((part[..., None] - centres[:, None]) ** 2).sum(axis=0).argmin(axis=1)
                for part in parts
            ]
            return folds[np.concatenate(nearest)][inverse]

        sample_folds = fold_of(trained.samples.positions)
        kept = [trained.samples.where(sample_folds != fold) for fold in range(count)]
        if not all((rest.targets[0] > 0).any() for rest in kept):
            return None
        models = list(
            runner.run(partial(self._fit, marks=marks, seed=seed), kept, context.part(0, 0.5))
        )
        held_out = []
        for fold, found in enumerate(self._detect(models, marks, context.part(0.5, 1))):
            in_fold = fold_of(found.tops) == fold
            threshold = _threshold(found.where(~in_fold), marks)
            held_out.append(found.where(in_fold & (found.scores >= threshold)))
        return Scores.of(Detections.joined(held_out), marks, self._tested(marks))

    @cached_property
    def _standardisation(self) -> tuple[np.ndarray, np.ndarray]:
        known = np.ma.masked_invalid(self._sampled)
        means, scales = known.mean(axis=1).filled(0), known.std(axis=1).filled(0)
        # In an even orchard a slight tint is a large part of a weak component, but means nothing.
        levels = np.add.outer(np.arange(self._components) * FEATURES_PER_CHANNEL, LEVELS)
        scales[levels] = np.maximum(scales[levels], _WEAKEST_COMPONENT * scales[levels[0]])
        # A network's components keep their relative sizes, or the weakest would count too much.
        network = np.s_[self.features.of_channel(self.features.channels).start :]
        if scales[network].size:
            scales[network] = np.sqrt(scales[network] * scales[network].mean())
        return means.astype(np.float32), np.where(scales > 0, scales, 1).astype(np.float32)

    def _fit(self, samples: Samples, marks: Marks, seed: int) -> CrownModel:
        weight = _WITH_PLOTS if marks.plots.owner.size else _WITHOUT_PLOTS
        background = unlike_any_crown(
            samples, self._sampled, self._standardisation[1], self.features.colours, weight
        )
        # The background joins as a smaller sample with larger weights, so it never swamps the batches.
        step = max(2 * background.positions.shape[1] // samples.positions.shape[1], 1)
        background = background.where(np.s_[::step])
        values, targets, weights, _ = Samples.joined(
            [samples, background._replace(weights=step * background.weights)]
        )
        # In plots with few trees, open ground would outweigh them.
        empty = targets[0] == 0
        weights[0, empty] *= min(
            _MAX_BACKGROUND * weights[0, ~empty].sum() / max(weights[0, empty].sum(), 1), 1
        )
        if self._has_height:
            values[self.features.of_channel(self._channels - 1), ::_WITHOUT_HEIGHT] = np.nan
        perceptron = Perceptron.fit(values, targets, weights, *self._standardisation, seed)
        return CrownModel(self.diameter, 0.0, perceptron, self._channels, MIN_SCORE)

    @staticmethod
    def _tested(marks: Marks) -> list[Window]:
        return marks.windows[:: -(-len(marks.windows) // _TESTED_WINDOWS)]

    def _detect(
        self, models: Sequence[CrownModel], marks: Marks, context: RunContext
    ) -> list[Detections]:
        """What each model finds around the examples."""
        finders = [LearnedFinder(self.features, model) for model in models]

        def detect(window: Window) -> list[Detections]:
            block = window.grown(_CONTEXT).clipped(self.features.grid.window.grown(1))
            values, results = self.features.read(block), []
            for finder, model in zip(finders, models):
                found = finder.decode(model.predict(values), block)
                corner = np.reshape(block[:2], (2, 1))
                tops = np.stack([found.rows, found.columns]) + corner + 0.5
                boxes = found.crowns.boxes.T + np.tile(corner, (2, 1))
                detections = Detections(tops, boxes, found.scores * 2 * MIN_SCORE)
                results.append(detections.where(window.holds(*tops)))
            return results

        by_model = zip(*runner.run(detect, self._tested(marks), context))
        return [Detections.joined(parts) for parts in by_model]


def _threshold(found: Detections, marks: Marks) -> float:
    """The usual threshold, or a lower one if even the examples score poorly."""
    scores = found.scores[match(found, marks.trees, np.ones(marks.trees.slants.size, bool)) >= 0]
    typical = float(np.median(scores)) if scores.size else 0.0
    return min(max(_THRESHOLD_RATIO * typical, MIN_SCORE), _THRESHOLD)
