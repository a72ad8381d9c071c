"""Finds the nearest points in a plane."""

from __future__ import annotations

import math

import numpy as np

from ..kernels import kernel


def nearest_points(
    points: np.ndarray, queries: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices (queries, count) of the nearest `points` (n, 2), nearest first.

    Of two points at one distance, the earlier comes first. A missing neighbour has the index n, and
    an infinite distance.
    """
    # Equally full strips of rows, each sorted by column, suit any spread of points.
    size = 2 * math.isqrt(len(points)) + 1
    by_row = np.argsort(points[:, 0], kind="stable")
    order = by_row[np.lexsort((points[by_row, 1], np.arange(by_row.size) // size))]
    limits = np.append(points[by_row[::size], 0], np.inf)
    own = np.maximum(np.searchsorted(limits, queries[:, 0], "right") - 1, 0)
    squares = np.full((len(queries), count), np.inf)
    indices = np.full(squares.shape, len(points), np.int64)
    _search(points[order], order, limits, size, queries.copy(), own, squares, indices)
    return np.sqrt(squares), indices


@kernel
def _search(
    points: np.ndarray,
    numbers: np.ndarray,
    limits: np.ndarray,
    size: int,
    queries: np.ndarray,
    own: np.ndarray,
    squares: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Walks outwards through the strips and along each, until no nearer point can follow."""
    last = squares.shape[1] - 1
    for query in range(own.size):
        row, column = queries[query, 0], queries[query, 1]
        for down in range(-1, 2, 2):
            strip = own[query] + (down > 0)
            while 0 <= strip < limits.size - 1:
                gap = max(limits[strip] - row, row - limits[strip + 1], 0.0)
                if gap * gap > squares[query, last]:
                    break
                start, stop = strip * size, min((strip + 1) * size, numbers.size)
                low, high = start, stop
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if points[middle, 1] < column else (low, middle)
                for across in range(-1, 2, 2):
                    point = low - (across < 0)
                    while start <= point < stop:
                        dy, dx = points[point, 0] - row, points[point, 1] - column
                        if gap * gap + dx * dx > squares[query, last]:
                            break
                        square, number, rank = dy * dy + dx * dx, numbers[point], last
                        while rank >= 0 and (
                            square < squares[query, rank]
                            or (square == squares[query, rank] and number < indices[query, rank])
                        ):
                            if rank < last:
                                squares[query, rank + 1] = squares[query, rank]
                                indices[query, rank + 1] = indices[query, rank]
                            squares[query, rank], indices[query, rank] = square, number
                            rank -= 1
                        point += across
                strip += down
