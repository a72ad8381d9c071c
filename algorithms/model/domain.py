"""A summary of a model's training data, by which it recognises data that are different."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Optional

import numpy as np

from ..features.pca import project
from ..features.recipe import Recipe
from ..kernels import kernel
from ..stored import Stored, expect, expect_array

# Fewer pixels than these say too little about a layer's values.
MIN_PIXELS = 30
_POINTS = 512
_IMAGE_AXES, _FEATURE_AXES = 8, 16
_CLEARLY_UNLIKE = 0.8


@dataclass(frozen=True, eq=False)
class PointCloud(Stored):
    """A region of feature space: all that lies within `radii[i]` of its nearest point i.

    The points are stored as axes · (features − means).
    """

    kind = "point cloud"
    means: np.ndarray
    axes: np.ndarray
    points: np.ndarray
    radii: np.ndarray

    def __post_init__(self) -> None:
        expect_array(self.means, np.float64, (None,), "means")
        expect_array(self.axes, np.float64, (None, self.means.size), "axes")
        expect_array(self.radii, np.float32, (None,), "radii")
        expect_array(self.points, np.float32, (len(self.axes), self.radii.size), "points")
        expect(self.points.size and self.means.size, "points")

    def contains(self, values: np.ndarray) -> np.ndarray:
        """For float32 (features, pixels). A missing value counts as its feature's mean."""
        values = np.where(np.isnan(values), self.means.astype(np.float32)[:, None], values)
        inside = np.empty(values.shape[1], np.bool_)
        _inside(project(values, self.means, self.axes), self.points, self.radii, inside)
        return inside


@dataclass(frozen=True, eq=False)
class LayerValues(Stored):
    """The values that the recipe's input `bands`, all of one layer, had over the whole image.

    `magnitude` is their median absolute value, which shows the units.
    """

    kind = "layer values"
    bands: tuple[str, ...]
    cloud: PointCloud
    lowest: np.ndarray
    highest: np.ndarray
    magnitude: float

    def __post_init__(self) -> None:
        for array in (self.cloud.means, self.lowest, self.highest):
            expect_array(array, np.float64, (len(self.bands),), "layer values")

    def for_bands(self, bands: Sequence[str]) -> LayerValues:
        """Fitted again on the stored points, in those of the bands that it has."""
        rows = [row for row, name in enumerate(self.bands) if name in bands]
        if len(rows) == len(self.bands):
            return self
        values = np.linalg.pinv(self.cloud.axes) @ self.cloud.points + self.cloud.means[:, None]
        return self.fit([self.bands[row] for row in rows], values[rows].astype(np.float32))

    def unlike_proportion(self, values: np.ndarray) -> float:
        """The proportion of the pixels (bands, pixels) that resemble none of the training image."""
        return 1 - float(self.cloud.contains(values).mean())

    def has_other_units(self, values: np.ndarray) -> bool:
        """Whether the values are many times larger or smaller than the training image's."""
        ratio = magnitude_of(values) / self.magnitude if self.magnitude else 1
        if len(self.bands) > 1 and np.percentile(np.abs(values), 99) < self.magnitude / 50:
            return True  # these would pass for deep shadow
        return not 1 / 8 < ratio < 8 and self.unlike_proportion(values) > _CLEARLY_UNLIKE

    def is_clearly_unlike(self, values: np.ndarray) -> bool:
        """Whether nearly all pixels are unlike, and not just because they show one new land cover."""
        if self.unlike_proportion(values) <= _CLEARLY_UNLIKE:
            return False
        margin, middle = (self.highest - self.lowest) / 4, np.median(values, axis=1)
        beyond_range = (middle < self.lowest - margin) | (middle > self.highest + margin)
        # The cloud's first axis has a spread of about 1 over the training image.
        brightness = project(values, self.cloud.means, self.cloud.axes[:1])
        several_covers = np.ptp(np.percentile(brightness, [10, 90])) > 1.2
        return bool(beyond_range.any() or several_covers)

    @classmethod
    def fit(cls, bands: Sequence[str], values: np.ndarray) -> LayerValues:
        """From (bands, pixels) with no missing value."""
        deviations = values.std(axis=1, dtype=np.float64)
        # A constant band must not make every other value seem infinitely far away.
        scales = np.maximum(deviations, 0.02 * np.abs(values).mean(axis=1, dtype=np.float64))
        means, axes = _principal_axes(values, np.where(scales > 0, scales, 1), _IMAGE_AXES)
        # Brightness varies most, and would hide the shift in colour that haze or an offset makes.
        variances = project(values, means, axes).var(axis=1, dtype=np.float64)
        axes /= np.sqrt(variances + 0.02 * len(bands))[:, None]
        points = _covering_points(project(values, means, axes))
        # Sparse parts of the cloud get larger radii than dense ones.
        spacing = np.sort(_distances(points), axis=1)[:, :4][:, -1]
        radii = np.clip(1.5 * spacing, 0.15, 1.5)
        lowest, highest = np.percentile(values.astype(np.float64), [0.1, 99.9], axis=1)
        cloud = PointCloud(means, axes, points, radii)
        return cls(tuple(bands), cloud, lowest, highest, magnitude_of(values))


