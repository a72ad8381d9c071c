"""The regressors that are written here, beside their equals in scikit-learn.

Each fits a generated table and predicts a tenth as many new rows, as one fold of a
cross-validation does. Times are processor seconds on one thread.
"""

import time
from functools import partial

import numpy as np
from harness import heading, row, seconds, times_faster
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

from canopymap.algorithms.context import RunContext
from canopymap.algorithms.estimators.boosting import GradientBoosting
from canopymap.algorithms.estimators.neighbours import Neighbours
from canopymap.algorithms.estimators.ridge import PENALTIES, Ridge
from canopymap.algorithms.learning.dataset import Dataset

SIZES = ((800, 20), (5000, 40), (36000, 60))
PAIRS = {
    "gradient boosting": (
        GradientBoosting(),
        HistGradientBoostingRegressor(
            max_iter=300, learning_rate=0.03, max_depth=4, min_samples_leaf=10, early_stopping=False
        ),
    ),
    "ridge": (Ridge(), RidgeCV(PENALTIES)),
    "k-NN": (Neighbours(10), KNeighborsRegressor(10)),
}


def table(rows, fields):
    """The training features and target, and the features of the new rows."""
    random = np.random.default_rng(0)
    x = random.normal(size=(rows + rows // 10, fields)).astype(np.float32)
    y = x[:, :5].sum(axis=1) + x[:, 5] * x[:, 6] + random.normal(size=len(x))
    return x[:rows], y[:rows], x[rows:]


def with_ours(estimator, x, y, new):
    samples, new = Dataset.of(x.T.copy(), y), new.T.copy()
    began = time.process_time()
    estimator.fit(samples, 0, RunContext()).predictor.decision_function(new)
    return time.process_time() - began


def with_scikit_learn(estimator, x, y, new):
    began = time.process_time()
    estimator.fit(x, y).predict(new)
    return time.process_time() - began


def main():
    heading(
        "Fitting and predicting, in processor seconds",
        *("Regressor", "Rows × fields", "CanopyMap", "scikit-learn", "Faster by"),
    )
    for name, (ours, theirs) in PAIRS.items():
        with_ours(ours, *table(*SIZES[0]))  # compiles the kernels
        for rows, fields in SIZES:
            data = table(rows, fields)
            with threadpool_limits(1):
                own = seconds(partial(with_ours, ours, *data))
                rival = seconds(partial(with_scikit_learn, theirs, *data))
            row(name, f"{rows:,} × {fields}", own, rival, times_faster(rival, own))
