"""Principal components."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..kernels import kernel
from ..stored import expect, expect_array
from .step import ImageSampler, Step


@dataclass(frozen=True, eq=False)
class Pca(Step):
    """Principal components: component k is axes[k] · (bands − means) / scales.

    `variances` covers all components, including those that `axes` leaves out.
    """

    kind = "pca"
    means: np.ndarray
    scales: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    prefix: str = "PC"

    def __post_init__(self) -> None:
        for array in (self.means, self.scales, self.variances):
            expect_array(array, np.float64, (len(self.inputs),), "principal components")
        expect_array(self.axes, np.float64, (None, len(self.inputs)), "principal axes")
        expect(self.axes.size, "principal axes")

    @classmethod
    def fit(
        cls,
        sampler: ImageSampler,
        bands: Sequence[str],
        components: int,
        standardise: bool = False,
        whole: bool = False,
        prefix: str = "PC",
    ) -> Pca:
        limits.require_range("The number of components", components, 1, len(bands))
        means, covariance = _pooled(sampler.scan(bands, _moments, whole))
        deviations = np.sqrt(np.diag(covariance))
        scales = np.where(standardise & (deviations > 0), deviations, 1.0)
        variances, axes = principal_axes(covariance / np.outer(scales, scales), components)
        return cls(tuple(bands), means, scales, axes, variances, prefix)

    @property
    def names(self) -> list[str]:
        return [f"{self.prefix}{number}" for number in range(1, len(self.axes) + 1)]

    @property
    def proportions(self) -> np.ndarray:
        """The proportion of the variance that each component explains."""
        return self.variances / (self.variances.sum() or 1)

    def compute(self, block: np.ndarray) -> np.ndarray:
        scores = project(block.reshape(len(block), -1), self.means, self.axes / self.scales)
        return scores.reshape(-1, *block.shape[1:])


def principal_axes(covariance: np.ndarray, components: int) -> tuple[np.ndarray, np.ndarray]:
    """The variances along all the axes in falling order, and the first `components` axes."""
    variances, vectors = np.linalg.eigh(covariance)
    axes = vectors.T[::-1][:components]
    # An axis has no sign of its own; make its largest loading positive on every machine.
    largest = axes[np.arange(components), np.abs(axes).round(9).argmax(axis=1)]
    return np.maximum(variances[::-1], 0), np.ascontiguousarray(axes * np.sign(largest)[:, None])


def project(pixels: np.ndarray, means: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """axes · (pixels − means), for float32 `pixels` (bands, n)."""
    out = np.empty((len(axes), pixels.shape[1]), np.float32)
    _project(*map(np.ascontiguousarray, (pixels, means, axes)), out)
    return out


def _moments(values: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    centred = values.astype(np.float64)
    means = centred.mean(axis=1)
    centred -= means[:, None]
    return values.shape[1], means, centred @ centred.T


def _pooled(parts: list[tuple[int, np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    counts = np.array([part[0] for part in parts])
    centres = np.array([part[1] for part in parts])
    means = counts @ centres / counts.sum()
    between = (centres - means).T * counts @ (centres - means)
    return means, (sum(part[2] for part in parts) + between) / max(counts.sum() - 1, 1)


@kernel
def _project(pixels: np.ndarray, means: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Not a BLAS product, whose rounding depends on how many pixels it is given."""
    total = np.zeros(512, np.float64)
    for start in range(0, pixels.shape[1], total.size):
        count = min(total.size, pixels.shape[1] - start)
        for component in range(len(weights)):
            total[:] = 0
            for band in range(len(pixels)):
                values, mean, weight = pixels[band, start:], means[band], weights[component, band]
                for i in range(count):
                    total[i] += (values[i] - mean) * weight
            line = out[component, start:]
            for i in range(count):
                line[i] = total[i]
