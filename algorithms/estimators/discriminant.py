"""Linear discriminants (Fisher, 1936): the few directions in which the classes lie furthest apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features.pca import project
from ..learning.dataset import Dataset
from ..learning.scaling import by_class, class_means, proportions, spreads
from ..stored import Stored, expect, expect_array

_MAX_AXES = 16
# Student's t replaces the Gaussian, so that a pixel far from every class gets a low confidence.
_DEGREES_OF_FREEDOM = 8


@dataclass(frozen=True, eq=False)
class Discriminants(Stored):
    """The discriminants are axes · (features − means), in within-class standard deviations."""

    kind = "discriminants"
    means: np.ndarray
    axes: np.ndarray
    centres: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.means, np.float64, (None,), "means")
        expect_array(self.axes, np.float64, (None, self.means.size), "axes")
        expect_array(self.centres, np.float32, (None, len(self.axes)), "centres")
        expect(self.axes.size, "axes")

    @classmethod
    def fit(cls, samples: Dataset, shrinkage: float) -> Discriminants:
        present, scale = samples.class_counts > 0, spreads(samples.features)
        centres = class_means(by_class(samples))
        residuals = (samples.features - centres[samples.target].T) / scale[:, None]
        within = residuals @ residuals.T / len(samples)
        # New sites will differ as the known ones do, so the covariance between sites is added.
        _, site, sizes = np.unique(samples.sites, return_inverse=True, return_counts=True)
        offsets = np.array([np.bincount(site, row) / sizes for row in residuals])
        within += offsets @ offsets.T / max(sizes.size - present.sum(), 1)
        # With few samples for the bands, the correlations between bands are mostly noise.
        shrinkage = min(max(shrinkage, 0.02 * len(scale) / len(samples)), 1)
        within = (1 - shrinkage) * within + np.diag(shrinkage * np.diag(within) + 1e-6)
        whitener = np.linalg.inv(np.linalg.cholesky(within)) / scale
        means = centres[present].mean(axis=0)
        apart = np.where(present[:, None], centres - means, 0)
        directions = np.linalg.svd(apart @ whitener.T, full_matrices=False)[2]
        axes = directions[: min(max(present.sum() - 1, 1), _MAX_AXES)] @ whitener
        return cls(
            means, axes, np.where(present[:, None], apart @ axes.T, np.inf).astype(np.float32)
        )

    def transform(self, values: np.ndarray) -> np.ndarray:
        return project(values, self.means, self.axes)

    def decision_function(self, discriminants: np.ndarray) -> np.ndarray:
        spans = np.full(
            (len(self.centres), discriminants.shape[1]), _DEGREES_OF_FREEDOM, np.float32
        )
        for span, centre in zip(spans, self.centres):
            for along, middle in zip(discriminants, np.clip(centre, -1e15, 1e15)):
                span += np.square(along - middle)
        np.log(spans, out=spans)
        spans -= spans.min(axis=0)
        spans *= np.float32(-(_DEGREES_OF_FREEDOM + len(discriminants)) / 2)
        return proportions(np.exp(np.maximum(spans, -60, out=spans), out=spans))
