"""Steps along the spectrum: scaling, smoothing, derivatives and logarithms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import CanopyError
from ..raster.bands import Band
from ..stored import expect, expect_array
from .step import Step


@dataclass(frozen=True, eq=False)
class SpectralStep(Step):
    """A step whose output bands have these `labels` and `wavelengths` (0 where unknown)."""

    labels: tuple[str, ...]
    wavelengths: tuple[float, ...]

    def __post_init__(self) -> None:
        expect(len(self.labels) == len(self.wavelengths) > 0, "bands")

    @property
    def names(self) -> list[str]:
        return [f"{self.inputs[0]}: {self.kind} {n}" for n in range(1, len(self.labels) + 1)]

    def bands(self) -> list[Band]:
        described = zip(self.labels, self.wavelengths)
        return [Band(n, label, length or None) for n, (label, length) in enumerate(described, 1)]


def described(bands: Sequence[Band], prefix: str = "") -> tuple[tuple[str, ...], tuple[float, ...]]:
    """The `labels` and `wavelengths` of a step that keeps its bands."""
    return tuple(prefix + b.name for b in bands), tuple(b.wavelength or 0.0 for b in bands)


@dataclass(frozen=True, eq=False)
class Rescale(SpectralStep, saved=False):
    """value × gain + offset, band by band. With `zero_is_fill`, a 0 becomes nodata."""

    kind = "rescale"
    gains: np.ndarray
    offsets: np.ndarray
    zero_is_fill: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        expect(len(self.inputs) == len(self.labels), "bands")
        for array in (self.gains, self.offsets):
            expect_array(array, np.float64, (len(self.inputs),), "gains")

    def compute(self, block: np.ndarray) -> np.ndarray:
        out = block * self.gains.astype(np.float32)[:, None, None]
        out += self.offsets.astype(np.float32)[:, None, None]
        if self.zero_is_fill:
            np.copyto(out, np.nan, where=block == 0)
        return out


@dataclass(frozen=True, eq=False)
class Reflectance(Step):
    """One band × `scale` + `offset`.

    With `follows_product`, another image's own calibration replaces the one fitted here.
    """

    kind = "reflectance"
    name: str
    scale: float
    offset: float
    follows_product: bool = True

    def __post_init__(self) -> None:
        expect(len(self.inputs) == 1, "bands")
        expect(self.scale > 0, "scale")

    @property
    def names(self) -> list[str]:
        return [self.name]

    def adapted(self, bands: Mapping[str, Band]) -> Step:
        band = bands.get(self.inputs[0])
        if not (self.follows_product and band and band.calibration):
            return self
        if math.isnan(band.calibration.offset):
            raise mixed_products(band.name)
        return replace(self, scale=band.calibration.scale, offset=band.calibration.offset)

    def compute(self, block: np.ndarray) -> np.ndarray:
        # Subtracting first is exact for whole numbers, so a reflectance of 0 is exactly 0.
        with np.errstate(all="ignore"):
            out = block + np.float32(self.offset / self.scale)
            out *= np.float32(self.scale)
        return out


def mixed_products(name: str) -> CanopyError:
    return CanopyError(
        f"'{name}' is a mosaic of products with different scales or offsets. Run 'Convert to "
        "reflectance' on each product, and make the mosaic from the results."
    )


@dataclass(frozen=True, eq=False)
class Describe(Step, saved=False):
    """Passes its inputs on unchanged, to be written with these `descriptions`."""

    kind = "described"
    descriptions: tuple[Band, ...]

    @property
    def names(self) -> list[str]:
        return [f"{name}: {self.kind}" for name in self.inputs]

    def bands(self) -> list[Band]:
        return list(self.descriptions)

    def compute(self, block: np.ndarray) -> np.ndarray:
        return block


@dataclass(frozen=True, eq=False)
class Logarithm(SpectralStep):
    """The natural logarithm; nodata where the value is not above 0."""

    kind = "logarithm"

    def __post_init__(self) -> None:
        super().__post_init__()
        expect(len(self.inputs) == len(self.labels), "bands")

    def compute(self, block: np.ndarray) -> np.ndarray:
        return np.log(np.where(block > 0, block, np.float32("nan")))


@dataclass(frozen=True, eq=False)
class SpectralFilter(SpectralStep):
    """Band i is the sum of weights[i, j] × input j. Nodata spreads only by nonzero weights."""

    kind = "spectral filter"
    weights: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        expect_array(self.weights, np.float64, (len(self.labels), len(self.inputs)), "weights")

    def compute(self, block: np.ndarray) -> np.ndarray:
        out = np.zeros((len(self.weights), *block.shape[1:]), np.float32)
        for band, source in zip(*np.nonzero(self.weights)):
            out[band] += np.float32(self.weights[band, source]) * block[source]
        return out


def contiguous_runs(bands: Sequence[Band]) -> list[np.ndarray]:
    """Indices of the runs of bands with no gap in wavelength (or, without those, in number).

    A gap is a fall in wavelength, or a rise of more than 2.5 times the median step.
    """
    if all(band.wavelength for band in bands):
        steps = np.diff([band.wavelength or 0 for band in bands])
        gaps = (steps <= 0) | (steps > 2.5 * np.median(np.abs(steps))) if steps.size else steps
    else:
        gaps = np.diff([band.number for band in bands]) != 1
    return np.split(np.arange(len(bands)), np.flatnonzero(gaps) + 1)


def smoothing_weights(bands: Sequence[Band], window: int) -> np.ndarray:
    """Savitzky-Golay: the value of the parabola fitted to `window` bands. Ends use the end window."""
    if window < 5 or window % 2 == 0:
        raise CanopyError(f"The smoothing window is {window}; it must be odd and at least 5, or 0.")
    weights = np.zeros((len(bands), len(bands)))
    for run in contiguous_runs(bands):
        size = min(window, run.size)
        powers = np.vander(np.arange(size) - size // 2, min(3, size))
        fitted = powers @ np.linalg.pinv(powers)
        for index, band in enumerate(run):
            first = min(max(index - size // 2, 0), run.size - size)
            weights[band, run[first : first + size]] = fitted[index - first]
    return weights.round(12)


def derivative_weights(bands: Sequence[Band]) -> np.ndarray:
    """Central differences per nanometre (or per band), one-sided at ends. A lone band's row is 0."""
    known = all(band.wavelength for band in bands)
    positions = np.array([band.wavelength if known else band.number for band in bands], float)
    weights = np.zeros((len(bands), len(bands)))
    for run in contiguous_runs(bands):
        if run.size > 1:
            weights[np.ix_(run, run)] = np.gradient(np.eye(run.size), positions[run], axis=0)
    return weights
