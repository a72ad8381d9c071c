"""Splits sites into a training set and a validation set."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from .groups import whole_site_groups
from .labels import Labels, read_labels
from .pixels import Exclusions
from .rasterise import rasterise
from .sites import Site, SiteLayer


class Split(NamedTuple):
    """Indices into the layer's sites."""

    training: np.ndarray
    validation: np.ndarray
    labels: Labels


def split_sites(
    layer: SiteLayer, share: float = 0.3, seed: int = 0, context: RunContext | None = None
) -> Split:
    """Put the proportion `share` of each class's sites in the validation set.

    Sites that lie together stay in the same set.
    """
    context = context or RunContext()
    if not 0 < share < 1:
        raise CanopyError(f"The proportion is {share:g}; give a fraction, such as 0.3 for 30 %.")
    labels = read_labels(layer, context)
    left_out = Exclusions(layer, labels, context)
    left_out.keep_only(np.flatnonzero(labels.indices >= 0), "with no class")
    with gdal_errors("read a geometry"):
        shapes = [ogr.CreateGeometryFromWkb(site.wkb) if site.wkb else None for site in layer.sites]
    drawn = np.array([shape is not None and not shape.IsEmpty() for shape in shapes])
    kept = np.flatnonzero(drawn & (labels.indices >= 0))
    left_out.keep_only(kept, "with no geometry")
    if not kept.size:
        raise CanopyError(f"No feature of '{layer.name}' has both a class and a geometry.")
    classes, sites = labels.indices[kept], [layer.sites[index] for index in kept.tolist()]
    boxes = np.array([shape.GetEnvelope() for index in kept.tolist() if (shape := shapes[index])])
    group = _groups(sites, boxes, classes, context)
    held_out = _hold_out(group, classes, share, seed, context)[group]
    sides = np.array(
        [np.bincount(classes[side], minlength=len(labels.legend)) for side in (~held_out, held_out)]
    )
    names = labels.legend.names
    counts = comma_list((f"{name} {a:,} and {b:,}" for name, a, b in zip(names, *sides)), 30)
    context.info(f"Training and validation sites: {counts}.")
    lacking = [f"'{name}'" for name, count in zip(names, sides[1]) if not count]
    if lacking:
        context.warn(
            f"Too few separate sites to validate {comma_list(lacking)}. Draw more, far apart."
        )
    return Split(kept[~held_out], kept[held_out], labels)


def _groups(
    sites: list[Site], boxes: np.ndarray, classes: np.ndarray, context: RunContext
) -> np.ndarray:
    """A number for each site, shared by the sites that must stay on one side.

    There is no image, so the sites are drawn on a grid with about 1,000 pixels across most of them.
    """
    left, top = boxes[:, 0].min(), boxes[:, 3].max()
    full_width = max(boxes[:, 1].max() - left, top - boxes[:, 2].min())
    usual_width = max(np.ptp(np.percentile(axis, [5, 95])) for axis in (boxes[:, :2], boxes[:, 2:]))
    size = max(usual_width / 1000, full_width / 1e6) or 1
    side = int(full_width / size) + 3
    grid = Grid(side, side, (left - size, size, 0, top + size, 0, -size))
    runs = rasterise([site.wkb for site in sites], grid, context).runs
    return whole_site_groups(runs, classes, [site.group for site in sites], side)


def _hold_out(
    group: np.ndarray, classes: np.ndarray, proportion: float, seed: int, context: RunContext
) -> np.ndarray:
    """Whether each group is held out.

    Groups are tried in random order, those of the rarest classes first. One is held out if that
    brings the classes closer to the wanted proportion.
    """
    counts = np.zeros((group.max() + 1, classes.max() + 1), np.int32)
    np.add.at(counts, (group, classes), 1)
    totals, groups_per_class = counts.sum(axis=0), np.count_nonzero(counts, axis=0)
    wanted = np.clip(np.floor(proportion * totals + 0.5), 1, np.maximum(totals - 1, 1))

    def cost(taken: np.ndarray) -> float:
        """A class that cannot be trained is worst, and then one that cannot be validated."""
        miss = np.abs(taken - wanted) / np.maximum(totals, 1)
        return float((miss + 1e3 * (taken == 0) + 1e6 * (taken == totals)).sum())

    rarity = np.where(counts > 0, groups_per_class, np.inf).min(axis=1)
    held_out, taken = np.zeros(len(counts), bool), np.zeros_like(totals)
    lowest = cost(taken)
    for index in np.lexsort((np.random.default_rng(seed).random(len(counts)), rarity)):
        context.check()
        if (new_cost := cost(taken + counts[index])) < lowest - 1e-7:
            held_out[index], taken, lowest = True, taken + counts[index], new_cost
            if not lowest:
                break
    return held_out
