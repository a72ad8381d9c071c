"""CatBoost (Prokhorenkova and others, 2018), kept in its own CBM format."""

from __future__ import annotations

import tempfile
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..optional_packages import library, unreadable
from ..stored import expect_array
from .ridge import WeightedSum

# CatBoost's logger and signal handler belong to the whole process.
_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class CatBoostTrees(Predictor):
    """A CatBoost model as bytes. `categories` is as in `Dataset`."""

    kind = "catboost"
    categories: np.ndarray
    cbm: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.categories, np.int32, (None,), "CatBoost categories")
        expect_array(self.cbm, np.uint8, (None,), "CatBoost model")

    @property
    def shape(self) -> tuple[int, int]:
        return self.categories.size, 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        try:
            with _lock:
                predicted = self._model.predict(_native(values, self.categories), thread_count=1)
        except library("CatBoost").CatBoostError as error:
            raise unreadable("CatBoost") from error
        return np.asarray(predicted, np.float32)[None]

    @cached_property
    def _model(self) -> Any:
        catboost = library("CatBoost")
        try:
            return catboost.CatBoostRegressor().load_model(blob=self.cbm.tobytes())
        except (catboost.CatBoostError, ValueError) as error:
            raise unreadable("CatBoost") from error


@dataclass(frozen=True)
class CatBoost(Estimator):
    """The CatBoost regressor. `rate` is the learning rate."""

    param_grid = {"depth": (4, 6), "rate": (0.03, 0.08)}  # noqa: RUF012
    trees: int = 300
    rate: float = 0.05
    depth: int = 5

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        if not np.ptp(samples.target) or not np.ptp(samples.features, axis=1).any():
            # CatBoost refuses rows that are all alike, as a small fold's can be.
            return Fit(WeightedSum(np.zeros(len(samples.features)), float(samples.target.mean())))
        categories = samples.categories
        if categories is None:
            categories = np.full(len(samples.features), -1, np.int32)
        model = library("CatBoost").CatBoostRegressor(
            iterations=self.trees,
            learning_rate=self.rate,
            depth=self.depth,
            border_count=64 if len(samples) < 5000 else 254,
            random_seed=seed,
            thread_count=context.resources.threads,
            allow_writing_files=False,
            logging_level="Silent",
        )
        with _lock, tempfile.TemporaryDirectory() as folder:
            context.check()
            pool = library("CatBoost").Pool(_native(samples.features, categories), samples.target)
            model.fit(pool, callbacks=[_UntilCancelled(context)])
            context.check()
            path = Path(folder, "model.cbm")
            model.save_model(str(path))
            return Fit(CatBoostTrees(categories, np.fromfile(path, np.uint8)))


@dataclass(frozen=True)
class _UntilCancelled:
    context: RunContext

    def after_iteration(self, _info: Any) -> bool:
        return not self.context.cancelled


def _native(values: np.ndarray, categories: np.ndarray) -> Any:
    """Turn one-hot features back into one column per categorical field, for CatBoost to encode."""
    numbers = np.ascontiguousarray(values[categories < 0].T)
    levels = [values[categories == category] for category in np.unique(categories[categories >= 0])]
    codes = np.array([np.where(bits.any(axis=0), bits.argmax(axis=0), -1) for bits in levels])
    texts = codes.T.astype(str).astype(object, order="C") if levels else None
    return library("CatBoost").FeaturesData(numbers if numbers.size else None, texts)
