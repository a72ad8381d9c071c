"""A model: a recipe, a predictor, steps after it, a legend and its scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ..features.reader import trimmed
from ..features.recipe import Recipe
from ..learners.decision import NODATA, Prediction, decide
from ..learners.learner import Predictor
from ..legend import Legend
from ..stored import Stored, expect, expect_array
from .domain import Domain


@dataclass(frozen=True, eq=False)
class Refinement(Stored):
    """A step after the predictor. It reads the class scores and the predictor's guides."""

    @property
    def margin(self) -> int:
        raise NotImplementedError

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        """Scores without the margin. NaN marks pixels that have none."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Fallback(Stored):
    """A predictor for the pixels that have no value in some of the `layers`.

    It was trained without the `ignored` features, which come from those layers.
    """

    kind = "fallback"
    layers: tuple[str, ...]
    ignored: tuple[int, ...]
    predictor: Predictor


@dataclass(frozen=True, eq=False)
class Classifier(Stored):
    """The predictor reads the recipe's first outputs, one for each of `fills`.

    A fill stands in for a feature that a valid pixel lacks, such as an isolated pixel's texture.
    A pixel that lacks a whole layer goes to the first of the `fallbacks` that can do without it.
    """

    kind = "classifier"
    predictor: Predictor
    fills: np.ndarray
    after: tuple[Refinement, ...]
    legend: Legend
    fallbacks: tuple[Fallback, ...] = ()

    def __post_init__(self) -> None:
        expect_array(self.fills, np.float32, (None,), "fill values")
        for each in (self, *self.fallbacks):
            expect(each.predictor.shape == (self.fills.size, len(self.legend)), "predictor")
        for fallback in self.fallbacks:
            expect(all(0 <= index < self.fills.size for index in fallback.ignored), "fallback")


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """With no classifier, a model just repeats its features on another image."""

    kind = "model"
    recipe: Recipe
    classifier: Optional[Classifier] = None
    scores: dict[str, Any] = field(default_factory=dict)
    domain: Optional[Domain] = None

    def __post_init__(self) -> None:
        if self.classifier:
            needed = {band.name for band in self.recipe.inputs}
            expect(needed <= set(self.recipe.outputs), "recipe outputs")
            expect(self.classifier.fills.size <= len(self.recipe.outputs), "recipe outputs")
        if self.domain:
            inputs = {band.name for band in self.recipe.inputs}
            expect(all(inputs.issuperset(own.bands) for own in self.domain.layers), "domain")
            if area := self.domain.applicability:
                expect(self.classifier and area.means.size == self.classifier.fills.size, "domain")

    @property
    def margin(self) -> int:
        return sum(step.margin for step in self.classifier.after) if self.classifier else 0

    def classes(self, block: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """The classes of `predict`, which many predictors find sooner without scores."""
        if self.margin:
            return self.predict(block, wanted).classes
        parts = self._parts(block, wanted)
        return _as_image([(at, own.best(values)[None]) for at, own, values in parts], NODATA)[0]

    def predict(self, block: np.ndarray, wanted: np.ndarray | None = None) -> Prediction:
        """Classify a block of the recipe's outputs that has the model's margin around it.

        Pixels outside `wanted` are treated as nodata.
        """
        parts, after = self._parts(block, wanted), self.classifier.after if self.classifier else ()
        if not after:
            return decide(_as_image([(at, own.scores(values)) for at, own, values in parts]))
        found = [(at, *own.guided_scores(values)) for at, own, values in parts]
        scores, guides = (_as_image([(part[0], part[n]) for part in found]) for n in (1, 2))
        for step in after:
            scores, guides = step.apply(scores, guides), trimmed(guides, step.margin)
        return decide(scores)

    def _parts(
        self, block: np.ndarray, wanted: np.ndarray | None
    ) -> list[tuple[np.ndarray, Predictor, np.ndarray]]:
        """For each predictor that has work: where its pixels are, it, and their features."""
        classifier = self.classifier
        if classifier is None:
            raise ValueError("This model only computes features.")
        fills, missing = classifier.fills, missing_layers(self.recipe, block)
        left = np.ones(block.shape[1:], bool) if wanted is None else wanted.copy()
        features, parts = block[: fills.size].reshape(fills.size, -1), []
        for each in (Fallback((), (), classifier.predictor), *classifier.fallbacks):
            taken = left.copy()
            for layer in missing.keys() - set(each.layers):
                taken &= ~missing[layer]
            if taken.any() or not parts:
                values = features if taken.all() else features.compress(taken.ravel(), axis=1)
                values = without_features(values, each.ignored, fills)
                parts.append((taken, each.predictor, filled(values, fills)))
                left &= ~taken
        return parts


def _as_image(parts: list[tuple[np.ndarray, np.ndarray]], nodata: float = np.nan) -> np.ndarray:
    """From pairs of a mask and (layers, its pixels) to (layers, rows, columns)."""
    at, found = parts[0]
    if at.all():
        return found.reshape(-1, *at.shape)
    image = np.full((len(found), *at.shape), nodata, found.dtype)
    for at, found in parts:
        for layer, own in zip(image, found):
            layer[at] = own
    return image


def missing_layers(recipe: Recipe, block: np.ndarray) -> dict[str, np.ndarray]:
    """For each layer, where one of its bands has no value. `block` holds the recipe's outputs."""
    missing = {layer: np.zeros(block.shape[1:], bool) for layer in recipe.input_rows}
    for band in recipe.inputs:
        missing[band.layer] |= np.isnan(block[recipe.outputs.index(band.name)])
    return missing


def valid_pixels(recipe: Recipe, block: np.ndarray) -> np.ndarray:
    """Where every input band has a value."""
    return ~np.any([*missing_layers(recipe, block).values()], axis=0)


def without_features(values: np.ndarray, ignored: Sequence[int], fills: np.ndarray) -> np.ndarray:
    """The values (features, pixels), with each ignored feature constant."""
    if not ignored:
        return values
    values = values.copy()
    values[list(ignored)] = fills[list(ignored), None]
    return values


def filled(values: np.ndarray, fills: np.ndarray) -> np.ndarray:
    if not values.size or not np.isnan(values.min()):
        return values
    return np.where(np.isnan(values), fills[:, None], values)
