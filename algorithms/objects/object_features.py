"""What describes an object: the statistics of features under it, and its shape."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..estimators.centres import SpectralAngle
from ..estimators.views import ViewsClassifier
from ..features.brightness import BrightnessNormalisation
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice, continuous_bands, encoded_bands, terrain_features
from ..features.multiscale import MultiScale
from ..features.reader import FeatureReader
from ..learning.estimator import Estimator
from ..model.aggregation import SHAPE_MEASURES, Aggregation, StandField, bands_of
from ..model.model import Model
from ..options import STATISTICS
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.rasterise import Runs, rasterise
from ..stands.zonal import summarise
from ..training.scales import COMPONENTS, ImageScale

_TEXTURED_COMPONENTS, _TEXTURED_EXTRA_BANDS, _FINE_SCALES = 2, 4, 4
_SPREAD = ("standard deviation", "minimum", "maximum")
# A batch of objects has at most so many objects, statistics and bytes of geometry.
_OBJECTS, _VALUES, _BYTES = 20_000, 1 << 20, 1 << 23
# The discriminants' shrinkage. Narrow bands differ little from their neighbours, and need less.
_SHRINKAGE, _HYPERSPECTRAL_SHRINKAGE = 0.1, 0.003


@dataclass(frozen=True)
class ObjectMethod:
    """How objects are classified. Without `features` or a `learner`, the defaults are used.

    Chosen `features` give their mean and standard deviation under each object.
    """

    features: FeatureChoice = field(default_factory=lambda: FeatureChoice(families=()))
    learner: Estimator | None = None
    with_shape: bool = True

    def design(self, builder: RecipeBuilder) -> tuple[Model, Estimator]:
        """Fit the features on the image. Return a model that only measures, and the estimator."""
        spectrum: list[StandField] = []
        with_shape = self.with_shape
        if isinstance(self.learner, SpectralAngle):  # an angle needs features of one unit
            bands = self.features.spectral_bands(builder)
            fields, with_shape = _fields(continuous_bands(builder, bands), ["mean"]), False
        elif self.features.families:
            fields = _fields(self.features.build(builder), ["mean", "standard deviation"])
        else:
            spectrum, fields = _automatic_fields(builder, self.features)
        aggregation = Aggregation((*spectrum, *fields), with_shape=with_shape)
        model = Model(builder.recipe(bands_of(aggregation.fields)), None, aggregation)
        count = len(aggregation.names)
        # Trees do better on a few components than on hundreds of nearly equal bands.
        for_trees = range(len(spectrum), count)
        shrinkage = _HYPERSPECTRAL_SHRINKAGE if spectrum else _SHRINKAGE
        automatic = ViewsClassifier(
            count, for_trees, trees=200, max_leaf=1, shrinkage=shrinkage, linear_weight=0.4
        )
        return model, self.learner or automatic


def _fields(bands: Sequence[str], statistics: Sequence[str]) -> list[StandField]:
    return [
        StandField(f"{band} {STATISTICS[statistic]}", (band,), statistic)
        for statistic in statistics
        for band in bands
    ]


def _automatic_fields(
    builder: RecipeBuilder, choice: FeatureChoice
) -> tuple[list[StandField], list[StandField]]:
    """The mean spectrum, if it has very many bands, and all other fields."""
    chosen = choice.spectral_bands(builder)
    imaged = continuous_bands(builder, [n for n in chosen if n in builder.image_bands] or chosen)
    others = [name for name in encoded_bands(builder, chosen) if name not in imaged]
    spectrum, means, textured = [], imaged, imaged
    if len(imaged) > 1:
        brightness, *normalised = builder.add(BrightnessNormalisation(tuple(imaged)))
        components = builder.components(normalised, min(COMPONENTS, len(imaged) - 1))
        spectrum = normalised if len(imaged) > COMPONENTS else []
        means = [brightness, *components, *([] if spectrum else normalised)]
        textured = [brightness, *components[:_TEXTURED_COMPONENTS]]
    extra = builder.scene.continuous_bands([name for name in others if name in chosen])
    textured = textured + extra[:_TEXTURED_EXTRA_BANDS]
    scales, energies = _FINE_SCALES if ImageScale.of(builder.scene.grid).is_fine else 1, []
    for band in textured:
        builder.add(pyramid := MultiScale.fit(builder, band, scales))
        # Each scale's energy is taken over the narrowest window, which stays inside the object.
        energies += [pyramid.names_at(level + 1)[-1] for level in range(scales)]
    fields = _fields([*means, *others, *terrain_features(builder), *energies], ["mean"])
    return _fields(spectrum, ["mean"]), fields + _fields(textured, _SPREAD)


class Measured(NamedTuple):
    """`values` is float32 (features, objects). An object that has no data has no `pixels`."""

    values: np.ndarray
    pixels: np.ndarray
    centres: np.ndarray
    runs: Runs


def batches(shapes: Sequence[bytes], features: int = 1) -> list[slice]:
    """Consecutive parts of `shapes`, which are small enough to measure at once."""
    costs = np.fromiter(map(len, shapes), float, len(shapes)) / _BYTES
    costs = np.maximum(costs, max(1 / _OBJECTS, features / _VALUES))
    firsts = np.flatnonzero(np.diff(np.cumsum(costs) // 1, prepend=-1)).tolist()
    return [*map(slice, firsts, [*firsts[1:], len(shapes)])]


def measure(
    model: Model, reader: FeatureReader, shapes: Sequence[bytes], context: RunContext
) -> Iterator[Measured]:
    """Measure the `shapes`, which are WKB in the image's CRS, batch by batch."""
    grid, fields, inputs = reader.scene.grid, model.polygon_fields, model.recipe.inputs
    # An object that an extra layer does not cover is classified from the image alone.
    needed = [band.name for band in inputs if band.layer == inputs[0].layer]
    for batch in batches(shapes, len(fields)):
        part = context.part(batch.start / len(shapes), batch.stop / len(shapes))
        runs, count = rasterise(shapes[batch], grid, part.part(0, 0.3)).runs, len(shapes[batch])
        summary = summarise(reader, fields, needed, runs, count, part.part(0.3, 1))
        values = summary.values
        sizes, centres, spreads = moments(runs, count, grid.width)
        if model.aggregation and model.aggregation.with_shape:
            values = np.concatenate([values, _shape_measures(sizes, spreads, grid)])
        yield Measured(values.astype(np.float32), summary.pixels, centres, runs)


