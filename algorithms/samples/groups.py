"""Finds the sites that lie together, so that validation can hold them out together.

Pixels of one stand are near copies of each other. If some were trained on and others tested, the
accuracy would be too high. The groups depend only on which pixels each class covers, so a stand
is one group whether it was drawn as a polygon, split into pieces, or marked with GPS points.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..arrays import expand
from ..connectivity import connected_components
from ..learning.cross_validation import spatial_blocks
from .labels import first_equivalent
from .nearest import nearest_points
from .rasterise import Runs, pick_pixels

# Distances are measured between a few pixels of each patch.
_POINTS_PER_PATCH, _POINTS_IN_ALL = 48, 100_000
# A point is inside a dense cluster if its nearest neighbours all have its class.
_PURE_NEIGHBOURS, _LINKED_NEIGHBOURS = 2, 8
# Neighbours are linked across this many pixels even where the sites leave no gap that wide.
_NEAR_PIXELS = 8
# Clusters are close when their gap is this proportion of the typical distance to any site.
_CLOSE = 0.5
_STRAY_POINTS = 5
_BLOCKS_PER_NETWORK = 20
_PAIRS_PER_BATCH = 200_000


def spatial_groups(
    runs: Runs, classes: np.ndarray, typed_groups: Sequence[object], grid_width: int
) -> np.ndarray:
    """A group number for each run. `classes` and `typed_groups` have one entry for each site.

    Sites with a value in the group field keep that group, and are not joined to any other.
    """
    groups = first_equivalent(typed_groups)[runs.owner]
    ungrouped = groups < 0
    if ungrouped.any():
        ungrouped_runs = runs.where(ungrouped)
        clusters = _clusters(ungrouped_runs, classes[ungrouped_runs.owner], grid_width)
        groups[ungrouped] = len(typed_groups) + clusters
    return groups


def whole_site_groups(
    runs: Runs, classes: np.ndarray, typed_groups: Sequence[object], grid_width: int
) -> np.ndarray:
    """A group number for each site, for tools that pass whole features on.

    The parts of a multi-part feature stay together.
    """
    count = len(typed_groups)
    groups = count + spatial_groups(runs, classes, typed_groups, grid_width)
    return connected_components(groups.max() + 1, runs.owner, groups)[:count]


def _patches(runs: Runs, classes: np.ndarray, grid_width: int) -> np.ndarray:
    """A number for each run, shared by the runs of one class that are at most one pixel apart."""
    rows, left = np.divmod(runs.start, grid_width)
    # Spare rows and columns keep the edges of the image, and the classes, apart.
    stride = grid_width + 4
    start = (classes * (rows.max() + 3) + rows) * stride + left
    order = np.argsort(start, kind="stable")
    start = start[order]
    stop = start + (runs.stop - runs.start)[order]
    furthest_stop = np.maximum.accumulate(stop)
    beside = np.flatnonzero(start[1:] <= furthest_stop[:-1] + 1)
    links = [(beside, beside + 1)]
    for below in (stride, 2 * stride):
        first = np.searchsorted(furthest_stop, start + below - 1)
        links.append(expand(first, np.searchsorted(start, stop + below + 1, "right")))
    return connected_components(order.size, *order[np.hstack(links)])


def _clusters(runs: Runs, classes: np.ndarray, grid_width: int) -> np.ndarray:
    """A number for each run, shared by the runs of one class that lie together."""
    patches, lengths = _patches(runs, classes, grid_width), runs.stop - runs.start
    order = np.argsort(patches, kind="stable")
    sizes = np.bincount(patches, lengths).astype(np.int64)
    quotas = np.minimum(sizes, np.clip(_POINTS_IN_ALL // sizes.size, 1, _POINTS_PER_PATCH))
    run, pixel = pick_pixels(runs.where(order), sizes, quotas)
    patch, label = patches[order][run], classes[order][run]
    points = np.column_stack(np.divmod(pixel, grid_width)).astype(float)
    clusters = _join_patches(points, patch, label)[patches]

    # Where sites cover all the ground, a common class joins up into one network, which is no stand.
    middles = np.array(np.divmod(runs.start + lengths // 2, grid_width), float)
    proportions = np.bincount(clusters, lengths / np.bincount(classes, lengths)[classes])
    for large in np.flatnonzero(proportions > 0.2):
        members = clusters == large
        if _is_network(members, middles, lengths):
            site = np.unique(runs.owner[members], return_inverse=True)[1]
            centres = [np.bincount(site, along[members]) / np.bincount(site) for along in middles]
            blocks = spatial_blocks(np.array(centres), _BLOCKS_PER_NETWORK)
            clusters[members] = clusters.max() + 1 + blocks[site]
    return clusters


def _join_patches(points: np.ndarray, patch: np.ndarray, label: np.ndarray) -> np.ndarray:
    """A cluster number for each patch, given some `points` of each and their class labels."""
    count = int(patch.max()) + 1
    gaps = nearest_points(points, _lattice(points, patch), 1)[0]
    typical_gap, wide_gap = np.percentile(gaps, [50, 90])

    # The nearest point is the point itself.
    distances, nearest = (a[:, 1:] for a in nearest_points(points, points, _LINKED_NEIGHBOURS + 1))
    same_class = np.append(label, -1)[nearest] == label[:, None]
    inside = same_class[:, :_PURE_NEIGHBOURS].all(axis=1)
    near = same_class & (distances <= max(wide_gap, _NEAR_PIXELS))
    point, rank = np.nonzero(near)
    first, second = patch[point], patch[nearest[point, rank]]
    linked = inside[point] & (distances[point, rank] <= 4 * distances[point, 2])
    dense = connected_components(count, first[linked], second[linked])
    # A few stray points at the edge of a much larger cluster belong to it.
    sizes = np.bincount(dense[patch])[dense]
    linked |= (sizes[first] <= _STRAY_POINTS) & (sizes[second] >= 3 * _STRAY_POINTS)
    dense = connected_components(count, first[linked], second[linked])

    close = _within(_CLOSE * typical_gap, points, label, dense[patch])
    # A class whose sites are all close together keeps its separate parts, or it could not be tested.
    class_of_patch = label[np.unique(patch, return_index=True)[1]]
    class_of_cluster = label[np.unique(close[dense[patch]], return_index=True)[1]]
    divided = np.bincount(class_of_cluster)[class_of_patch] > 1
    return np.where(divided, count + close[dense], dense)


def _is_network(members: np.ndarray, middles: np.ndarray, lengths: np.ndarray) -> bool:
    """Whether the runs in `members` spread over much of the sampled area, with other runs among them."""
    if members.sum() < _BLOCKS_PER_NETWORK:
        return False
    covariance = np.cov(middles[:, members]) + np.eye(2)
    if np.trace(covariance) < middles.var(axis=1).sum() / 4:
        return False
    offsets = middles - middles[:, members].mean(axis=1, keepdims=True)
    central = (np.linalg.solve(covariance, offsets) * offsets).sum(axis=0) < 1.5**2
    return bool(lengths[central & ~members].sum() > lengths[central & members].sum() / 4)


def _lattice(points: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Evenly spaced positions over the area that the sites sample, without its remotest sites."""
    centres = [np.bincount(patch, along) / np.bincount(patch) for along in points.T]
    low, high = np.percentile(centres, [10, 90], axis=1)
    axes = np.linspace(low, high, 20).T
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)


