"""Gaussian smoothing that leaves nodata out."""

from __future__ import annotations

import numpy as np

from ..kernels import kernel


def blurred(layers: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth float32 (..., rows, columns), with 0 outside. It reaches `reach_of(sigma)` cells."""
    taps = np.exp(-0.5 * (np.arange(reach_of(sigma) + 1) / sigma) ** 2)
    taps = (taps / (2 * taps.sum() - 1)).astype(np.float32)
    stack = np.ascontiguousarray(layers, np.float32).reshape(-1, *layers.shape[-2:])
    return _blurred(stack, taps).reshape(layers.shape)


def reach_of(sigma: float) -> int:
    return int(2.7 * sigma + 0.5)


def smoothed(layers: np.ndarray, sigma: float) -> np.ndarray:
    """The weighted mean of the valid cells around each cell, or NaN if there are none."""
    valid = ~np.isnan(layers)
    with np.errstate(invalid="ignore"):
        return blurred(np.where(valid, layers, np.float32(0)), sigma) / blurred(valid, sigma)


@kernel
def _blurred(layers: np.ndarray, taps: np.ndarray) -> np.ndarray:
    count, height, width = layers.shape
    out, reach = np.empty(layers.shape, np.float32), taps.size - 1
    padded, outside = np.zeros(width + 2 * reach, np.float32), np.zeros(width, np.float32)
    line = padded[reach : reach + width]
    for layer in range(count):
        for y in range(height):
            result, middle, weight = out[layer, y], layers[layer, y], taps[0]
            for x in range(width):
                line[x] = weight * middle[x]
            for tap in range(1, reach + 1):
                above = layers[layer, y - tap] if y >= tap else outside
                below, weight = layers[layer, y + tap] if y + tap < height else outside, taps[tap]
                for x in range(width):
                    line[x] += weight * (above[x] + below[x])
            weight = taps[0]
            for x in range(width):
                result[x] = weight * line[x]
            for tap in range(1, reach + 1):
                left, right, weight = padded[reach - tap :], padded[reach + tap :], taps[tap]
                for x in range(width):
                    result[x] += weight * (left[x] + right[x])
    return out
