"""Moves the borders between regions to where the image changes, and straightens them elsewhere."""

from __future__ import annotations

import numpy as np

from ..kernels import kernel

_PASSES = 2


def refine_borders(features: np.ndarray, labels: np.ndarray, min_pixels: int) -> np.ndarray:
    """Give each border pixel to the region that suits it best (iterated conditional modes).

    The cost of a region is the pixel's squared distance to its mean, in units of the variance of
    the pixel's own region, less 1 for each of the 8 neighbours that lies in it. Regions stay
    4-connected, and do not shrink below `min_pixels`.
    """
    padded = np.pad(labels, 1)
    means, variances, sizes = _statistics(features, labels, int(labels.max()) + 1)
    for _ in range(_PASSES):
        _move_pixels(features, padded, means, variances, sizes, max(min_pixels, 1))
    return padded[1:-1, 1:-1]


@kernel
def _statistics(
    features: np.ndarray, labels: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each region's means, the sum of its variances, and its size."""
    depth = features.shape[2]
    sums, squares, sizes = np.zeros((count, depth)), np.zeros(count), np.zeros(count, np.int32)
    for row in range(labels.shape[0]):
        for column in range(labels.shape[1]):
            region = labels[row, column]
            sizes[region] += 1
            for index in range(depth):
                value = np.float64(features[row, column, index])
                sums[region, index] += value
                squares[region] += value * value
    for region in range(count):
        squares[region] /= sizes[region]
        for index in range(depth):
            sums[region, index] /= sizes[region]
            squares[region] -= sums[region, index] ** 2
    return sums.astype(np.float32), squares.astype(np.float32), sizes


@kernel
def _move_pixels(
    features: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    sizes: np.ndarray,
    min_pixels: int,
) -> None:
    """`labels` has a border of 0, which `features` lacks."""
    for row in range(features.shape[0]):
        above, level, below = labels[row], labels[row + 1], labels[row + 2]
        for at in range(features.shape[1]):
            own, sides = level[at + 1], (above[at + 1], level[at + 2], below[at + 1], level[at])
            if (sides[0] == own) & (sides[1] == own) & (sides[2] == own) & (sides[3] == own):
                continue
            # Each corner follows its side, clockwise.
            corners = (above[at + 2], below[at + 2], below[at], above[at])
            pieces = 0
            for side in range(4):
                is_joined = (corners[side] == own) & (sides[(side + 1) & 3] == own)
                pieces += (sides[side] == own) & ~is_joined
            if pieces != 1 or not own or sizes[own] <= min_pixels:
                continue
            best, lowest, previous = own, np.float32(np.inf), 0
            for region in (own, sides[0], sides[1], sides[2], sides[3]):
                if region and region != previous and (region != own or not previous):
                    cost, neighbours, previous = np.float32(0), 0, region
                    for index in range(means.shape[1]):
                        cost += (features[row, at, index] - means[region, index]) ** 2
                    for side in range(4):
                        neighbours += (sides[side] == region) + (corners[side] == region)
                    cost -= variances[own] * np.float32(neighbours)
                    if cost < lowest:
                        best, lowest = region, cost
            level[at + 1] = best
            sizes[own] -= 1
            sizes[best] += 1
