"""Sums of Gaussian kernels around support vectors: what every kind of SVM predicts with."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..context import current_context
from ..kernels import kernel
from ..learning.estimator import Predictor
from ..stored import expect, expect_array

_PIXELS = 128


@dataclass(frozen=True, eq=False)
class KernelMachine(Predictor):
    """Support vector i adds weights[i, j] · exp(−|x − support[i]|²) to the output targets[i, j].

    x is (features − means) · factors, which includes both the scaling and √γ.
    """

    kind = "kernel machine"
    means: np.ndarray
    factors: np.ndarray
    support: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        for array in (self.means, self.factors):
            expect_array(array, np.float64, (self.means.size,), "scaling")
        expect_array(self.support, np.float32, (None, self.means.size), "support vectors")
        expect_array(self.targets, np.int32, (len(self.support), None), "targets")
        expect_array(self.weights, np.float32, self.targets.shape, "weights")
        expect_array(self.intercepts, np.float32, (None,), "intercepts")
        expect(((self.targets >= 0) & (self.targets < self.intercepts.size)).all(), "targets")

    @classmethod
    def from_sklearn(
        cls, svm: Any, means: np.ndarray, scale: np.ndarray, targets: np.ndarray | None = None
    ) -> KernelMachine:
        """From an RBF machine with a numeric gamma, fitted on (features − means) / scale."""
        root, weights = np.sqrt(svm.gamma), svm.dual_coef_.T
        support, weights, intercepts = (
            np.array(array, np.float32, order="C")
            for array in (svm.support_vectors_ * root, weights, svm.intercept_)
        )
        targets = np.zeros(weights.shape) if targets is None else targets
        return cls(means, root / scale, support, targets.astype(np.int32, "C"), weights, intercepts)

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.size, self.intercepts.size

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values, np.float32)
        out = np.empty((self.intercepts.size, values.shape[1]), np.float32)
        # In batches of about a tenth of a second, so that a cancel is noticed.
        step = _PIXELS * max(5_000_000 // (self.support.size + 20 * self.weights.size + 1), 1)
        arrays = self.means, self.factors, self.support, self.targets, self.weights
        for first in range(0, values.shape[1], step):
            current_context().check()
            _sum_kernels(values, first, min(first + step, values.shape[1]), *arrays, out)
        return out + self.intercepts[:, None]


@kernel
def _negative_exp(squares: np.ndarray, powers: np.ndarray) -> None:
    """exp(−x) in place, as a power of two times a polynomial: the library's does not vectorise."""
    f = np.float32
    for i in range(squares.size):
        doublings = min(squares[i], f(60)) * f(-1.442695041)
        whole = np.int32(doublings - f(0.5))
        x = (doublings - f(whole)) * f(0.6931471806)
        tail = f(1 / 24) + x * (f(1 / 120) + x * f(1 / 720))
        squares[i] = f(1) + x * (f(1) + x * (f(1 / 2) + x * (f(1 / 6) + x * tail)))
        powers[i] = np.int32(whole + np.int32(127)) << np.int32(23)
    as_floats = powers.view(np.float32)
    for i in range(squares.size):
        squares[i] *= as_floats[i]


@kernel
def _sum_kernels(
    values: np.ndarray,
    first: int,
    last: int,
    means: np.ndarray,
    factors: np.ndarray,
    support: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Not a BLAS product, whose rounding depends on how many pixels it is given."""
    scaled = np.zeros((len(values), _PIXELS), np.float32)
    totals = np.zeros((len(out), _PIXELS), np.float32)
    squares, powers = np.zeros(_PIXELS, np.float32), np.zeros(_PIXELS, np.int32)
    size, in_fours = squares.size, len(values) // 4 * 4
    for start in range(first, last, size):
        count = min(size, last - start)
        for feature in range(len(values)):
            line = values[feature, start:]
            for i in range(count):
                scaled[feature, i] = (line[i] - means[feature]) * factors[feature]
        totals[:] = 0
        for index in range(len(support)):
            squares[:] = 0
            for k in range(0, in_fours, 4):
                a, b = support[index, k], support[index, k + 1]
                c, d = support[index, k + 2], support[index, k + 3]
                for i in range(size):
                    near = (scaled[k, i] - a) ** 2 + (scaled[k + 1, i] - b) ** 2
                    squares[i] += near + ((scaled[k + 2, i] - c) ** 2 + (scaled[k + 3, i] - d) ** 2)
            for k in range(in_fours, len(values)):
                a = support[index, k]
                for i in range(size):
                    squares[i] += (scaled[k, i] - a) ** 2
            _negative_exp(squares, powers)
            for j in range(weights.shape[1]):
                target, weight = np.uint32(targets[index, j]), weights[index, j]
                for i in range(size if weight else 0):
                    totals[target, i] += weight * squares[i]
        for output in range(len(out)):
            line = out[output, start:]
            for i in range(count):
                line[i] = totals[output, i]
