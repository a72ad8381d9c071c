"""A model: a recipe, a predictor, steps after it, a legend and its scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ..features.reader import trimmed
from ..features.recipe import Recipe
from ..learners.decision import NODATA, Prediction, decide
from ..learners.learner import Predictor
from ..legend import Legend
from ..stored import Stored, expect, expect_array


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
class Classifier(Stored):
    """The predictor reads the recipe's first outputs, one for each of `fills`.

    A fill stands in for a feature that a valid pixel lacks, such as an isolated pixel's texture.
    """

    kind = "classifier"
    predictor: Predictor
    fills: np.ndarray
    after: tuple[Refinement, ...]
    legend: Legend

    def __post_init__(self) -> None:
        expect_array(self.fills, np.float32, (None,), "fill values")
        expect(self.predictor.shape == (self.fills.size, len(self.legend)), "predictor")


@dataclass(frozen=True, eq=False)
class Model(Stored):
    """With no classifier, a model just repeats its features on another image."""

    kind = "model"
    recipe: Recipe
    classifier: Optional[Classifier] = None
    scores: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.classifier:
            needed = {band.name for band in self.recipe.inputs}
            expect(needed <= set(self.recipe.outputs), "recipe outputs")
            expect(self.classifier.fills.size <= len(self.recipe.outputs), "recipe outputs")

    @property
    def margin(self) -> int:
        return sum(step.margin for step in self.classifier.after) if self.classifier else 0

    def classes(self, block: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """The classes of `predict`, which many predictors find sooner without scores."""
        if self.margin:
            return self.predict(block, wanted).classes
        classifier, values, valid = self._valid_values(block, wanted)
        return _as_image(classifier.predictor.best(values)[None], valid, NODATA)[0]

    def predict(self, block: np.ndarray, wanted: np.ndarray | None = None) -> Prediction:
        """Classify a block of the recipe's outputs that has the model's margin around it.

        Pixels outside `wanted` are treated as nodata.
        """
        classifier, values, valid = self._valid_values(block, wanted)
        if not classifier.after:
            return decide(_as_image(classifier.predictor.scores(values), valid))
        scores, guides = (
            _as_image(own, valid) for own in classifier.predictor.guided_scores(values)
        )
        for step in classifier.after:
            scores, guides = step.apply(scores, guides), trimmed(guides, step.margin)
        return decide(scores)

    def _valid_values(
        self, block: np.ndarray, wanted: np.ndarray | None
    ) -> tuple[Classifier, np.ndarray, np.ndarray]:
        classifier = self.classifier
        if classifier is None:
            raise ValueError("This model only computes features.")
        valid = valid_pixels(self.recipe, block)
        valid = valid if wanted is None else valid & wanted
        values = block[: classifier.fills.size].reshape(classifier.fills.size, -1)
        values = values if valid.all() else values.compress(valid.ravel(), axis=1)
        return classifier, filled(values, classifier.fills), valid


def _as_image(found: np.ndarray, valid: np.ndarray, gap: float = np.nan) -> np.ndarray:
    """From (layers, valid pixels) to (layers, rows, columns)."""
    if valid.all():
        return found.reshape(-1, *valid.shape)
    image = np.full((len(found), *valid.shape), gap, found.dtype)
    for layer, own in zip(image, found):
        layer[valid] = own
    return image


def valid_pixels(recipe: Recipe, block: np.ndarray) -> np.ndarray:
    """Where every input band has a value. `block` holds the recipe's outputs."""
    gaps = np.zeros(block.shape[1:], bool)
    for band in recipe.inputs:
        gaps |= np.isnan(block[recipe.outputs.index(band.name)])
    return ~gaps


def filled(values: np.ndarray, fills: np.ndarray) -> np.ndarray:
    if not values.size or not np.isnan(values.min()):
        return values
    return np.where(np.isnan(values), fills[:, None], values)
