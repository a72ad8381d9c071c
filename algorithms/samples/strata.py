"""The strata of a stratified random sample, read from the fields of its points."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..options import UNSURE
from .labels import Labels, label_key, label_text
from .pixels import LabelledPixels
from .sites import Site, SiteLayer

# The fields of a stratified sample that repeat the map's own class.
_MAP_FIELDS = ("class", "name", "stratum")


class Strata(NamedTuple):
    """Each stratum's title and area, in any unit. `of_site` holds the stratum of each site."""

    titles: list[str]
    of_site: np.ndarray
    sizes: np.ndarray


def as_reference(layer: SiteLayer, training: SiteLayer | None = None) -> SiteLayer:
    """The sites with the labels to test a map against.

    The fields 'class', 'name' and 'stratum' of a stratified sample repeat the map that it was
    drawn from, so its field 'reference' is used instead. A sample of a reference raster, of which
    `training` is another part, keeps its labels.
    """
    if layer.is_reference or not any(site.stratum_name for site in layer.sites):
        return layer
    sites = layer.sites
    labelled = any(label_text(site.reference) for site in sites)
    if not labelled and training and _is_part_of_training_sample(layer, training):
        return replace(layer, is_reference=True)
    field = layer.class_field.lower()
    if field == "reference" or (field in _MAP_FIELDS and labelled) or _repeats_map(layer):
        if not labelled:
            raise CanopyError(
                f"'{layer.name}' is a stratified sample whose field 'reference' is empty in every "
                "feature. Its other fields hold the map's own class, which cannot test a map. Label "
                "the points in the panel under 'Label sample', or in the field 'reference'. If the "
                "sample was drawn from a reference raster, copy its field 'name' into 'reference'."
            )
        sites = [site._replace(label=site.reference) for site in sites]
        for index in unsure_points(layer):
            sites[index] = sites[index]._replace(label=None)
        layer = replace(layer, class_field="reference")
    # A class name field that repeats the map's class does not name the true class.
    if all(site.name == site.stratum_name for site in sites):
        sites = [site._replace(name=None) for site in sites]
    return replace(layer, sites=sites, is_reference=True)


def unsure_points(layer: SiteLayer) -> list[int]:
    """The indices of the points whose class the analyst could not tell."""
    if any(label_key(site.stratum_name) == UNSURE for site in layer.sites):
        return []  # a class of the map
    return [n for n, site in enumerate(layer.sites) if label_key(site.reference) == UNSURE]


def _repeats_map(layer: SiteLayer) -> bool:
    """Whether the class field is one of the sample's own, and nobody has corrected it."""

    def unchanged(site: Site) -> bool:
        return label_key(site.label) in ("", label_key(site.stratum), label_key(site.stratum_name))

    return layer.class_field.lower() in _MAP_FIELDS and all(map(unchanged, layer.sites))


def _is_part_of_training_sample(layer: SiteLayer, training: SiteLayer) -> bool:
    """Samples of the same raster have the same strata, with the same areas."""
    ours, theirs = (
        {(label_key(site.stratum), site.area_share) for site in each.sites}
        for each in (layer, training)
    )
    return bool(ours & theirs) and _repeats_map(layer) and _repeats_map(training)


def listed_strata(layer: SiteLayer, declared: bool = False) -> Strata | None:
    """The strata of a layer from 'Stratified random sample', or `declared` to be one. Else None.

    A stratum's size is its points' proportion of the area, or else the sum of their weights.
    """
    sites = layer.sites
    by_area = any(site.area_share is not None for site in sites)
    given = [site.area_share if by_area else site.weight if declared else None for site in sites]
    if all(value is None for value in given) or all(site.stratum is None for site in sites):
        return None
    keys, of_site = np.unique([str(label_key(site.stratum)) for site in sites], return_inverse=True)
    numbers = np.array([value if isinstance(value, (int, float)) else np.nan for value in given])
    bad = np.flatnonzero(~(numbers > 0) | (keys[of_site] == ""))
    if bad.size:
        raise CanopyError(
            f"'{layer.name}' has points with no stratum, or whose weight is not a positive number: "
            f"{comma_list(f'id {sites[index].id}' for index in bad.tolist())}. Points added by hand "
            "are not part of a random sample; remove them."
        )
    sizes = np.bincount(of_site, numbers) / (np.bincount(of_site) if by_area else 1)
    names = {key: sites[index].stratum_name for index, key in enumerate(keys[of_site])}
    return Strata([str(names[key] or f"stratum {key}") for key in keys], of_site, sizes)


def weighted_by_strata(
    pixels: LabelledPixels, layer: SiteLayer, labels: Labels, context: RunContext
) -> LabelledPixels:
    """If the sites are a stratified sample, each counts by the area that it stands for."""
    if as_reference(layer).class_field.lower() != layer.class_field.lower():
        raise CanopyError(
            f"The field '{layer.class_field}' of the stratified sample '{layer.name}' holds the "
            "map's own class. Read the sample with the class field 'reference'."
        )
    try:
        strata = listed_strata(layer)
        if strata and np.bincount(pixels.sites, pixels.weights, 1).max() > 1:
            raise CanopyError(f"The sites of '{layer.name}' are no longer single points.")
    except CanopyError as error:
        context.warn(f"{error} Its pixels are not weighted by the areas of their strata.")
        return pixels
    if not strata or not len(pixels):
        return pixels
    context.warn(
        f"'{layer.name}' is a stratified sample, so each point counts by the area that it stands "
        "for. 'Accuracy assessment' also gives plain counts, and areas with intervals."
    )
    labelled = np.bincount(strata.of_site, labels.indices >= 0)
    weights = (strata.sizes / np.maximum(labelled, 1))[strata.of_site[pixels.sites]]
    return replace(pixels, weights=weights / weights.mean())
