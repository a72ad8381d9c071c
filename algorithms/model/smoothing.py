"""Smooths class scores, but not across a change in what the pixels themselves look like."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels import kernel
from ..stored import expect
from .model import Refinement


@dataclass(frozen=True, eq=False)
class Smoothing(Refinement):
    """A joint bilateral filter over a disk of `radius`.

    A neighbour counts less with its distance (`spread`, in pixels) and with how far its guide
    scores lie from the pixel's own (`tolerance`). So noise evens out, and a small object of a
    plainly different class stays.
    """

    kind = "smoothing"
    radius: int
    spread: float
    tolerance: float

    def __post_init__(self) -> None:
        expect(1 <= self.radius <= 32 and self.spread > 0 and self.tolerance > 0, "smoothing")

    @property
    def margin(self) -> int:
        return self.radius

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        steps = np.argwhere(np.ones((2 * self.radius + 1,) * 2))
        squares = ((steps - self.radius) ** 2).sum(axis=1)
        inside = squares <= self.radius * (self.radius + 1)
        out = np.empty(
            (len(scores), *(side - 2 * self.radius for side in scores.shape[1:])), np.float32
        )
        nearness = np.exp(-squares[inside] / (2 * self.spread**2)).astype(np.float32)
        known = np.fmax(scores, np.float32(0))  # NaN guides give nodata no weight
        strictness = np.float32(1 / (16 * self.tolerance**2))
        _filter(known, np.ascontiguousarray(guides), steps[inside], nearness, strictness, out)
        return out


@kernel
def _filter(
    scores: np.ndarray,
    guides: np.ndarray,
    steps: np.ndarray,
    nearness: np.ndarray,
    strictness: float,
    out: np.ndarray,
) -> None:
    radius, zero, one = (scores.shape[1] - out.shape[1]) // 2, np.float32(0), np.float32(1)
    weight, total = np.zeros(out.shape[2], np.float32), np.zeros(out.shape[2], np.float32)
    for row in range(out.shape[1]):
        out[:, row] = 0
        total[:] = 0
        for step in range(len(steps)):
            y, left, near = row + steps[step, 0], steps[step, 1], nearness[step]
            weight[:] = 0
            for index in range(len(guides)):
                own, other = guides[index, row + radius, radius:], guides[index, y, left:]
                for x in range(weight.size):
                    weight[x] += (own[x] - other[x]) * (own[x] - other[x])
            for x in range(weight.size):
                # (1 − t/8)⁸ stands in for exp(−t).
                like = one - weight[x] * strictness
                like = like if like > np.float32(0.01) else zero
                like *= like
                like *= like
                weight[x] = like * like * near
                total[x] += weight[x]
            for index in range(len(scores)):
                line, other = out[index, row], scores[index, y, left:]
                for x in range(weight.size):
                    line[x] += weight[x] * other[x]
        for index in range(len(scores)):
            line = out[index, row]
            for x in range(weight.size):
                line[x] /= total[x]
