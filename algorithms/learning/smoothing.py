"""Edge-preserving smoothing of class scores."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels import kernel
from ..stored import expect
from .estimator import Refinement

# A 5 × 5 window without its corners, as offsets from its top left.
_STEPS = np.array([step for step in np.ndindex(5, 5) if step[0] % 4 or step[1] % 4])
_NEARNESS = np.exp(-((_STEPS - 2) ** 2).sum(axis=1) / 18).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Smoothing(Refinement):
    """Joint bilateral filters, one after another, each over 21 neighbours `strides[i]` pixels apart.

    A neighbour's weight falls with the distance between its guide scores and the pixel's, in units
    of `tolerances[i]`. This removes noise, but keeps a small object of a clearly different class.
    Each pass smooths the guides too, so the next can reach further with a steadier guide.
    """

    kind = "smoothing"
    strides: tuple[int, ...]
    tolerances: tuple[float, ...]

    def __post_init__(self) -> None:
        expect(0 < len(self.strides) == len(self.tolerances) <= 4, "smoothing")
        expect(all(1 <= stride <= 16 for stride in self.strides), "smoothing")
        expect(all(1e-3 <= tolerance <= 100 for tolerance in self.tolerances), "smoothing")

    @property
    def margin(self) -> int:
        return 2 * sum(self.strides)

    def apply(self, scores: np.ndarray, guides: np.ndarray) -> np.ndarray:
        classes, guides = len(scores), np.ascontiguousarray(guides)
        for number, (stride, tolerance) in enumerate(zip(self.strides, self.tolerances), 1):
            layers = scores if number == len(self.strides) else np.concatenate([scores, guides])
            out = np.empty(
                (len(layers), *(side - 4 * stride for side in scores.shape[1:])), np.float32
            )
            known = np.fmax(layers, np.float32(0))  # NaN guides give nodata no weight
            strictness = np.float32(1 / (16 * tolerance**2))
            _filter(known, guides, _STEPS * stride, _NEARNESS, strictness, out)
            scores, guides = out[:classes], out[classes:]
        return scores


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
                centre, other = guides[index, row + radius, radius:], guides[index, y, left:]
                for x in range(weight.size):
                    weight[x] += (centre[x] - other[x]) * (centre[x] - other[x])
            for x in range(weight.size):
                # (1 − t/8)⁸ stands in for exp(−t).
                similarity = one - weight[x] * strictness
                similarity = similarity if similarity > np.float32(0.01) else zero
                similarity *= similarity
                similarity *= similarity
                weight[x] = similarity * similarity * near
                total[x] += weight[x]
            for index in range(len(scores)):
                line, other = out[index, row], scores[index, y, left:]
                for x in range(weight.size):
                    line[x] += weight[x] * other[x]
        for index in range(len(scores)):
            line = out[index, row]
            for x in range(weight.size):
                line[x] /= total[x]
