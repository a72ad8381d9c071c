"""Training when an extra layer or the elevation model covers only part of the image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..features.recipe import Recipe
from ..learning.dataset import FEW_PIXELS, Dataset

# Each combination of missing layers costs one more training run.
_MAX_COMBINATIONS = 3


def optional_layers(recipe: Recipe, features: Sequence[str]) -> tuple[str, ...]:
    """The layers that a pixel can be classified without: all but the first, if it gives a feature."""
    layers = tuple(recipe.input_rows)[1:]
    # The other dates of the first layer are filled, so they have a value wherever it has one.
    unfilled = {band.layer for band in recipe.inputs if band.name not in recipe.series}
    if recipe.inputs[0].layer not in unfilled:
        layers = tuple(layer for layer in layers if layer in unfilled)
    return layers if len(recipe.features_from(layers, features)) < len(features) else ()


def common_gaps(missing: dict[str, np.ndarray]) -> list[tuple[str, ...]]:
    """The most common combinations of missing layers, with the fewest layers first."""
    table = np.array([*missing.values()])
    if not table.any():
        return []
    combinations, counts = np.unique(table[:, table.any(axis=0)].T, axis=0, return_counts=True)
    common = combinations[np.argsort(-counts, kind="stable")[:_MAX_COMBINATIONS]]
    return sorted((tuple(np.array([*missing])[lacks].tolist()) for lacks in common), key=len)


def complete_samples(samples: Dataset, missing: dict[str, np.ndarray], recipe: Recipe) -> Dataset:
    """The samples that have a value in each of these layers.

    A class with too few of those keeps all its samples. They take their missing values from random
    samples of any class, so that a missing value cannot become a sign of that class.
    """
    incomplete = np.any([*missing.values()], axis=0)
    if not incomplete.any():
        return samples
    values, generator = samples.features.copy(), np.random.default_rng(0)
    for layer, lacks in missing.items():
        if not lacks.all():
            rows = recipe.features_from([layer], samples.feature_names)
            donors = generator.choice(np.flatnonzero(~lacks), np.count_nonzero(lacks))
            values[np.ix_(rows, lacks)] = values[np.ix_(rows, donors)]
    complete_counts = np.bincount(samples.target, ~incomplete, len(samples.class_names))
    scarce = complete_counts < np.minimum(FEW_PIXELS, samples.class_counts)
    return replace(samples, features=values).where(~incomplete | scarce[samples.target])
