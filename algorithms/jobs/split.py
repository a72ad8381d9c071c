"""Parts sites into a training set and a validation set."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..errors import CanopyError, listed
from ..progress import Progress
from ..raster.gdal_errors import gdal_errors
from ..samples.folds import spatial_blocks
from ..samples.labels import Labels, label_key, read_labels
from ..samples.links import linked
from ..samples.pixels import LeftOut
from ..samples.sites import SiteLayer

_BLOCKS_A_CLASS = 20


class Split(NamedTuple):
    """Indices into the layer's sites."""

    training: np.ndarray
    validation: np.ndarray
    labels: Labels


def split_sites(
    layer: SiteLayer, share: float = 0.3, seed: int = 0, progress: Progress | None = None
) -> Split:
    """`share` of each class's sites go to validation. Groups, overlaps and nearby points stay whole."""
    progress = progress or Progress()
    if not 0 < share < 1:
        raise CanopyError(f"The share is {share:g}; give a fraction, such as 0.3 for 30 %.")
    labels = read_labels(layer, progress)
    left_out = LeftOut(layer, labels, progress)
    left_out.keep_only(np.flatnonzero(labels.indices >= 0), "with no class")
    with gdal_errors("read a geometry"):
        shapes = [ogr.CreateGeometryFromWkb(site.wkb) if site.wkb else None for site in layer.sites]
    drawn = np.array([shape is not None and not shape.IsEmpty() for shape in shapes])
    kept = np.flatnonzero(drawn & (labels.indices >= 0))
    left_out.keep_only(kept, "with no geometry")
    if not kept.size:
        raise CanopyError(f"No feature of '{layer.name}' has both a class and a geometry.")
    classes, groups = labels.indices[kept], [layer.sites[index].group for index in kept.tolist()]
    unit = _units([shapes[index] for index in kept], classes, groups, progress)
    held = _hold_out(unit, classes, share, seed, progress)[unit]
    sides = np.array(
        [np.bincount(classes[side], minlength=len(labels.legend)) for side in (~held, held)]
    )
    names = labels.legend.names
    progress.info(
        "Training and validation sites: "
        + listed((f"{name} {a:,} and {b:,}" for name, a, b in zip(names, *sides)), 30)
        + "."
    )
    lacking = [f"'{name}'" for name, count in zip(names, sides[1]) if not count]
    if lacking:
        progress.warn(
            f"Too few separate sites to validate {listed(lacking)}. Draw more, far apart."
        )
    return Split(kept[~held], kept[held], labels)


def _units(
    shapes: list[ogr.Geometry], classes: np.ndarray, groups: list[object], progress: Progress
) -> np.ndarray:
    """A number for each site, shared by those that must stay on one side."""
    boxes = np.array([shape.GetEnvelope() for shape in shapes])
    is_point = np.array([shape.GetDimension() == 0 for shape in shapes])
    loose = is_point & np.array([label_key(group) == "" for group in groups])
    pairs: list[tuple[int, int]] = []
    for index in np.unique(classes):
        members = np.flatnonzero(loose & (classes == index))
        # Points at one place count as one, so that no block's edge can part them.
        places, place = np.unique(boxes[members][:, ::2], axis=0, return_inverse=True)
        block = spatial_blocks(places.T, _BLOCKS_A_CLASS)[place.ravel()]
        pairs += zip(members, members[np.unique(block, return_index=True)[1]][block])
        pairs += _overlaps(shapes, boxes, np.flatnonzero(~is_point & (classes == index)), progress)
    return linked(len(shapes), pairs, groups)


def _overlaps(
    shapes: list[ogr.Geometry], boxes: np.ndarray, members: np.ndarray, progress: Progress
) -> list[tuple[int, int]]:
    members = members[np.argsort(boxes[members, 0], kind="stable")]
    left, right, bottom, top = boxes[members].T
    pairs = []
    for place, reach in enumerate(np.searchsorted(left, right, "left")):
        progress.check()
        later = slice(place + 1, max(reach, place + 1))
        for other in members[later][(bottom[later] < top[place]) & (top[later] > bottom[place])]:
            if _share_ground(shapes[members[place]], shapes[other]):
                pairs.append((members[place], other))
    return pairs


def _share_ground(first: ogr.Geometry, second: ogr.Geometry) -> bool:
    try:
        with gdal_errors("compare two geometries", writes=False):
            return bool(first.Intersects(second) and not first.Touches(second))
    except CanopyError:
        return True  # a broken outline, whose box overlaps the other's


def _hold_out(
    unit: np.ndarray, classes: np.ndarray, share: float, seed: int, progress: Progress
) -> np.ndarray:
    """Whether each unit is held out. In random order, rarest classes first, it goes if that helps."""
    holds = np.zeros((unit.max() + 1, classes.max() + 1), np.int32)
    np.add.at(holds, (unit, classes), 1)
    totals, spread = holds.sum(axis=0), np.count_nonzero(holds, axis=0)
    wanted = np.clip(np.floor(share * totals + 0.5), 1, np.maximum(totals - 1, 1))

    def cost(taken: np.ndarray) -> float:
        """A class that cannot be trained is worst, and then one that cannot be validated."""
        miss = np.abs(taken - wanted) / np.maximum(totals, 1)
        return float((miss + 1e3 * (taken == 0) + 1e6 * (taken == totals)).sum())

    rarity = np.where(holds > 0, spread, np.inf).min(axis=1)
    held, taken = np.zeros(len(holds), bool), np.zeros_like(totals)
    lowest = cost(taken)
    for index in np.lexsort((np.random.default_rng(seed).random(len(holds)), rarity)):
        progress.check()
        if (then := cost(taken + holds[index])) < lowest - 1e-7:
            held[index], taken, lowest = True, taken + holds[index], then
            if not lowest:
                break
    return held