@dataclass(frozen=True, eq=False)
class Domain(Stored):
    """The training image's pixel size and values, and the model's area of applicability.

    `pixel_size` is in metres, or 0 if it is unknown. `applicability` covers the features of the
    training samples.
    """

    kind = "domain"
    pixel_size: float
    layers: tuple[LayerValues, ...]
    applicability: Optional[PointCloud] = None

    def for_bands(self, bands: Sequence[str]) -> Domain:
        """The domain of a model that reads only these bands."""
        layers = (layer.for_bands(bands) for layer in self.layers if set(layer.bands) & set(bands))
        return replace(self, layers=tuple(layers))


def nonzero_pixels(values: np.ndarray) -> np.ndarray:
    """The pixels (bands, pixels) that show a layer's units. Zero is zero in every unit."""
    return values[:, ~np.isnan(values).any(axis=0) & values.any(axis=0)]


def fit_layers(recipe: Recipe, values: np.ndarray) -> tuple[LayerValues, ...]:
    """From a sample (inputs, pixels). Terrain differs from place to place, so it is left out."""
    layers = []
    for layer, rows in recipe.input_rows.items():
        pixels = nonzero_pixels(values[rows])
        if layer != "DEM" and pixels.shape[1] >= MIN_PIXELS:
            layers.append(LayerValues.fit([recipe.inputs[row].name for row in rows], pixels))
    return tuple(layers)


def magnitude_of(values: np.ndarray) -> float:
    return float(np.median(np.abs(values).mean(axis=0, dtype=np.float64)))


def fit_applicability(
    values: np.ndarray, classes: np.ndarray, groups: np.ndarray, is_band: np.ndarray
) -> PointCloud:
    """The area of applicability, after Meyer and Pebesma (2021).

    A pixel is inside it if it lies as near to a training sample as most samples lie to the
    samples of other groups, because that is the distance at which the accuracy was measured.
    Features are scaled by their spread within a class. Those that are derived from the bands
    together weigh a quarter of the bands, since their many copies would outweigh the bands.
    """
    values = np.array([_without_nan(feature) for feature in values])
    members = [np.flatnonzero(classes == index) for index in np.unique(classes)]
    within = np.mean([values[:, rows].var(axis=1, dtype=np.float64) for rows in members], axis=0)
    scales = np.sqrt(within + 0.01 * values.var(axis=1, dtype=np.float64))
    if is_band.any():
        derived_per_band = np.count_nonzero(~is_band) / np.count_nonzero(is_band)
        scales[~is_band] *= max(4 * derived_per_band, 1) ** 0.5
    random, quota = np.random.default_rng(0), max(_POINTS // len(members), 8)
    chosen = np.concatenate([random.permutation(rows)[:quota] for rows in members])
    values, classes, groups = values[:, chosen], classes[chosen], groups[chosen]
    means, axes = _principal_axes(values, np.where(scales > 0, scales, 1), _FEATURE_AXES)
    points = project(values, means, axes)

    apart = groups[:, None] != groups
    testable = (apart & (classes[:, None] == classes)).any(axis=1)
    if not testable.any():  # every class lies in one place
        apart, testable = ~np.eye(chosen.size, dtype=bool), ~testable
    held_out = np.where(apart, _distances(points), np.inf).min(axis=1)[testable]
    typical, high = np.percentile(held_out, [50, 90])
    radius = max(high, 2.25 * typical, 0.5)
    return PointCloud(means, axes, points, np.full(chosen.size, radius, np.float32))


def _without_nan(feature: np.ndarray) -> np.ndarray:
    known = ~np.isnan(feature)
    return np.where(known, feature, feature[known].mean() if known.any() else np.float32(0))


def _principal_axes(
    values: np.ndarray, scales: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The means, and the first axes of the scaled features, along which distances are kept."""
    means = values.mean(axis=1, dtype=np.float64)
    centred = (values - means[:, None]) / scales[:, None]
    return means, np.linalg.eigh(centred @ centred.T)[1].T[::-1][:count] / scales


def _covering_points(points: np.ndarray) -> np.ndarray:
    """An even subsample, and then the points furthest from it, so that rare land covers are kept too."""
    chosen = list(range(0, points.shape[1], -(-points.shape[1] // (_POINTS // 2))))
    distances = _distances(points, points[:, chosen]).min(axis=1) ** 2
    while len(chosen) < _POINTS * 3 // 4 and distances.max() > 0:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, ((points - points[:, chosen[-1:]]) ** 2).sum(axis=0))
    return np.ascontiguousarray(points[:, chosen])


def _distances(points: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    others = points if others is None else others
    return np.sqrt(sum((axis[:, None] - other) ** 2 for axis, other in zip(points, others)))


@kernel
def _inside(pixels: np.ndarray, points: np.ndarray, radii: np.ndarray, out: np.ndarray) -> None:
    squares = np.empty(256, np.float32)
    nearest, radius = np.empty_like(squares), np.empty_like(squares)
    for start in range(0, out.size, squares.size):
        count = min(squares.size, out.size - start)
        nearest[:], radius[:] = np.inf, 0
        for point in range(radii.size):
            squares[:] = 0
            for axis in range(len(points)):
                along, centre = pixels[axis, start:], points[axis, point]
                for i in range(count):
                    squares[i] += (along[i] - centre) * (along[i] - centre)
            own_radius = radii[point]
            for i in range(count):
                radius[i] = own_radius if squares[i] < nearest[i] else radius[i]
                nearest[i] = min(squares[i], nearest[i])
        for i in range(count):
            out[start + i] = nearest[i] <= radius[i] * radius[i]
