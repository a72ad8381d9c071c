"""The strata of a stratified random sample, as its points' own fields give them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import CanopyError, listed
from .labels import label_key
from .sites import SiteLayer


class Strata(NamedTuple):
    """`of_site` indexes `titles` and `sizes`, which are areas in any unit."""

    titles: list[str]
    of_site: np.ndarray
    sizes: np.ndarray

    def weights(self, observed: np.ndarray) -> np.ndarray:
        """For each site: the area that it stands for, when only the `observed` ones have a class."""
        counts = np.bincount(self.of_site, observed, self.sizes.size)
        return (self.sizes / np.maximum(counts, 1))[self.of_site]


def listed_strata(layer: SiteLayer, declared: bool = False) -> Strata | None:
    """None unless the layer is from 'Stratified random sample', or is `declared` to be such a sample.

    A stratum's size is its points' share of the area, or else the sum of their weights.
    """
    sites = layer.sites
    by_share = any(site.area_share is not None for site in sites)
    given = [site.area_share if by_share else site.weight if declared else None for site in sites]
    if all(value is None for value in given) or all(site.stratum is None for site in sites):
        return None
    keys, of_site = np.unique([str(label_key(site.stratum)) for site in sites], return_inverse=True)
    amounts = np.array([value if isinstance(value, (int, float)) else np.nan for value in given])
    bad = np.flatnonzero(~(amounts > 0) | (keys[of_site] == ""))
    if bad.size:
        raise CanopyError(
            f"'{layer.name}' has points with no stratum, or whose weight is not a positive number: "
            f"{listed(f'id {sites[index].id}' for index in bad.tolist())}. Points added by hand "
            "are not part of a random sample; remove them."
        )
    sizes = np.bincount(of_site, amounts) / (np.bincount(of_site) if by_share else 1)
    return Strata([f"stratum {key}" for key in keys], of_site, sizes)
