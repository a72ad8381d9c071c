"""One-hot encoding of a categorical band, so that no estimator treats its codes as continuous."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..stored import expect
from .step import ImageSampler, Step


@dataclass(frozen=True, eq=False)
class OneHot(Step):
    """One band for each of `codes`: 1 where the input has that code, and 0 elsewhere."""

    kind = "one-hot"
    codes: tuple[int, ...]

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1 and 1 <= len(self.codes) <= limits.CLASSES, "codes")

    @classmethod
    def fit(cls, sampler: ImageSampler, band: str, maximum: int) -> OneHot:
        """Encode the band's most frequent codes in the image, up to `maximum` of them."""
        counts: Counter[int] = Counter()
        for codes, sizes in sampler.scan([band], lambda v: np.unique(v, return_counts=True)):
            counts.update(dict(zip(map(int, codes), sizes.tolist())))
        return cls((band,), tuple(sorted(code for code, _ in counts.most_common(maximum))))

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]} = {code}" for code in self.codes]

    def compute(self, block: np.ndarray) -> np.ndarray:
        matches = block == np.array(self.codes, np.float32)[:, None, None]
        return np.where(np.isnan(block), block, matches)
