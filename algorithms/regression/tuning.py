"""The grid search for the hyperparameters of a regressor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError
from ..estimators.stacking import Stack
from ..learning.cross_validation import CrossValidator
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator
from ..options import choose, split_list
from ..registry import REGRESSORS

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
_MAX_TRIALS, _SEARCH_FOLDS, _SEARCH_ROWS = 200, 3, 6000
Grid = dict[str, Sequence[float]]


@dataclass(frozen=True)
class Tuning:
    """With `search`, each regressor tries its default grid. A grid in `typed` replaces that."""

    search: bool = False
    typed: dict[str, Grid] = field(default_factory=dict)

    def tuned(self, name: str, rows: Dataset, seed: int, context: RunContext) -> Estimator:
        """The regressor whose hyperparameters have the lowest cross-validated error on `rows`."""
        if name == "stack":
            return Stack(tuple(self.tuned(member, rows, seed, context) for member in _STACKED))
        default = REGRESSORS[name].create()
        grid = self.typed.get(name, default.param_grid if self.search else {})
        trials = [replace(default, **dict(zip(grid, values))) for values in product(*grid.values())]
        if len(trials) == 1:
            return trials[0]
        rows = rows.random_subset(_SEARCH_ROWS, seed)
        folds = CrossValidator.of(rows, seed, _SEARCH_FOLDS)
        predictions = (folds.predict_values(trial, rows, seed, context) for trial in trials)
        errors = [np.sum((predicted - rows.target) ** 2) for predicted in predictions]
        return trials[np.argmin(errors)]


def described(name: str, regressor: Estimator) -> str:
    """The hyperparameters of the regressor that is called `name`."""
    if isinstance(regressor, Stack):
        members = zip(_STACKED, regressor.members)
        return "; ".join(f"{title}: {described(title, member)}" for title, member in members)
    return ", ".join(f"{key} {getattr(regressor, key):g}" for key in _tunable(name))


def _tunable(name: str) -> list[str]:
    return [key for key in vars(REGRESSORS[name].create()) if key in _LIMITS]


def read_grids(text: str) -> dict[str, Grid]:
    """From lines such as 'gradient boosting: depth = 2, 4; rate = 0.05'."""
    tunable = [name for name in REGRESSORS if _tunable(name)]
    grids: dict[str, Grid] = {}
    for line in filter(str.strip, text.splitlines()):
        typed_name, _, settings = line.partition(":")
        name = choose(typed_name.strip(), tunable, "Hyperparameter grid")
        grid = grids.setdefault(name, {})
        for setting in filter(str.strip, settings.split(";")):
            typed_key, _, values = setting.partition("=")
            key = choose(typed_key.strip(), _tunable(name), f"Hyperparameter grid for {name}")
            grid[key] = [_setting(name, key, value) for value in split_list(values) or [""]]
        trials = prod(map(len, grid.values()))
        limits.require_range(f"The number of settings to try for {name}", trials, 1, _MAX_TRIALS)
    return grids


def _setting(name: str, key: str, text: str) -> float:
    lowest, highest = _LIMITS[key]
    try:
        value = type(lowest)(text)
    except ValueError:
        raise CanopyError(
            f"Hyperparameter grid for {name}: '{text}' is not a value for {key}. Write, for "
            "example, gradient boosting: depth = 2, 4; rate = 0.05"
        ) from None
    limits.require_range(f"'{key}' of {name} (decimals take a point)", value, lowest, highest)
    return value