def _within(
    distance: float, points: np.ndarray, label: np.ndarray, cluster: np.ndarray
) -> np.ndarray:
    """New numbers for the clusters, which join those of one class that are within `distance`."""
    # One point for each cluster and cell keeps the number of pairs small.
    cell_size = max(distance / 4, 1)
    rows, columns = (points // cell_size).astype(np.int64).T
    keys = (cluster * (rows.max() + 1) + rows) * (columns.max() + 1) + columns
    kept = np.unique(keys, return_index=True)[1]
    # In bands as high as the distance, a point's neighbours lie in its own band and the next.
    bands, columns = points[kept, 0] // max(distance, 1), points[kept, 1]
    stride = np.ceil(columns.max() + 2 * distance + 1)
    keys = (label[kept] * (bands.max() + 2) + bands) * stride + columns
    keys, kept = np.sort(keys), kept[np.argsort(keys)]
    (rows, columns), joined = points[kept].T, np.arange(cluster.max() + 1)
    for offset, before in ((0, 0), (stride, distance)):
        start = np.searchsorted(keys, keys + offset - before)
        stop = np.searchsorted(keys, keys + offset + distance, "right")
        batches = min((stop - start).sum() // _PAIRS_PER_BATCH + 1, kept.size)
        for batch in np.array_split(np.arange(kept.size), batches):
            first, second = expand(start[batch], stop[batch])
            first, own = first + batch[0], joined[cluster[kept]]
            apart = own[first] != own[second]
            first, second = first[apart], second[apart]
            squares = (rows[first] - rows[second]) ** 2 + (columns[first] - columns[second]) ** 2
            near = squares <= distance**2
            joined = connected_components(joined.size, own[first[near]], own[second[near]])[joined]
    return joined
