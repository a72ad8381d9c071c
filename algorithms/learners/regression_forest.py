"""Random forest (Breiman, 2001) and extra trees (Geurts and others, 2006), for regression."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..progress import Progress
from .regressor import Regressor, Rows
from .trees import Tree, Trees

# More would make a single tree slow to cancel, and a model large, for little gain.
_ROWS_A_TREE = 8000


@dataclass(frozen=True)
class RegressionForest(Regressor):
    """Each split chooses among a share of the `features`."""

    grid = {"leaf": (2, 8), "features": (0.33, 0.7)}  # noqa: RUF012
    random_cuts: ClassVar[bool] = False
    trees: int = 100
    leaf: int = 3
    features: float = 0.33

    def fit(self, rows: Rows, seed: int, progress: Progress) -> Trees:
        from sklearn.tree import DecisionTreeRegressor

        values, count, trees = np.ascontiguousarray(rows.values.T), len(rows), []
        for number in range(self.trees):
            progress.check()
            generator = np.random.default_rng([seed, number])
            drawn = generator.choice(count, min(count, _ROWS_A_TREE), replace=not self.random_cuts)
            drawn, times = np.unique(drawn, return_counts=True)
            estimator = DecisionTreeRegressor(
                splitter="random" if self.random_cuts else "best",
                max_features=int(np.ceil(self.features * values.shape[1])),
                min_samples_leaf=self.leaf,
                random_state=int(generator.integers(2**31)),
            )
            estimator.fit(values[drawn], rows.target[drawn], times.astype(float), check_input=False)
            trees.append(Tree.from_sklearn(estimator, estimator.tree_.value[:, 0]))
        return Trees.join(trees, values.shape[1])


@dataclass(frozen=True)
class ExtraRegressionTrees(RegressionForest):
    """Cuts are drawn at random, and rows without replacement."""

    random_cuts = True
    features: float = 0.7
