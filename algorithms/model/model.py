"""A model: a recipe, an optional aggregation over polygons, an estimator, and named outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ..features.reader import trimmed
from ..features.recipe import Recipe
from ..learning.decision import NODATA, Prediction, decide
from ..learning.estimator import Predictor
from ..legend import Legend
from ..stored import Stored, expect, expect_array
from .aggregation import Aggregation, StandField, bands_of
from .domain import Domain
from .fitted import FittedEstimator
from .regression import Regression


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
class Classifier(FittedEstimator):
    """The predictor reads the recipe's first outputs, one for each of `fills`.

    A fill stands in for a feature that a valid pixel lacks, such as an isolated pixel's texture.
    A pixel that lacks a whole layer goes to the first of the `fallbacks` that can do without it.
    """

    kind = "classifier"
    outputs = ("confidence", "probabilities", "score")
    predictor: Predictor
    fills: np.ndarray
    after: tuple[Refinement, ...]
    legend: Legend
    fallbacks: tuple[Fallback, ...] = ()

    def __post_init__(self) -> None:
        expect_array(self.fills, np.float32, (None,), "fill values")
        for predictor in (self.predictor, *(each.predictor for each in self.fallbacks)):
            expect(predictor.shape == (self.fills.size, len(self.legend)), "predictor")
        for fallback in self.fallbacks:
            expect(all(0 <= index < self.fills.size for index in fallback.ignored), "fallback")


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """The recipe computes features for each pixel, and the estimator predicts from them.

    With an `aggregation`, it predicts from the features' statistics under each polygon instead.
    With no estimator, a model only repeats its features on another image. A regression that reads
    only a table has an empty recipe. `recipe_id` tells this recipe from the same steps fitted on
    another image.
    """

    kind = "model"
    recipe: Recipe
    estimator: Optional[FittedEstimator] = None
    aggregation: Optional[Aggregation] = None
    recipe_id: str = ""
    scores: dict[str, Any] = field(default_factory=dict)
    domain: Optional[Domain] = None

    def __post_init__(self) -> None:
        expect(self.recipe.outputs or self.regression, "recipe outputs")
        expect(set(bands_of(self.polygon_fields)) <= set(self.recipe.outputs), "aggregation")
        if self.classifier and not self.aggregation:
            needed = {band.name for band in self.recipe.inputs}
            expect(needed <= set(self.recipe.outputs), "recipe outputs")
            expect(self.classifier.fills.size <= len(self.recipe.outputs), "recipe outputs")
        if self.domain:
            inputs = {band.name for band in self.recipe.inputs}
            expect(all(inputs.issuperset(own.bands) for own in self.domain.layers), "domain")
            if area := self.domain.applicability:
                expect(self.classifier and area.means.size == self.classifier.fills.size, "domain")

    @property
    def classifier(self) -> Classifier | None:
        return self.estimator if isinstance(self.estimator, Classifier) else None

    @property
    def regression(self) -> Regression | None:
        return self.estimator if isinstance(self.estimator, Regression) else None

    @property
    def polygon_fields(self) -> tuple[StandField, ...]:
        return self.aggregation.fields if self.aggregation else ()

    @property
    def outputs(self) -> set[str]:
        """The names of the rasters that the model can write."""
        names = {"map", *(self.estimator.outputs if self.estimator else ())}
        return names | {"applicability"} if self.domain and self.domain.applicability else names

    @property
    def margin(self) -> int:
        return sum(step.margin for step in self.classifier.after) if self.classifier else 0

    def predict(self, block: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """The classes of `predict_with_scores`, which many predictors find sooner without scores."""
        if self.margin:
            return self.predict_with_scores(block, wanted).classes
        parts = self._parts(block, wanted)
        return _as_image([(at, own.predict(values)[None]) for at, own, values in parts], NODATA)[0]

    def predict_with_scores(
        self, block: np.ndarray, wanted: np.ndarray | None = None
    ) -> Prediction:
        """Classify a block of the recipe's outputs that has the model's margin around it.

        Pixels outside `wanted` are treated as nodata.
        """
        parts, after = self._parts(block, wanted), self.classifier.after if self.classifier else ()
        if not after:
            return decide(
                _as_image([(at, own.decision_function(values)) for at, own, values in parts])
            )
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
        features = block[: fills.size].reshape(fills.size, -1)
        parts: list[tuple[np.ndarray, Predictor, np.ndarray]] = []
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
