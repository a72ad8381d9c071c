"""The strata of a stratified random sample, as its points' own fields give them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import CanopyError, listed
from ..progress import Progress
from .labels import Labels, label_key
from .pixels import Pixels
from .sites import SiteLayer


class Strata(NamedTuple):
    """`of_site` indexes `titles` and `sizes`, which are areas in any unit."""

    titles: list[str]
    of_site: np.ndarray
    sizes: np.ndarray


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


def weighted_by_strata(
    pixels: Pixels, layer: SiteLayer, labels: Labels, progress: Progress
) -> Pixels:
    """If the sites are a stratified sample, each counts by the area that it stands for."""
    try:
        strata = listed_strata(layer)
        if strata and np.bincount(pixels.sites, pixels.weights, 1).max() > 1:
            raise CanopyError(f"The sites of '{layer.name}' are no longer single points.")
    except CanopyError as error:
        progress.warn(f"{error} Its pixels are counted plainly, not by their strata's areas.")
        return pixels
    if not strata or not len(pixels):
        return pixels
    progress.warn(
        f"'{layer.name}' is a stratified sample, so each point counts by the area that it stands "
        "for. 'Accuracy assessment' also gives plain counts, and areas with intervals."
    )
    labelled = np.bincount(strata.of_site, labels.indices >= 0)
    weights = (strata.sizes / np.maximum(labelled, 1))[strata.of_site[pixels.sites]]
    return replace(pixels, weights=weights / weights.mean())
