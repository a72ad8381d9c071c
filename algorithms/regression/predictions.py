"""The fields that a regression adds to the rows of a table."""

from __future__ import annotations

import numpy as np

from ..errors import comma_list
from ..learning.cross_validation import TEST
from ..model.regression import IntervalPredictions, Regression
from .fitting import Observations


def training_columns(
    regression: Regression,
    all_rows: Observations,
    usable: np.ndarray,
    held_out: np.ndarray,
    fold: np.ndarray,
) -> dict[str, np.ndarray]:
    """The new fields of the training table.

    A tested row gets its held-out prediction, so that the residuals are not optimistic.
    """
    values = all_rows.values_for(regression)
    predicted = np.full(len(all_rows), np.nan)
    source = np.full(len(all_rows), "not trained on", object)
    predicted[usable] = held_out
    source[usable] = [{TEST: "test", 0: "trained on"}.get(n) or f"fold {n}" for n in fold.tolist()]
    untested = np.isnan(predicted)
    predicted[untested] = regression.estimate(values[:, untested]).predicted
    outside = regression.scaling.outside(values)
    predictions = IntervalPredictions(predicted, *regression.bounds(predicted), outside)
    columns = prediction_columns(regression, predictions)
    return {**columns, "residual": all_rows.target - predicted, "held_out": source}


def prediction_columns(
    regression: Regression, predictions: IntervalPredictions
) -> dict[str, np.ndarray]:
    """The prediction, its interval, and the fields that are outside the training range."""
    flagged, names = predictions.outside.any(axis=0), np.array(regression.names)
    where = np.full(flagged.size, None)
    where[flagged] = [comma_list(names[row], 5) for row in predictions.outside.T[flagged]]
    return {
        "predicted": predictions.predicted,
        "pred_low": predictions.low,
        "pred_high": predictions.high,
        "outside": flagged.astype(int),
        "outside_in": where,
    }
