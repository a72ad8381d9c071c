"""How far predictions lie from what was observed."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np


class Scores(NamedTuple):
    """`mape` leaves out rows whose target is 0. `bias` is the mean of predicted minus observed.

    The relative RMSE and bias are proportions of the observed mean.
    """

    rows: int
    r2: float
    mse: float
    rmse: float
    mae: float
    mape: float
    mse_over_mean: float
    mae_over_mean: float
    bias: float
    relative_rmse: float
    relative_bias: float


def score(observed: np.ndarray, predicted: np.ndarray) -> Scores:
    """Compute the scores of a regression. A score that is undefined is NaN."""
    errors, mean = predicted - observed, float(observed.mean())
    mse, mae = float(np.mean(errors**2)), float(np.abs(errors).mean())
    proportions = np.abs(errors[observed != 0] / observed[observed != 0])
    return Scores(
        observed.size,
        1 - mse / float(observed.var()) if np.ptp(observed) else math.nan,
        mse,
        math.sqrt(mse),
        mae,
        float(proportions.mean()) if proportions.size else math.nan,
        mse / mean if mean else math.nan,
        mae / mean if mean else math.nan,
        float(errors.mean()),
        math.sqrt(mse) / abs(mean) if mean else math.nan,
        float(errors.mean()) / abs(mean) if mean else math.nan,
    )
