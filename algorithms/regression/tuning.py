"""The learners by name, and the search for their settings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from .. import limits
from ..errors import CanopyError
from ..learners.boosting import GradientBoosting
from ..learners.cat_boost import CatBoost
from ..learners.neighbour_mean import NearestRows
from ..learners.regression_forest import ExtraRegressionTrees, RegressionForest
from ..learners.regressor import Regressor, Rows, predict
from ..learners.ridge import Ridge
from ..learners.stacking import AutomaticBlend, Stack
from ..learners.support_vector_regression import SupportVectorRegression
from ..learners.xg_boost import XgBoost
from ..options import choose, split_list
from ..progress import Progress

REGRESSORS: dict[str, Regressor] = {
    "automatic": AutomaticBlend(),
    "k-NN": NearestRows(),
    "gradient boosting": GradientBoosting(),
    "random forest": RegressionForest(),
    "XGBoost": XgBoost(),
    "CatBoost": CatBoost(),
    "stack": Stack(),
    "ridge": Ridge(),
    "extra trees": ExtraRegressionTrees(),
    "SVR": SupportVectorRegression(),
}
_STACKED = ("CatBoost", "gradient boosting")
# Settings whose limits are whole numbers take only whole numbers.
_LIMITS: dict[str, tuple[float, float]] = {
    "trees": (1, limits.TREES),
    "depth": (1, 12),
    "leaf": (1, 10_000),
    "neighbours": (1, 1000),
    "rate": (0.001, 1.0),
    "subsample": (0.05, 1.0),
    "features": (0.01, 1.0),
    "cost": (0.001, 100.0),
    "gamma": (0.001, 100.0),
}
_MOST_TRIALS, _SEARCH_FOLDS, _SEARCH_ROWS = 200, 3, 6000
Grid = dict[str, Sequence[float]]


@dataclass(frozen=True)
class Tuning:
    """With `search`, each learner tries its own grid. What was `typed` for it replaces that."""

    search: bool = False
    typed: dict[str, Grid] = field(default_factory=dict)

    def tuned(self, name: str, rows: Rows, seed: int, progress: Progress) -> Regressor:
        """The learner with the settings that erred least, in folds of `rows` alone."""
        if name == "stack":
            return Stack(tuple(self.tuned(member, rows, seed, progress) for member in _STACKED))
        plain: Any = REGRESSORS[name]
        grid = self.typed.get(name, plain.grid if self.search else {})
        trials = [replace(plain, **dict(zip(grid, values))) for values in product(*grid.values())]
        if len(trials) == 1:
            return trials[0]
        rows, errors = rows.thinned(_SEARCH_ROWS, seed), np.zeros(len(trials))
        for held in rows.folds(_SEARCH_FOLDS, seed):
            training, test = rows.where(~held), rows.where(held)
            for index, trial in enumerate(trials):
                predicted = predict(trial.fit(training, seed, progress), test.values)
                errors[index] += np.sum((predicted - test.target) ** 2)
        return trials[errors.argmin()]


def described(learner: Regressor) -> str:
    if isinstance(learner, Stack):
        return "; ".join(
            f"{name}: {described(own)}" for name, own in zip(_STACKED, learner.members)
        )
    return ", ".join(f"{name} {value:g}" for name, value in vars(learner).items())


def read_grids(text: str) -> dict[str, Grid]:
    """From lines such as 'gradient boosting: depth = 2, 4; rate = 0.05'."""
    tunable = [name for name, learner in REGRESSORS.items() if _LIMITS.keys() & vars(learner)]
    grids: dict[str, Grid] = {}
    for line in filter(str.strip, text.splitlines()):
        typed_name, _, settings = line.partition(":")
        name = choose(typed_name.strip(), tunable, "Settings to try")
        grid = grids.setdefault(name, {})
        for setting in filter(str.strip, settings.split(";")):
            typed_key, _, values = setting.partition("=")
            key = choose(typed_key.strip(), vars(REGRESSORS[name]), f"Settings to try for {name}")
            grid[key] = [_setting(name, key, value) for value in split_list(values) or [""]]
        trials = prod(map(len, grid.values()))
        limits.require_range(f"The number of settings to try for {name}", trials, 1, _MOST_TRIALS)
    return grids


def _setting(learner: str, key: str, text: str) -> float:
    lowest, highest = _LIMITS[key]
    try:
        value = type(lowest)(text)
    except ValueError:
        raise CanopyError(
            f"Settings to try for {learner}: '{text}' is not a value for {key}. Write, for "
            "example, gradient boosting: depth = 2, 4; rate = 0.05"
        ) from None
    limits.require_range(f"'{key}' of {learner} (decimals take a point)", value, lowest, highest)
    return value
