"""Joins the model that measures stands to the regression on their fields."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import CanopyError
from ..features.band_matching import InputBand
from ..model.aggregation import StandField, bands_of
from ..model.file import load_model
from ..model.model import Model
from ..model.regression import Regression
from ..options import STATISTICS, normalised_name


def load_stand_model(path: str) -> Model:
    """Load a model, and refuse one that works on pixels and not on stands."""
    model = load_model(path)
    if not (model.aggregation or model.regression):
        raise CanopyError(
            f"'{Path(path).name}' is a model of pixels, for 'Apply model'. This tool takes the "
            "Model output of 'Stand features' or of 'Train regression'."
        )
    if model.classifier:
        raise CanopyError(f"'{Path(path).name}' classifies objects. Give it to 'Classify objects'.")
    return model


def require_regression(model: Model) -> Regression:
    """The model's regression, or an error if it has none."""
    if model.regression is None:
        raise CanopyError(
            "This model only computes stand features. Give it to 'Train regression' as its Recipe, "
            "and use that tool's Model here."
        )
    return model.regression


def narrowed(model: Model, names: Sequence[str]) -> Model | None:
    """The part of the model that measures the fields in `names`, under the spelling in `names`."""
    wanted = {normalised_name(name): name for name in names}
    named = ((field, wanted.get(normalised_name(field.name))) for field in model.polygon_fields)
    fields = tuple(replace(field, name=name) for field, name in named if name)
    if not (model.aggregation and fields):
        return None
    recipe = model.recipe.pruned(bands_of(fields))
    domain = model.domain and model.domain.for_bands([band.name for band in recipe.inputs])
    aggregation = replace(model.aggregation, fields=fields)
    return Model(recipe, None, aggregation, model.recipe_id if recipe.steps else "", domain=domain)


def predictors_for(model: Model, target: str) -> list[str]:
    """The fields that share no input band with `target`, and so cannot leak it.

    Angles are left to their sines and cosines, and majority codes to their proportions.
    """

    def inputs(fields: Sequence[StandField]) -> set[InputBand]:
        return set(model.recipe.pruned(bands_of(fields)).inputs)

    fields = model.polygon_fields
    leaky = inputs(
        [each for each in fields if normalised_name(each.name) == normalised_name(target)]
    )
    return [
        f.name for f in fields if f.statistic in STATISTICS and not (leaky and leaky & inputs([f]))
    ]
