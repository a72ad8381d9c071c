"""XGBoost (Chen and Guestrin, 2016), kept in its own UBJSON format."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..progress import Progress
from ..stored import expect_array
from .learner import Predictor
from .optional import library, unreadable
from .regressor import Regressor, Rows


@dataclass(frozen=True, eq=False)
class XgBoostTrees(Predictor):
    kind = "xgboost"
    features: int
    ubjson: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.ubjson, np.uint8, (None,), "XGBoost model")

    @property
    def shape(self) -> tuple[int, int]:
        return self.features, 1

    def scores(self, values: np.ndarray) -> np.ndarray:
        return self._booster.inplace_predict(np.ascontiguousarray(values.T))[None]

    @cached_property
    def _booster(self) -> Any:
        xgboost = library("XGBoost")
        try:
            booster = xgboost.Booster(model_file=bytearray(self.ubjson))
        except ValueError as error:  # its own errors are of this kind too
            raise unreadable("XGBoost") from error
        if booster.num_features() != self.features:
            raise unreadable("XGBoost")
        booster.set_param("nthread", 1)
        return booster


@dataclass(frozen=True)
class XgBoost(Regressor):
    grid = {"depth": (2, 4, 6), "rate": (0.02, 0.06)}  # noqa: RUF012
    packages = ("XGBoost",)
    trees: int = 300
    rate: float = 0.03
    depth: int = 4
    leaf: int = 5
    subsample: float = 0.7
    features: float = 0.8

    def fit(self, rows: Rows, seed: int, progress: Progress) -> XgBoostTrees:
        xgboost = library("XGBoost")
        settings = {
            "eta": self.rate,
            "max_depth": self.depth,
            "min_child_weight": min(self.leaf, len(rows) // 6),
            "subsample": self.subsample,
            "colsample_bytree": self.features,
            "tree_method": "hist",
            "max_bin": 64 if len(rows) < 5000 else 256,
            "seed": seed,
            "nthread": 1,  # the folds have the threads, and its sums depend on their number
        }
        data = xgboost.DMatrix(np.ascontiguousarray(rows.values.T), rows.target, nthread=1)
        booster = xgboost.Booster(settings, [data])
        for number in range(self.trees):
            progress.check()
            booster.update(data, number)
        return XgBoostTrees(len(rows.values), np.frombuffer(booster.save_raw("ubj"), np.uint8))
