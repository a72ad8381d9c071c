"""Per-stand statistics of an image's features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..features.aspect import AspectParts
from ..features.builder import RecipeBuilder
from ..features.choice import TEXTURE_COMPONENTS, FeatureChoice
from ..features.one_hot import OneHot
from ..features.reader import FeatureReader
from ..model.aggregation import (
    ANGLE,
    MAJORITY,
    RECIPE_ID_FIELD,
    Aggregation,
    StandField,
    bands_of,
    recipe_id_of,
)
from ..model.domain_check import fit_domain, require_like_training
from ..model.model import Model
from ..options import STATISTICS, unique_names
from ..raster.scene import Scene
from ..samples.rasterise import rasterise_with_areas
from .circles import is_point, plot_shapes
from .zonal import summarise


@dataclass(frozen=True)
class StandChoice(FeatureChoice):
    """`component_bands` is a typed list: the bands whose principal components the textures read."""

    component_bands: str = ""

    def textured_bands(
        self, builder: RecipeBuilder, components: int = TEXTURE_COMPONENTS
    ) -> list[str]:
        bands = self.component_bands or self.bands
        return FeatureChoice.textured_bands(replace(self, bands=bands), builder, components)


@dataclass(frozen=True)
class StandValues:
    """The statistics of the stands. `columns` has, for each field, one value per stand.

    `cover` is the proportion of each stand that has data.
    """

    columns: dict[str, np.ndarray]
    pixels: np.ndarray
    cover: np.ndarray
    recipe_id: str

    @property
    def with_counts(self) -> dict[str, np.ndarray]:
        columns = {**self.columns, "pixels": self.pixels, "data_share": self.cover.round(3)}
        if self.recipe_id:
            columns[RECIPE_ID_FIELD] = np.full(self.pixels.size, self.recipe_id, object)
        return columns


def fit_stand_features(
    scene: Scene,
    shapes: Sequence[bytes],
    choice: FeatureChoice,
    statistics: Sequence[str] = ("mean",),
    min_cover: float = 0,
    context: RunContext | None = None,
    with_domain: bool = True,
    plot_radius: float | None = None,
) -> tuple[Model, StandValues]:
    """Fit the features on the image, and measure them under `shapes`, which are WKB in its CRS.

    Only a model that will be applied to another image needs its domain. Points are measured as
    circles of `plot_radius` metres.
    """
    context = context or RunContext()
    plot_radius = plot_radius if any(map(is_point, shapes)) else None
    shapes = plot_shapes(shapes, scene.grid, plot_radius)
    builder = RecipeBuilder(scene, context.part(0, 0.1))
    fields = _fields(choice.build(builder), statistics, builder)
    recipe = builder.recipe(bands_of(fields))
    domain = fit_domain(recipe, scene, context) if with_domain else None
    model = Model(recipe, None, Aggregation(fields), recipe_id_of(recipe), domain=domain)
    measured = _measure(model, builder.reader, shapes, min_cover, context.part(0.1, 1))
    sizes = (measured.pixels / np.maximum(measured.cover, 1e-9))[measured.pixels > 0]
    median_size = float(np.median(sizes)) if sizes.size else 1.0
    aggregation = Aggregation(fields, median_size, plot_radius=plot_radius)
    return replace(model, aggregation=aggregation), measured


def repeat_stand_features(
    scene: Scene,
    shapes: Sequence[bytes],
    model: Model,
    by_position: bool = False,
    min_cover: float = 0,
    context: RunContext | None = None,
    allow_unlike: bool = False,
    plot_radius: float | None = None,
) -> StandValues:
    """Measure a saved model's fields, with the components and grey levels that it was fitted with.

    Without a `plot_radius`, points are measured as they were in training.
    """
    context = context or RunContext()
    reader = stand_reader(model, scene, by_position, allow_unlike, context)
    if plot_radius is None and (trained := model.aggregation):
        plot_radius = trained.plot_radius or (0 if trained.polygon_pixels == 1 else None)
    shapes = plot_shapes(shapes, scene.grid, plot_radius)
    return _measure(model, reader, shapes, min_cover, context)


def stand_reader(
    model: Model, scene: Scene, by_position: bool, allow_unlike: bool, context: RunContext
) -> FeatureReader:
    """A reader of the model's features, after a check that the image suits the model."""
    if not model.polygon_fields:
        raise CanopyError(
            "This model does not know how its fields come from an image. Train it with the Model "
            "of 'Stand features' as its Recipe, or give only a table that has the fields."
        )
    reader = model.recipe.reader(scene, context, by_position)
    require_like_training(model, reader.scene, scene.grid.window, allow_unlike, context)
    return reader


