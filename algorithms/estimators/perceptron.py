"""A perceptron with one hidden layer, which predicts several numbers at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..context import current_context
from ..kernels import kernel
from ..learning.estimator import Predictor
from ..stored import expect_array

_HIDDEN, _STEPS, _BATCH, _LEARNING_RATE = 32, 800, 256, 0.01
# A few dozen trees are easily overfitted, so the weight decay is strong and the inputs are noisy.
_WEIGHT_DECAY, _ADDED_NOISE, _GAIN_NOISE = 2.0, 0.6, 0.3


@dataclass(frozen=True, eq=False)
class Perceptron(Predictor):
    """Its outputs are `last` · [relu(`first` · [(features − means) / scales, 1]), 1].

    The first output passes through the logistic function. A missing feature counts as its mean.
    """

    kind = "perceptron"
    means: np.ndarray
    scales: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.means, np.float32, (None,), "means")
        expect_array(self.scales, np.float32, self.means.shape, "scales")
        expect_array(self.first, np.float32, (None, self.means.size + 1), "weights")
        expect_array(self.last, np.float32, (None, len(self.first) + 1), "weights")

    @property
    def shape(self) -> tuple[int, int]:
        return self.means.size, len(self.last)

    def decision_function(self, values: np.ndarray) -> np.ndarray:
        out = _forward(np.ascontiguousarray(values), self.means, self.scales, self.first, self.last)
        out[0] = _logistic(out[0])
        return out

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        means: np.ndarray,
        scales: np.ndarray,
        seed: int,
    ) -> Perceptron:
        """AdamW (Loshchilov and Hutter, 2019) on (features, samples) and (outputs, samples).

        Each target has its own weight, and the first must lie between 0 and 1.
        """
        generator, count = np.random.default_rng(seed), len(values)
        rows = np.ascontiguousarray(np.nan_to_num((values.T - means) / scales), np.float32)
        targets, weights = (np.ascontiguousarray(a.T, np.float32) for a in (targets, weights))
        layers = []
        for inputs, outputs in ((count, _HIDDEN), (_HIDDEN, targets.shape[1])):
            spread = np.float32(inputs**-0.5)
            layers.append(spread * generator.standard_normal((inputs, outputs), np.float32))
            layers.append(np.zeros(outputs, np.float32))
        first, first_bias, last, last_bias = layers
        moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
        noise = _ADDED_NOISE * generator.standard_normal((17 * _BATCH, count), np.float32)
        for step in range(1, _STEPS + 1):
            current_context().check()
            picked = generator.integers(len(rows), size=_BATCH)
            start = generator.integers(16 * _BATCH)
            batch = rows[picked] + noise[start : start + _BATCH]
            batch *= 1 + _GAIN_NOISE * generator.standard_normal((_BATCH, 1), np.float32)
            hidden = np.maximum(_product(batch, first) + first_bias, 0)
            out = hidden @ last + last_bias
            out[:, 0] = _logistic(out[:, 0])
            errors = (out - targets[picked]) * weights[picked] / _BATCH
            back = errors @ last.T * (hidden > 0)
            gradients = (
                _product(back.T, batch).T,
                back.sum(axis=0),
                hidden.T @ errors,
                errors.sum(axis=0),
            )
            rate = _LEARNING_RATE * min(step / 20, 1.01 - step / _STEPS)
            for layer, gradient, (mean, square) in zip(layers, gradients, moments):
                mean += 0.1 * (gradient - mean)
                square += max(0.01, 1 / step) * (gradient * gradient - square)
                decay = _WEIGHT_DECAY * layer if layer.ndim == 2 else 0
                layer -= rate * (mean / (np.sqrt(square) + 1e-8) + decay)
        stacked = (np.vstack(pair).T.copy() for pair in ((first, first_bias), (last, last_bias)))
        return cls(means, scales, *stacked)


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """BLAS would start threads for it, which is many times slower while other work is running."""
    out = np.empty((len(left), right.shape[1]), np.float32)
    _multiply(np.ascontiguousarray(left), right, out)
    return out


def _logistic(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


@kernel
def _forward(
    values: np.ndarray, means: np.ndarray, scales: np.ndarray, first: np.ndarray, last: np.ndarray
) -> np.ndarray:
    """Not a BLAS product, whose rounding depends on how many samples it is given."""
    count, size, zero = len(values), 128, np.float32(0)
    out = np.empty((len(last), values.shape[1]), np.float32)
    inputs = np.zeros((count + 1, size), np.float32)
    hidden = np.ones((len(first) + 1, size), np.float32)
    results = np.empty((len(last), size), np.float32)
    inputs[count] = 1
    for start in range(0, values.shape[1], size):
        width = min(size, values.shape[1] - start)
        for feature in range(count):
            line, row = values[feature, start:], inputs[feature]
            mean, factor = means[feature], np.float32(1) / scales[feature]
            for x in range(width):
                row[x] = (line[x] - mean) * factor if line[x] == line[x] else zero
        _multiply(first, inputs, hidden)
        for unit in range(len(first)):
            row = hidden[unit]
            for x in range(size):
                row[x] = max(row[x], zero)
        _multiply(last, hidden, results)
        for output in range(len(last)):
            for x in range(width):
                out[output, start + x] = results[output, x]
    return out


@kernel
def _multiply(weights: np.ndarray, inputs: np.ndarray, out: np.ndarray) -> None:
    """Several inputs at a time, so that the sums stay in registers."""
    whole = len(inputs) // 8 * 8
    for unit in range(len(weights)):
        sums, w = out[unit], weights[unit]
        sums[:] = 0
        for k in range(0, whole, 8):
            a, b, c, d = w[k], w[k + 1], w[k + 2], w[k + 3]
            e, f, g, h = w[k + 4], w[k + 5], w[k + 6], w[k + 7]
            for x in range(sums.size):
                sums[x] += (
                    (a * inputs[k, x] + b * inputs[k + 1, x])
                    + (c * inputs[k + 2, x] + d * inputs[k + 3, x])
                ) + (
                    (e * inputs[k + 4, x] + f * inputs[k + 5, x])
                    + (g * inputs[k + 6, x] + h * inputs[k + 7, x])
                )
        for k in range(whole, len(inputs)):
            a = w[k]
            for x in range(sums.size):
                sums[x] += a * inputs[k, x]
