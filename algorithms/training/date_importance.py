"""Which dates of a series separate the classes."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..estimators.forest import RandomForest
from ..features.reader import FeatureReader
from ..features.recipe import Recipe
from ..learning.dataset import Dataset
from ..raster.scene import Scene
from ..samples.patches import PatchReader
from .trainer import values_at


class DateImportance(NamedTuple):
    """`clear` is a proportion of the training pixels. The `importance` of all dates sums to 1."""

    date: str
    clear: float
    importance: float


def date_importances(
    recipe: Recipe, scene: Scene, samples: Dataset, context: RunContext
) -> list[DateImportance]:
    """The importance of each date in a forest on the measured values, so it suits every classifier.

    A cloudy value is replaced by that of a random pixel. An estimate would credit the date with
    what the other dates show.
    """
    if recipe.gap_filling is None:
        return []
    bands, dates = recipe.gap_filling.bands, np.array(recipe.gap_filling.dates)
    samples, generator = samples.thinned(500), np.random.default_rng(0)
    patches = PatchReader(FeatureReader(scene.with_gap_filling(None)), bands)
    values = values_at(patches, len(bands), np.asarray(samples.positions), context)
    clear = ~np.isnan(values)
    for band, known in zip(values, clear):
        band[~known] = generator.choice(band[known], np.count_nonzero(~known)) if known.any() else 0
    forest = RandomForest(64, min_samples_leaf=3)
    fit = forest.fit(replace(samples, features=values, feature_names=bands), 0, context, True)
    importance = np.asarray(fit.feature_importances)
    importance = importance / (importance.sum() or 1)
    return [
        DateImportance(date, clear[dates == date].mean(), importance[dates == date].sum())
        for date in dict.fromkeys(dates.tolist())
    ]
