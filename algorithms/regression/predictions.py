"""The fields that a regression adds to the rows of a table."""

from __future__ import annotations

import numpy as np

from ..errors import comma_list
from ..learning.cross_validation import TEST
from ..model.regression import IntervalPredictions, Regression
from .fitting import Observations


def training_columns(
    regression: Regression,
    every: Observations,
    usable: np.ndarray,
    held_out: np.ndarray,
    fold: np.ndarray,
) -> dict[str, np.ndarray]:
    """A tested row shows its held-out prediction, so that the layer's errors are honest ones."""
    values = every.values_for(regression)
    predicted, source = np.full(len(every), np.nan), np.full(len(every), "not trained on", object)
    predicted[usable] = held_out
    source[usable] = [{TEST: "test", 0: "trained on"}.get(n) or f"fold {n}" for n in fold.tolist()]
    untested = np.isnan(predicted)
    predicted[untested] = regression.estimate(values[:, untested]).predicted
    found = IntervalPredictions(
        predicted, *regression.bounds(predicted), regression.scaling.outside(values)
    )
    return {
        **prediction_columns(regression, found),
        "residual": every.target - predicted,
        "held_out": source,
    }


def prediction_columns(regression: Regression, found: IntervalPredictions) -> dict[str, np.ndarray]:
    flagged, names = found.outside.any(axis=0), np.array(regression.names)
    where = np.full(flagged.size, None)
    where[flagged] = [comma_list(names[own], 5) for own in found.outside.T[flagged]]
    return {
        "predicted": found.predicted,
        "pred_low": found.low,
        "pred_high": found.high,
        "outside": flagged.astype(int),
        "outside_in": where,
    }
