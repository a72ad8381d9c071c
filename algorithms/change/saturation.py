"""Estimates the values that a sensor or a stretch has clipped, from the other date."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features.pca import project

# A band is clipped if this proportion of its pixels has exactly its lowest or its highest value.
_CLIPPED = 0.002


@dataclass(frozen=True)
class Saturation:
    """The limits of one image's bands, which are infinite where there are none.

    The other image predicts those bands as `means` + `slopes` · (its values − `other_means`).
    """

    lowest: np.ndarray
    highest: np.ndarray
    means: np.ndarray
    slopes: np.ndarray
    other_means: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, other: np.ndarray, weights: np.ndarray) -> Saturation:
        """From both images' float32 (bands, pixels), and weights that favour unchanged pixels."""
        lowest, highest = (
            np.where((values == end[:, None]).mean(axis=1) > _CLIPPED, end, np.float32(no_limit))
            for end, no_limit in ((values.min(axis=1), -np.inf), (values.max(axis=1), np.inf))
        )
        means, other_means = (own @ weights / weights.sum() for own in (values, other))
        centred = other - other_means[:, None]
        weighted = centred * weights
        slopes = (values - means[:, None]) @ weighted.T @ np.linalg.pinv(weighted @ centred.T)
        return cls(lowest[:, None], highest[:, None], means[:, None], slopes, other_means)

    def restored(self, values: np.ndarray, other: np.ndarray) -> np.ndarray:
        """`values`, with each clipped one moved past its limit if the other date says so."""
        if np.isinf(self.lowest).all() and np.isinf(self.highest).all():
            return values
        low, high = values == self.lowest, values == self.highest
        pixels = np.flatnonzero((low | high).any(axis=0))
        predicted = project(other[:, pixels], self.other_means, self.slopes) + self.means
        own, result = values[:, pixels], values.copy()
        beyond = (low[:, pixels] & (predicted < own)) | (high[:, pixels] & (predicted > own))
        result[:, pixels] = np.where(beyond, predicted, own)
        return result
