"""The samples that every estimator learns from."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from .thinning import evenly_spread, site_quotas

# A class with fewer pixels or sites than these is trained with a warning.
FEW_PIXELS = 30
FEW_SITES = 3

Self = TypeVar("Self", bound="Dataset")


@dataclass(frozen=True)
class Dataset:
    """Samples of any kind: pixels, polygons or the rows of a table.

    Attributes
    ----------
    features
        An array (features, samples). It is scikit-learn's X, transposed, because images come
        band by band.
    target
        Each sample's index into `class_names`. Without `class_names`, it is a number to predict.
    groups
        Samples of one group are near copies, and are held out together.
    weights
        How many pixels each sample stands for, where a large site was subsampled. It is 0 for
        the pixels that were added around a point, which are trained on but not tested.
    sites
        The polygon, line or point that each sample came from.
    positions
        The rows and columns (2, samples) of samples that lie on an image.
    band_names
        The features that are bands of the image itself, and so share one unit.
    categories
        For each feature, the categorical field that it one-hot encodes, or -1.
    unlabelled
        The features of random pixels of the image, which show how common each class is.
    """

    features: np.ndarray
    target: np.ndarray
    groups: np.ndarray
    weights: np.ndarray
    sites: np.ndarray
    positions: np.ndarray | None = None
    feature_names: Sequence[str] = ()
    class_names: Sequence[str] = ()
    band_names: Collection[str] = ()
    categories: np.ndarray | None = None
    unlabelled: np.ndarray | None = None

    @classmethod
    def of(cls: type[Self], features: np.ndarray, target: np.ndarray, **more: Any) -> Self:
        """Unless `more` says otherwise, each sample is a site and a group of its own."""
        numbers = np.arange(target.size)
        defaults = {"groups": numbers, "weights": np.ones(target.size), "sites": numbers}
        return cls(features, target, **{**defaults, **more})

    def __len__(self) -> int:
        return self.target.size

    @property
    def bands_only(self) -> bool:
        return set(self.feature_names) <= set(self.band_names)

    @property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.target, minlength=len(self.class_names))

    @property
    def group_counts(self) -> np.ndarray:
        """The number of groups in each class."""
        classes = range(len(self.class_names))
        return np.array([np.unique(self.groups[self.target == index]).size for index in classes])

    def where(self: Self, chosen: np.ndarray) -> Self:
        """The samples that a mask or an array of indices chooses."""
        indices = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        names = ("features", "target", "groups", "weights", "sites", "positions")
        arrays = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        return replace(self, **{name: a.take(indices, axis=-1) for name, a in arrays.items()})

    def with_features(self, columns: Sequence[int]) -> Dataset:
        names = [self.feature_names[column] for column in columns]
        return replace(self, features=self.features[list(columns)], feature_names=names)

    def thinned(self, max_per_class: int, max_per_site: int | None = None) -> Dataset:
        """A subsample with at most `max_per_class` samples per class, spread evenly over its sites."""
        order = np.argsort(self.sites, kind="stable")
        _, first, sizes = np.unique(self.sites[order], return_index=True, return_counts=True)
        allowed = np.minimum(sizes, max_per_site) if max_per_site else sizes
        quotas = site_quotas(allowed, self.target[order][first], max_per_class)
        return self.where(order[evenly_spread(sizes, quotas)[1]])

    def random_subset(self, size: int, seed: int) -> Dataset:
        """At most `size` random samples, in their original order."""
        if len(self) <= size:
            return self
        return self.where(np.sort(np.random.default_rng(seed).permutation(len(self))[:size]))
