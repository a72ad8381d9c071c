"""Finds the objects that training or validation sites give their class to."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import expand
from ..context import RunContext
from ..errors import counted
from ..raster.grid import Grid
from ..samples.groups import connected_components, whole_site_groups
from ..samples.labels import Labels
from ..samples.pixels import Exclusions, labelled_runs
from ..samples.rasterise import Runs, point_shapes, rasterise
from ..samples.sites import SiteLayer
from ..stands.circles import plot_shapes
from .object_features import batches, moments

# A site and an object with this intersection over union are the same thing.
_SAME = 0.7
# Overlaps are measured on a grid on which a typical object is at least this wide.
_WIDTH, _MAX_DIVISIONS = 16, 8
# A site stands in for a missing object if it is at most this many times smaller or larger than any.
_SIZE_RATIO = 4
# In metres: how far a point that was recorded under trees may lie from its tree.
GPS_ERROR = 3.0
# A point clearly means one object if that has this proportion of all objects' area around the point.
_UNAMBIGUOUS = 0.9


class Links(NamedTuple):
    """Site `site[i]` gives its class to `shapes[shape[i]]`, of which it covers `overlap[i]`.

    The shapes are all different. The links of one `group` are held out together.
    """

    shapes: list[bytes]
    shape: np.ndarray
    site: np.ndarray
    overlap: np.ndarray
    group: np.ndarray


def link_sites(
    objects: Sequence[bytes],
    layer: SiteLayer,
    labels: Labels,
    grid: Grid,
    left_out: Exclusions,
    context: RunContext,
    gps_error: float = 0,
) -> Links:
    """Link each site to its objects.

    A point labels the object that holds it or, of several, the one with the nearest centre. A line
    labels those that it crosses. A polygon labels the object that it nearly equals. Failing that,
    it labels the objects that it mostly covers or mostly lies in, or else is an object itself.

    A point that lies in no object labels an unlabelled one within `gps_error` metres, if no other
    is nearly as close.
    """
    coarse, dimensions = labelled_runs(layer, labels, grid, left_out, context.part(0, 0.1))
    if not coarse.owner.size:
        return Links([], *(np.zeros(0, np.int64),) * 4)
    objects, sites = list(dict.fromkeys(objects or [b""])), [each.wkb for each in layer.sites]
    fine = _finer(grid, objects, context.part(0.1, 0.1))
    runs = rasterise(sites, fine, context.part(0.1, 0.2)).runs
    runs = runs.where(labels.indices[runs.owner] >= 0)
    # Each point of a multipoint finds its own object.
    is_point = dimensions[runs.owner] == 0
    site_of = np.append(np.arange(len(sites)), runs.owner[is_point])
    runs.owner[is_point] = np.arange(len(sites), site_of.size)
    part_sizes, part_centres, _ = moments(runs, site_of.size, fine.width)

    (shape, part, overlap), sizes, centres = overlaps(objects, runs, fine, context.part(0.2, 1))
    distances = np.hypot(*(centres[:, shape] - part_centres[:, part]))
    dimension, size, part_size = dimensions[site_of[part]], sizes[shape], part_sizes[part]
    is_area, iou = dimension == 2, overlap / (size + part_size - overlap)
    is_best = first_of_each(part, np.where(dimension == 0, distances, -iou))
    same = is_area & is_best & (iou >= _SAME)
    free = ~np.isin(part, part[same]) & ~np.isin(shape, shape[same])
    by_class = shape * len(labels.legend) + labels.indices[site_of[part]]
    covered = is_area & (sum_by(by_class, overlap * (free & is_area)) > size / 2)
    inside = is_best & (~is_area | (overlap > part_size / 2))
    crossed = (dimension == 1) & (overlap > np.sqrt(size) / 4)
    kept = same | (free & (covered | inside | crossed))
    missed = runs.where(is_point & ~np.isin(runs.owner, part))
    shape, part, overlap = shape[kept], part[kept], overlap[kept]

    if gps_error and grid.crs:
        # A class that is in no object, such as the ground, is meant to lie between the objects.
        classes = labels.indices[site_of]
        missed = missed.where(np.isin(classes[missed.owner], classes[part]))
        nearby, point = _nearby_objects(objects, missed, fine, gps_error, context.part(1, 1))
        nearby, point = (each[~np.isin(nearby, shape)] for each in (nearby, point))
        shape, part = np.append(shape, nearby), np.append(part, point)
        overlap = np.append(overlap, np.ones_like(point))
        if point.size:
            context.info(
                f"{counted(point.size, 'point')} of '{layer.name}' lay in no object, and labelled "
                f"the nearest one within {gps_error:g} m."
            )
    site = site_of[part]
    unused = np.setdiff1d(runs.owner[is_point], part)
    if count := int(np.isin(site_of[unused], site).sum()):
        context.warn(
            f"Left out of '{layer.name}': {counted(count, 'point')} of multipoints, matching no object."
        )

    site_sizes = part_sizes[: len(sites)]
    alone = (dimensions == 2) & (site_sizes > 0) & ~np.isin(np.arange(len(sites)), site)
    if site.size:
        alone &= site_sizes >= sizes[sizes > 0].min() / _SIZE_RATIO
        alone &= site_sizes <= sizes.max() * _SIZE_RATIO
    linked = [objects[n] for n in shape] + [sites[n] for n in np.flatnonzero(alone)]
    numbers = {wkb: number for number, wkb in enumerate(dict.fromkeys(linked))}
    shape = np.array([numbers[wkb] for wkb in linked], np.int64)
    site, overlap = np.append(site, np.flatnonzero(alone)), np.append(overlap, site_sizes[alone])
    left_out.keep_only(site, "matching no object")

    typed = [each.group for each in layer.sites]
    groups = whole_site_groups(coarse, labels.indices, typed, grid.width)[site]
    count = len(numbers) + groups.max(initial=0) + 1
    joined = connected_components(count, shape, len(numbers) + groups)
    return Links(list(numbers), shape, site, overlap, joined[shape])


def _nearby_objects(
    objects: Sequence[bytes], points: Runs, grid: Grid, radius: float, context: RunContext
) -> tuple[np.ndarray, np.ndarray]:
    """(object, owner in `points`) for each point that clearly has one object within the radius."""
    if not points.owner.size:
        return points.owner, points.owner
    rows, columns = np.divmod(points.start, grid.width)
    circles = plot_shapes(point_shapes(*grid.to_world(rows + 0.5, columns + 0.5)), grid, radius)
    shape, circle, shared = overlaps(
        objects, rasterise(circles, grid, context).runs, grid, context
    )[0]
    clear = shared >= _UNAMBIGUOUS * sum_by(circle, shared)
    return shape[clear], points.owner[circle[clear]]


def overlaps(
    shapes: Sequence[bytes], others: Runs, grid: Grid, context: RunContext
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(shape, owner in `others`, shared pixels) for each pair that meets; the shapes' sizes and centres.

    `others` must be sorted by start.
    """
    reach, count = np.maximum.accumulate(others.stop), others.owner.max(initial=0) + 1
    found = []
    for batch in batches(shapes):
        part = context.part(batch.start / len(shapes), batch.stop / len(shapes))
        runs = rasterise(shapes[batch], grid, part).runs
        run, other = expand(
            np.searchsorted(reach, runs.start, "right"), np.searchsorted(others.start, runs.stop)
        )
        shared = np.minimum(runs.stop[run], others.stop[other])
        shared -= np.maximum(runs.start[run], others.start[other])
        keys = (runs.owner[run] + batch.start) * count + others.owner[other]
        keys, pair = np.unique(keys[shared > 0], return_inverse=True)
        pairs = np.array([*np.divmod(keys, count), np.bincount(pair, shared[shared > 0])], np.int64)
        found.append((pairs, *moments(runs, len(shapes[batch]), grid.width)[:2]))
    pairs, sizes, centres = map(np.hstack, zip(*found))
    return pairs, sizes, centres


def first_of_each(keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """A mask of the entry with the lowest rank, for each different key."""
    order, first = np.lexsort((ranks, keys)), np.zeros(keys.size, bool)
    first[order[np.unique(keys[order], return_index=True)[1]]] = True
    return first


def sum_by(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each entry, the sum of the values that have its key."""
    index = np.unique(keys, return_inverse=True)[1]
    return np.bincount(index, values)[index]


def _finer(grid: Grid, objects: Sequence[bytes], context: RunContext) -> Grid:
    runs = rasterise(objects[:: len(objects) // 300 + 1], grid, context).runs
    sizes = np.bincount(runs.owner, runs.stop - runs.start)
    width = np.sqrt(np.median(sizes[sizes > 0])) if sizes.size else _WIDTH
    return grid.refined(min(math.ceil(_WIDTH / width), _MAX_DIVISIONS))
