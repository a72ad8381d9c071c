"""XGBoost (Chen and Guestrin, 2016). It grows the trees; a model keeps them as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..context import RunContext
from ..learning.dataset import Dataset
from ..learning.estimator import Estimator, Fit, Predictor
from ..optional_packages import library
from ..stored import expect, expect_array
from .trees import Tree, Trees
from .ubjson import read_ubjson


@dataclass(frozen=True, eq=False)
class XgBoostTrees(Predictor):
    """XGBoost's own UBJSON, as release 0.1.0 saved it. XGBoost itself never reads it."""

    kind = "xgboost"
    features: int
    ubjson: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.ubjson, np.uint8, (None,), "XGBoost model")
        expect(self._trees, "XGBoost model")

    @property
    def shape(self) -> tuple[int, int]:
        return self.features, 1

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        return self._trees.decision_function(values)

    @cached_property
    def _trees(self) -> Trees:
        return _as_trees(read_ubjson(self.ubjson.tobytes()), self.features)


@dataclass(frozen=True)
class XgBoost(Estimator):
    """The XGBoost regressor.

    `rate` is the learning rate, `leaf` the minimum number of samples per leaf, and `subsample` and
    `features` the proportions of the rows and the features that each tree uses.
    """

    param_grid = {"depth": (2, 4, 6), "rate": (0.02, 0.06)}  # noqa: RUF012
    trees: int = 300
    rate: float = 0.03
    depth: int = 4
    leaf: int = 5
    subsample: float = 0.7
    features: float = 0.8

    def fit(self, samples: Dataset, seed: int, context: RunContext, explain: bool = False) -> Fit:
        xgboost = library("XGBoost")
        settings = {
            "eta": self.rate,
            "max_depth": self.depth,
            "min_child_weight": min(self.leaf, len(samples) // 6),
            "subsample": self.subsample,
            "colsample_bytree": self.features,
            "tree_method": "hist",
            "max_bin": 64 if len(samples) < 5000 else 256,
            "seed": seed,
            "nthread": 1,  # the folds have the threads, and its sums depend on their number
        }
        data = xgboost.DMatrix(np.ascontiguousarray(samples.features.T), samples.target, nthread=1)
        booster = xgboost.Booster(settings, [data])
        for number in range(self.trees):
            context.check()
            booster.update(data, number)
        return Fit(_as_trees(read_ubjson(booster.save_raw("ubj")), len(samples.features)))


def _as_trees(saved: Any, features: int) -> Trees:
    learner = saved["learner"]
    start = float(learner["learner_model_param"]["base_score"].strip("[]"))
    boosted, trees = learner["gradient_booster"]["model"]["trees"], []
    for tree in boosted:
        feature, left, right = (
            np.array(tree[name], np.int64)
            for name in ("split_indices", "left_children", "right_children")
        )
        # A split sends what is below its number to the left. A leaf's number is its value.
        number = np.array(tree["split_conditions"], np.float32)
        threshold = np.nextafter(number, np.float32(-np.inf))
        # `Trees` takes the mean of its trees, and boosting needs their sum.
        value = start + len(boosted) * number.astype(float)
        trees.append(Tree(feature, threshold, left, right, value[:, None]))
    return Trees.join(trees, features)
