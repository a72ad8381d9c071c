"""A model: a recipe, an optional aggregation over polygons, an estimator, and named outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from .. import limits
from ..features.enlargement import enlarge
from ..features.reader import trimmed
from ..features.recipe import Recipe
from ..learning.decision import NODATA, Prediction, decide
from ..learning.estimator import Predictor, Refinement
from ..legend import Legend
from ..raster.window import Window
from ..stored import Stored, expect, expect_array
from .aggregation import Aggregation, StandField, bands_of
from .crowns import CrownModel
from .domain import Domain
from .fitted import FittedEstimator
from .regression import Regression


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

    With a `cell_size` over 1, only the middle pixel of each cell is predicted and refined, and the
    scores are interpolated between those. With a `threshold`, the second of two classes is mapped
    wherever its score is higher than that.
    """

    kind = "classifier"
    outputs = ("confidence", "probabilities", "score")
    predictor: Predictor
    fills: np.ndarray
    after: tuple[Refinement, ...]
    legend: Legend
    fallbacks: tuple[Fallback, ...] = ()
    cell_size: int = 1
    threshold: Optional[float] = None

    def __post_init__(self) -> None:
        expect(self.cell_size in (1, 2, 4, 8, 16), "cell size")
        expect(all(step.fits(len(self.legend)) for step in self.after), "refinement")
        if self.threshold is not None:
            expect(len(self.legend) == 2, "threshold")
            limits.require_range("The threshold", self.threshold, 0.001, 0.999)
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
    only a table has an empty recipe. `recipe_id` differs even for the same steps, if they were
    fitted on another image.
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
        elif self.classifier and self.aggregation:
            expect(self.classifier.fills.size == len(self.aggregation.names), "aggregation")
        expect(not self.crowns or self.crowns.reads(len(self.recipe.outputs)), "recipe outputs")
        if self.domain:
            inputs = {band.name for band in self.recipe.inputs}
            expect(all(inputs.issuperset(layer.bands) for layer in self.domain.layers), "domain")
            if area := self.domain.applicability:
                expect(self.classifier and area.means.size == self.classifier.fills.size, "domain")

    @property
    def classifier(self) -> Classifier | None:
        return self.estimator if isinstance(self.estimator, Classifier) else None

    @property
    def regression(self) -> Regression | None:
        return self.estimator if isinstance(self.estimator, Regression) else None

    @property
    def crowns(self) -> CrownModel | None:
        return self.estimator if isinstance(self.estimator, CrownModel) else None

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
        if not self.classifier:
            return 0
        cells, size = sum(step.margin for step in self.classifier.after), self.classifier.cell_size
        return cells if size == 1 else (cells + 1) * size

    def predict(
        self, block: np.ndarray, window: Window, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """The classes of `predict_with_scores`, which many predictors find sooner without scores."""
        if self.margin or self._classifier.after or self._classifier.threshold:
            return self.predict_with_scores(block, window, wanted).classes
        parts = self._parts(block, wanted)
        classes = [(at, predictor.predict(values)[None]) for at, predictor, values in parts]
        return _as_image(classes, NODATA)[0]

    def predict_with_scores(
        self, block: np.ndarray, window: Window, wanted: np.ndarray | None = None
    ) -> Prediction:
        """Classify `window`, from a block of the recipe's outputs with the model's margin around it.

        Pixels of the block outside `wanted` are treated as nodata.
        """
        classifier = self._classifier
        if classifier.cell_size == 1:
            scores = self._scores(block, wanted, classifier.after)
        else:
            scores = self._interpolated_scores(block, window, wanted)
        found = decide(scores)
        if classifier.threshold is None:
            return found
        above = scores[1] > classifier.threshold
        classes = np.where(found.classes == NODATA, found.classes, above)
        return Prediction(classes, np.where(above, scores[1], scores[0]), scores)

    def unsmoothed_scores(self, block: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """The scores of each pixel by itself, so the block needs no margin."""
        return self._scores(block, wanted, [s for s in self._classifier.after if not s.margin])

    @property
    def _classifier(self) -> Classifier:
        if self.classifier is None:
            raise ValueError("This model has no classifier.")
        return self.classifier

    def _scores(
        self, block: np.ndarray, wanted: np.ndarray | None, after: Sequence[Refinement]
    ) -> np.ndarray:
        parts = self._parts(block, wanted)
        if not after:
            return _as_image([(at, each.decision_function(values)) for at, each, values in parts])
        found = [(at, *each.guided_scores(values)) for at, each, values in parts]
        scores, guides = (_as_image([(part[0], part[n]) for part in found]) for n in (1, 2))
        for step in after:
            scores, guides = step.apply(scores, guides), trimmed(guides, step.margin)
        return scores

    def _interpolated_scores(
        self, block: np.ndarray, window: Window, wanted: np.ndarray | None
    ) -> np.ndarray:
        size, after, margin = self._classifier.cell_size, self._classifier.after, self.margin
        # Cells are counted from the image's corner, so that tiles cannot change the map.
        row, column = ((size // 2 - start) % size for start in (window.top, window.left))
        lattice = np.s_[..., row::size, column::size]
        cells = self._scores(block[lattice], None if wanted is None else wanted[lattice], after)
        scores = np.empty((len(cells), *window.shape), np.float32)
        enlarge(np.fmax(cells, np.float32(0)), size, (row - size, column - size), scores)
        inner = trimmed(block, margin)
        inner_wanted = None if wanted is None else trimmed(wanted, margin)
        mapped = np.any([at for at, _ in self._coverage(inner, inner_wanted)], axis=0)
        # Cells of nodata score 0, so dividing by the total leaves them out.
        total = sum(scores[1:], scores[0])
        scores /= np.where(mapped & (total > 0), total, np.float32("nan"))
        between_cells = mapped & (total == 0)
        if between_cells.any():
            np.copyto(scores, self.unsmoothed_scores(inner, between_cells), where=between_cells)
        return scores

    def _coverage(
        self, block: np.ndarray, wanted: np.ndarray | None
    ) -> list[tuple[np.ndarray, Fallback]]:
        """The pixels that each predictor takes. The first is listed even if it takes none."""
        classifier, missing = self._classifier, missing_layers(self.recipe, block)
        left = np.ones(block.shape[1:], bool) if wanted is None else wanted.copy()
        coverage: list[tuple[np.ndarray, Fallback]] = []
        for each in (Fallback((), (), classifier.predictor), *classifier.fallbacks):
            taken = left.copy()
            for layer in missing.keys() - set(each.layers):
                taken &= ~missing[layer]
            if taken.any() or not coverage:
                coverage.append((taken, each))
                left &= ~taken
        return coverage

    def _parts(
        self, block: np.ndarray, wanted: np.ndarray | None
    ) -> list[tuple[np.ndarray, Predictor, np.ndarray]]:
        """For each predictor that takes pixels: their mask, the predictor, and their features."""
        fills, parts = self._classifier.fills, []
        features = block[: fills.size].reshape(fills.size, -1)
        for taken, each in self._coverage(block, wanted):
            values = features if taken.all() else features.compress(taken.ravel(), axis=1)
            values = without_features(values, each.ignored, fills)
            parts.append((taken, each.predictor, filled(values, fills)))
        return parts


def _as_image(parts: list[tuple[np.ndarray, np.ndarray]], nodata: float = np.nan) -> np.ndarray:
    """From pairs of a mask and (layers, its pixels) to (layers, rows, columns)."""
    at, found = parts[0]
    if at.all():
        return found.reshape(-1, *at.shape)
    image = np.full((len(found), *at.shape), nodata, found.dtype)
    for at, found in parts:
        for layer, values in zip(image, found):
            layer[at] = values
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
