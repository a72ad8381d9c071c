"""Random forest (Breiman, 2001) and extra trees (Geurts and others, 2006), for regression."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..progress import Progress
from .regressor import Regressor, Rows
from .tree_growing import TreeGrower
from .trees import Trees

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
        count, features, trees = len(rows), len(rows.values), []
        tries = math.ceil(self.features * features)
        grower = TreeGrower(
            rows.values, np.zeros(count), rows.target, tries, self.leaf, self.random_cuts
        )
        for number in range(self.trees):
            progress.check()
            generator = np.random.default_rng([seed, number])
            drawn = generator.choice(count, min(count, _ROWS_A_TREE), replace=not self.random_cuts)
            trees.append(grower.grow(np.bincount(drawn, minlength=count), 1, generator)[0])
        return Trees.join(trees, features)


@dataclass(frozen=True)
class ExtraRegressionTrees(RegressionForest):
    """Cuts are drawn at random, and rows without replacement."""

    random_cuts = True
    features: float = 0.7
