"""A model of stands: how their fields come from rasters, and a regression on those fields."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Optional

from ..features.recipe import InputBand, Recipe
from ..options import folded
from ..regression.options import STATISTICS
from ..stored import Stored, encode, expect
from .model import Model
from .regression import Regression

# The direction of the mean of (sine, cosine), in degrees from north.
ANGLE = "angle"
# The most frequent code of a categorical band, from the bands of its one-hot encoding.
MAJORITY = "majority"
# The field that holds a model's stamp, in the stands that it measured.
STAMP = "recipe_id"


@dataclass(frozen=True)
class StandField(Stored):
    """A statistic of one of the recipe's bands, of two for an angle, or of one for each code."""

    kind = "stand field"
    name: str
    bands: tuple[str, ...]
    statistic: str
    codes: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        expect(self.statistic in (*STATISTICS, ANGLE, MAJORITY), "statistic")
        count = {ANGLE: 2, MAJORITY: len(self.codes)}.get(self.statistic, 1)
        expect(self.bands and len(self.bands) == count, "statistic")


@dataclass(frozen=True, eq=False)
class StandModel(Model):
    """`stand_pixels` is the median stand's size. `pixel_area` is in square metres, or 0 if unknown.

    With no `fields`, nothing comes from rasters, and the recipe only names the table's columns.
    `stamp` tells these fitted steps from the same steps fitted on another image.
    """

    kind = "stand model"
    fields: tuple[StandField, ...] = ()
    stand_pixels: float = 1.0
    pixel_area: float = 0.0
    stamp: str = ""
    regression: Optional[Regression] = None

    def __post_init__(self) -> None:
        expect(self.classifier is None and (self.fields or self.regression), "stand model")
        expect(set(bands_of(self.fields)) <= set(self.recipe.outputs), "stand fields")
        expect(self.stand_pixels >= 1 and self.pixel_area >= 0, "stand size")

    @property
    def table_fields(self) -> list[str]:
        """The regression's fields that no raster gives."""
        made = {field.name for field in self.fields}
        return [
            name for name in (self.regression.names if self.regression else ()) if name not in made
        ]

    def narrowed(self, names: Sequence[str]) -> StandModel | None:
        """What computes those of `names` that come from rasters, under the spelling in `names`."""
        wanted = {folded(name): name for name in names}
        fields = tuple(
            replace(f, name=wanted[folded(f.name)]) for f in self.fields if folded(f.name) in wanted
        )
        if not fields:
            return None
        recipe = self.recipe.pruned(bands_of(fields))
        domain = self.domain and self.domain.for_bands([band.name for band in recipe.inputs])
        return replace(
            self,
            recipe=recipe,
            domain=domain,
            fields=fields,
            stamp=self.stamp if recipe.steps else "",
        )

    def predictors_for(self, target: str) -> list[str]:
        """The fields that share no input band with `target`, and so cannot give it away.

        Angles are left to their sines and cosines, in which 359° lies beside 1°, and majority
        codes to their proportions.
        """

        def inputs(fields: Sequence[StandField]) -> set[InputBand]:
            return set(self.recipe.pruned(bands_of(fields)).inputs) if fields else set()

        own = inputs([field for field in self.fields if folded(field.name) == folded(target)])
        plain = (field for field in self.fields if field.statistic in STATISTICS)
        return [field.name for field in plain if not own or not own & inputs([field])]


def regression_model(
    regression: Regression, features: StandModel | None, stamp: str, scores: dict
) -> StandModel:
    """Keeps only as much of the recipe as the regression reads. `stamp` is the table's own."""
    names = regression.names
    if needed := features and features.narrowed(names):
        return replace(needed, scores=scores, regression=regression)
    columns = (InputBand(name, "table", name, n, len(names)) for n, name in enumerate(names, 1))
    recipe = Recipe(tuple(columns), (), tuple(names))
    return StandModel(recipe, None, scores, stamp=stamp, regression=regression)


def stamp_of(recipe: Recipe) -> str:
    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    steps = encode(recipe.steps, lambda array: digest(array.tobytes()))
    return "r" + digest(repr(steps).encode())[:8] if steps else ""


def bands_of(fields: Collection[StandField]) -> list[str]:
    return list(dict.fromkeys(band for field in fields for band in field.bands))