def moments(runs: Runs, count: int, grid_width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each shape's pixels, its centre (row, column), and its covariance (shapes, 2, 2)."""
    lengths, (rows, left) = runs.stop - runs.start, np.divmod(runs.start, grid_width)
    sizes = np.bincount(runs.owner, lengths, count)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(runs.owner, lengths * values, count) / np.maximum(sizes, 1)

    middles = np.array([rows + 0.5, left + lengths / 2])
    centres = np.array([*map(mean, middles)])
    down, across = middles - centres[:, runs.owner]
    terms = (down**2 + 1 / 12, down * across, down * across, across**2 + lengths**2 / 12)
    return sizes, centres, np.column_stack([*map(mean, terms)]).reshape(-1, 2, 2)


def _shape_measures(sizes: np.ndarray, spreads: np.ndarray, grid: Grid) -> np.ndarray:
    """They come from moments and not from the perimeter, so a stepped outline does not change them."""
    row, column = grid.height // 2, grid.width // 2
    steps = grid.pixel_steps(Window(row, column, row + 1, column + 1)).reshape(2, 2)
    steps = steps if grid.crs else np.eye(2)
    narrow, wide = np.linalg.eigvalsh(steps.T @ spreads @ steps).T
    area = sizes * abs(np.linalg.det(steps))
    with np.errstate(invalid="ignore", divide="ignore"):
        measures = np.log(area), np.sqrt(narrow / wide), area / (2 * np.pi * (narrow + wide))
    # Without rounding, equal shapes would differ by tiny errors, which a classifier would magnify.
    return np.where(sizes > 0, measures, np.nan).round(4).reshape(len(SHAPE_MEASURES), -1)