def _fields(
    bands: Sequence[str], statistics: Sequence[str], builder: RecipeBuilder
) -> tuple[StandField, ...]:
    image = builder.scene.image
    # 'Band 1' says nothing about a canopy height model; its file's name does.
    single_band = len(image.bands) == 1 and not image.bands[0].label
    titles = {image.bands[0].name: image.layer_name} if single_band else {}
    aspects = [step for step in builder.reader.steps if isinstance(step, AspectParts)]
    parts = {name for step in aspects for name in step.names}
    encodings = [step for step in builder.reader.steps if isinstance(step, OneHot)]
    encodings = [step for step in encodings if step.names[0] in bands]
    indicators = {name for step in encodings for name in step.names}
    fields = [
        StandField(f"{titles.get(band, band)} {STATISTICS[statistic]}", (band,), statistic)
        for band in bands
        for statistic in (("mean",) if band in parts else statistics)
        if band not in indicators
    ]
    for step in encodings:
        title = titles.get(step.inputs[0], step.inputs[0])
        fields.append(StandField(f"{title} majority", tuple(step.names), MAJORITY, step.codes))
        fields += [
            StandField(f"{title} {code} proportion", (name,), "mean")
            for code, name in zip(step.codes, step.names)
        ]
    fields += [StandField(f"{step.inputs[0]} mean", tuple(step.names), ANGLE) for step in aspects]
    limits.require_range("The number of new fields", len(fields), 1, limits.STAND_FIELDS)
    # Words joined by underscores need no quotes in an expression, or in a typed list.
    names = unique_names(_joined(field.name) for field in fields)
    return tuple(replace(field, name=_joined(name)) for field, name in zip(fields, names))


def _joined(title: str) -> str:
    return re.sub(r"\W+", "_", title.replace("×", "x")).strip("_")


def _measure(
    model: Model,
    reader: FeatureReader,
    shapes: Sequence[bytes],
    min_cover: float,
    context: RunContext,
) -> StandValues:
    limits.require_range("The minimum cover, in per cent,", 100 * min_cover, 0, 100)
    coverage, overhanging = rasterise_with_areas(shapes, reader.scene.grid, context.part(0, 0.3))
    runs, inputs = coverage.runs, [band.name for band in model.recipe.inputs]
    measured = summarise(
        reader, model.polygon_fields, inputs, runs, len(shapes), context.part(0.3, 1)
    )
    if np.isnan(measured.values).all():
        raise CanopyError(
            f"No stand lies on data of '{reader.scene.image.name}'. Check the layers' CRS, the "
            "mask, and the stands' filter or selection."
        )
    sizes = np.maximum(np.bincount(runs.owner, runs.stop - runs.start, len(shapes)), overhanging)
    cover = measured.pixels / np.maximum(sizes, 1)
    empty = np.isnan(measured.values).all(axis=0)
    low_cover = ~empty & (cover < min_cover)
    measured.values[:, low_cover] = np.nan
    for rows, what in (
        (coverage.dimensions < 0, "no geometry, and got no values"),
        (empty & (coverage.dimensions >= 0), "no pixel with data, and got no values"),
        (low_cover, f"data under less than {min_cover:.0%} of the area, and got no values"),
        (~empty & ~low_cover & (cover < 0.995), "data under only part of the area, which was used"),
        (
            np.isin(np.arange(len(shapes)), measured.estimated) & ~low_cover,
            "no clear pixel on some dates, whose values were estimated from the other dates",
        ),
    ):
        if rows.any():
            context.warn(
                f"{counted(int(rows.sum()), 'stand')} had {what} (rows "
                f"{comma_list(np.flatnonzero(rows) + 1, 8)})."
            )
    columns = {field.name: values for field, values in zip(model.polygon_fields, measured.values)}
    return StandValues(columns, measured.pixels, cover, model.recipe_id)
