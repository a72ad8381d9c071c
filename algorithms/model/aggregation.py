"""How the fields of a polygon come from the features of its pixels."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Optional

from ..features.recipe import Recipe
from ..options import STATISTICS
from ..stored import Stored, encode, expect

# The direction of the mean of (sine, cosine), in degrees from north.
ANGLE = "angle"
# The most frequent code of a categorical band, from the bands of its one-hot encoding.
MAJORITY = "majority"
# The field that holds a model's recipe id, in the stands that it measured.
RECIPE_ID_FIELD = "recipe_id"
SHAPE_MEASURES = ("logarithm of the area", "width to length", "compactness")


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


@dataclass(frozen=True)
class Aggregation(Stored):
    """The statistics that are taken under each polygon. `polygon_pixels` is the median polygon's size.

    `with_shape` adds the measures of each polygon's shape, after the fields. `plot_radius` is the
    radius in metres with which points were measured.
    """

    kind = "aggregation"
    fields: tuple[StandField, ...]
    polygon_pixels: float = 1.0
    with_shape: bool = False
    plot_radius: Optional[float] = None

    def __post_init__(self) -> None:
        expect(self.fields and self.polygon_pixels >= 1, "aggregation")

    @property
    def names(self) -> list[str]:
        names = [field.name for field in self.fields]
        return [*names, *SHAPE_MEASURES] if self.with_shape else names


def recipe_id_of(recipe: Recipe) -> str:
    """A short hash of the fitted steps, or an empty string for a recipe with no steps."""

    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    steps = encode(recipe.steps, lambda array: digest(array.tobytes()))
    return "r" + digest(repr(steps).encode())[:8] if steps else ""


def bands_of(fields: Collection[StandField]) -> list[str]:
    """The bands that the fields read, each once and in order."""
    return list(dict.fromkeys(band for field in fields for band in field.bands))
