"""Renames and merges the classes of a map: by a table, or by the sites that fall in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..assessment.reference import REFERENCE_PIXELS, drop_nodata
from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..legend import Legend
from ..mapping.writing import write_classes
from ..options import normalised_name
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.window import Window
from ..refining.recoding import recoded
from ..samples.labels import read_labels
from ..samples.pixels import Exclusions, labelled_pixels
from ..samples.region import Region
from ..samples.sites import SiteLayer
from ..staging import staged


def recode(
    source: RasterInput,
    rows: Sequence[tuple[str, str]],
    output: str,
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """Recode a map by `rows` of (old classes, new class).

    Classes that no row names stay as they are. All rows refer to the original map.
    """
    context, region = context or RunContext(), region or Region()
    class_map = ClassMap(source, context.part(0, 0.3))
    old = class_map.legend
    targets: dict[int, str] = {}
    for names, target in rows:
        if not target.strip():
            raise CanopyError(f"'{names}' has no new class. To remove it, write nodata.")
        for index in old.indices(names):
            first_target = targets.setdefault(index, target.strip())
            if normalised_name(first_target) != normalised_name(target):
                raise CanopyError(f"'{names}' is recoded twice, to different classes.")
    if not targets:
        raise CanopyError("The table is empty. Give the old class and the new in each row.")
    _write(class_map, *recoded(old, targets), output, region, context)


def label_clusters(
    source: RasterInput,
    sites: SiteLayer,
    output: str,
    region: Region | None = None,
    context: RunContext | None = None,
) -> None:
    """Each cluster takes the class with the most pixels in it. With none, it is unclassified."""
    context, region = context or RunContext(), region or Region()
    clusters, labels = ClassMap(source, context.part(0, 0.2)), read_labels(sites, context)
    left_out, part = Exclusions(sites, labels, context), context.part(0.2, 0.3)
    pixels = labelled_pixels(sites, labels, clusters.grid, REFERENCE_PIXELS, left_out, part)
    cluster_of = clusters.at(pixels.rows, pixels.columns, part)
    pixels, cluster_of = drop_nodata(pixels, cluster_of >= 0, left_out), cluster_of[cluster_of >= 0]
    counts = np.zeros((len(clusters.legend) + 1, len(labels.legend)))
    np.add.at(counts, (cluster_of, pixels.classes), pixels.weights)
    counts[-1] = 0
    if not counts.any():
        raise CanopyError(f"No site of '{sites.name}' lies on a cluster. Check the layer's CRS.")
    lookup = np.where(counts.any(axis=1), counts.argmax(axis=1), len(labels.legend))
    for name, row in zip(clusters.legend.names, counts):
        if row.any():
            winner = labels.legend.names[row.argmax()]
            total = row.sum()
            context.info(f"{name} → {winner}: {row.max() / total:.0%} of {total:,.0f} pixels.")
        else:
            context.warn(f"{name} holds no site, and stays unclassified.")
    unused = [name for index, name in enumerate(labels.legend.names) if index not in lookup]
    if unused:
        context.warn(f"No cluster is mostly {comma_list(unused)}. Try more clusters.")
    rejects = clusters.legend.rejects or not counts[:-1].any(axis=1).all()
    region = replace(region, files=[*region.files, *sites.files])
    _write(clusters, replace(labels.legend, rejects=rejects), lookup, output, region, context)


def _write(
    class_map: ClassMap,
    legend: Legend,
    lookup: np.ndarray,
    output: str,
    region: Region,
    context: RunContext,
) -> None:
    table = np.append(lookup, -1).astype(np.int16)

    def compute(tile: Window) -> np.ndarray:
        return table.take(class_map.read(tile), mode="wrap")

    with staged([output], [*class_map.files, *region.files]) as (path,):
        crop = region.on(class_map.grid, context)
        write_classes(compute, legend, path, crop, context.part(0.3, 1))
