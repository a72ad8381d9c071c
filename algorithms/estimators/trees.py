"""Decision trees as flat arrays, whichever library grew them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..learning.estimator import Predictor
from ..stored import expect, expect_array
from .tree_kernel import find_leaves, sum_leaves


class Tree(NamedTuple):
    """Nodes as scikit-learn keeps them: the root first, children after parents, -1 at leaves."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    value: np.ndarray

    @classmethod
    def from_sklearn(cls, estimator: Any, value: np.ndarray) -> Tree:
        tree = estimator.tree_
        return cls(tree.feature, tree.threshold, tree.children_left, tree.children_right, value)


@dataclass(frozen=True, eq=False)
class Trees(Predictor):
    """The mean of the leaves that a pixel reaches.

    Split i sends a pixel to children[i, 0] if its value of feature[i] is at most threshold[i],
    else to children[i, 1]. A root or child n >= 0 is split n; a negative one is leaves[-n - 1].
    """

    kind = "trees"
    features: int
    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    leaves: np.ndarray

    def __post_init__(self) -> None:
        splits = self.feature.size
        expect_array(self.roots, np.int32, (None,), "tree roots")
        expect_array(self.feature, np.int32, (splits,), "tree features")
        expect_array(self.threshold, np.float32, (splits,), "tree thresholds")
        expect_array(self.children, np.int32, (splits, 2), "tree branches")
        expect_array(self.leaves, np.float32, (None, None), "tree leaves")
        expect(self.roots.size and self.leaves.size and np.isfinite(self.leaves).all(), "leaves")
        expect(((self.feature >= 0) & (self.feature < self.features)).all(), "tree features")
        # Every node has one way in and lies after its parent, so no walk can loop or overrun.
        links = np.sort(np.concatenate([self.roots, self.children.ravel()]))
        expect(np.array_equal(links, np.arange(-len(self.leaves), splits)), "tree branches")
        expect(((self.children < 0) | (self.children > np.arange(splits)[:, None])).all(), "order")

    @classmethod
    def join(cls, trees: Sequence[Tree], features: int) -> Trees:
        """Pack trees that read `features` features into one predictor."""
        feature, threshold, left, right, value = map(np.concatenate, zip(*trees))
        sizes = np.array([tree.left.size for tree in trees])
        starts = np.cumsum(sizes) - sizes
        splits = left >= 0
        numbers = np.where(splits, np.cumsum(splits) - 1, -np.cumsum(~splits)).astype(np.int32)
        children = (np.column_stack([left, right]) + np.repeat(starts, sizes)[:, None])[splits]
        # Round down, so that a float32 falls on the same side as it does of the float64.
        exact = threshold[splits]
        near = exact.astype(np.float32)
        below = np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
        leaves = value[~splits].astype(np.float32)
        feature = feature[splits].astype(np.int32)
        return cls(features, numbers[starts], feature, below, numbers[children], leaves)

    @property
    def shape(self) -> tuple[int, int]:
        return self.features, self.leaves.shape[1]

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        expect(len(values) == self.features, "number of features")
        out = np.empty((self.leaves.shape[1], values.shape[1]), np.float32)
        values = np.ascontiguousarray(values, np.float32)
        sum_leaves(values, self._order_by_leaf(values), *self._packed, out)
        return out

    @cached_property
    def _packed(self) -> tuple[np.ndarray, ...]:
        used, row = np.unique(self.feature, return_inverse=True)
        splits = np.column_stack([row, self.threshold.view(np.int32), self.children])
        # Most leaves hold one class, so list only what is not zero.
        leaf, score = np.nonzero(self.leaves)
        amount, counts = self.leaves[leaf, score], np.bincount(leaf, minlength=len(self.leaves))
        whole = (amount == 1) & (counts[leaf] == 1)
        vote = np.full(len(self.leaves), -1)
        vote[leaf[whole]] = score[whole]
        parts = (used, self.roots, splits, vote, np.append(0, np.cumsum(counts)), score)
        return (*(np.array(part, np.int32, order="C") for part in parts), amount)

    def leaves_reached(self, values: np.ndarray, tree: int = 0) -> np.ndarray:
        """The row of `leaves` where each pixel ends in one tree."""
        expect(len(values) == self.features, "number of features")
        values, root = np.ascontiguousarray(values, np.float32), int(self.roots[tree])
        return find_leaves(values, root, self.feature, self.threshold, self.children)

    def _order_by_leaf(self, values: np.ndarray) -> np.ndarray:
        """An order for the pixels in which those that share a leaf of the first tree are adjacent."""
        # Sorting pays only for many large trees.
        if self.feature.size < 4000 or self.roots.size < 20:
            return np.arange(values.shape[1], dtype=np.uint32)
        leaves = self.leaves_reached(values).astype(np.uint16)
        return np.argsort(leaves, kind="stable").astype(np.uint32)
