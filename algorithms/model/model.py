"""A model: a recipe, a predictor, steps after it, a legend and its scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Optional

import numpy as np

from ..features.reader import trimmed
from ..features.recipe import Recipe
from ..kernels import kernel
from ..learners.learner import Predictor
from ..legend import Legend
from ..stored import Stored, expect, expect_array

NODATA = -1


@dataclass(frozen=True, eq=False)
class Refinement(Stored):
    """A step after the predictor. It reads the class scores and the predictor's guides."""

    @property
    def margin(self) -> int:
        raise NotImplementedError

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        """Scores without the margin. NaN marks pixels that have none."""
        raise NotImplementedError


class Prediction(NamedTuple):
    """`classes` are legend indices; one past the last is unclassified, and `NODATA` is nodata."""

    classes: np.ndarray
    confidence: np.ndarray
    scores: np.ndarray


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

    def predict(
        self, block: np.ndarray, wanted: np.ndarray | None = None, with_scores: bool = False
    ) -> Prediction:
        """Classify a block of the recipe's outputs that has the model's margin around it.

        Pixels outside `wanted` are treated as nodata. Without `with_scores`, only the classes
        are sure to be right.
        """
        classifier = self.classifier
        if classifier is None:
            raise ValueError("This model only computes features.")
        valid = valid_pixels(self.recipe, block)
        valid = (valid if wanted is None else valid & wanted).ravel()
        values = block[: classifier.fills.size].reshape(classifier.fills.size, -1)
        values = filled(values if valid.all() else values.compress(valid, axis=1), classifier.fills)
        predictor = classifier.predictor

        def as_image(found: np.ndarray) -> np.ndarray:
            if not valid.all():
                known, found = found, np.full((len(found), valid.size), np.nan, np.float32)
                for row, own in zip(found, known):
                    row[valid] = own
            return found.reshape(-1, *block.shape[1:])

        if not classifier.after:
            return decide(
                as_image((predictor.scores if with_scores else predictor.ranking)(values))
            )
        scores, guides = map(as_image, predictor.guided_scores(values))
        for step in classifier.after:
            scores, guides = step.apply(scores, guides), trimmed(guides, step.margin)
        return decide(scores)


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


def decide(scores: np.ndarray) -> Prediction:
    """The best class of each pixel; a tie goes to the first."""
    classes, confidence = (
        np.empty(scores.shape[1:], np.int16),
        np.empty(scores.shape[1:], np.float32),
    )
    flat = np.ascontiguousarray(scores).reshape(len(scores), classes.size)
    _pick_best(flat, classes.ravel(), confidence.ravel())
    return Prediction(classes, confidence, scores)


@kernel
def _pick_best(scores: np.ndarray, classes: np.ndarray, best: np.ndarray) -> None:
    for i in range(best.size):
        missing = np.isnan(scores[0, i])
        best[i] = np.nan if missing else 0
        classes[i] = NODATA if missing else len(scores)
    for index in range(len(scores)):
        for i in range(best.size):
            better = scores[index, i] > best[i]
            classes[i] = index if better else classes[i]
            best[i] = scores[index, i] if better else best[i]
