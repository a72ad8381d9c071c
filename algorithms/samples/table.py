"""Samples: rows of features with a class, a position and a group."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .pixels import Pixels
from .thinning import evenly_spread, fair_quotas

# Under these, a class is trained with a warning.
FEW_PIXELS = 30
FEW_SITES = 3


@dataclass(frozen=True)
class Samples:
    """`values` is float32 (features, samples). Classes are indices into `class_names`."""

    values: np.ndarray
    names: Sequence[str]
    class_names: Sequence[str]
    pixels: Pixels
    image_bands: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.pixels)

    @property
    def bands_only(self) -> bool:
        """Whether every feature is a band of the image itself, and so in the same unit."""
        return set(self.names) <= set(self.image_bands)

    @property
    def classes(self) -> np.ndarray:
        return self.pixels.classes

    @property
    def places(self) -> np.ndarray:
        return np.stack([self.pixels.rows, self.pixels.columns])

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.class_names))

    @property
    def site_counts(self) -> np.ndarray:
        """How many groups, which are separate places, each class has."""
        units, classes = self.pixels.groups, range(len(self.class_names))
        return np.array([np.unique(units[self.classes == index]).size for index in classes])

    def where(self, chosen: np.ndarray) -> Samples:
        return replace(self, values=self.values[:, chosen], pixels=self.pixels.where(chosen))

    def with_features(self, columns: Sequence[int]) -> Samples:
        names = [self.names[column] for column in columns]
        return replace(self, values=self.values[list(columns)], names=names)

    def thinned(self, per_class: int, per_site: int | None = None) -> Samples:
        """At most so many samples, spread evenly over each class's sites."""
        order = np.argsort(self.pixels.sites, kind="stable")
        _, first, sizes = np.unique(self.pixels.sites[order], return_index=True, return_counts=True)
        allowed = np.minimum(sizes, per_site) if per_site else sizes
        quotas = fair_quotas(allowed, self.classes[order][first], per_class)
        return self.where(order[evenly_spread(sizes, quotas)[1]])
