"""Renames and merges the classes of a map: by a table, or by the sites that fall in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import CanopyError, listed
from ..legend import Legend, MapClass
from ..options import arrow_lines, folded
from ..progress import Progress
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..samples.labels import label_key, read_labels
from ..samples.pixels import LeftOut, labelled_pixels
from ..samples.region import Region
from ..samples.sites import SiteLayer
from ..staging import staged
from .mapping import write_classes
from .reference import REFERENCE_PIXELS, drop_nodata

NODATA, UNCLASSIFIED = "nodata", "unclassified"


def table_rows(cells: Sequence[str]) -> list[tuple[str, str]]:
    """(from, to) pairs, from a two-column table or from lines like `oak; ash -> broadleaf`."""
    if len(cells) == 1:
        return arrow_lines(cells[0], "oak; ash -> broadleaf")
    if len(cells) % 2:
        raise CanopyError("The table needs two cells in each row: the old class, and the new.")
    return [(old, new) for old, new in zip(cells[::2], cells[1::2]) if old or new]


def recode(
    source: RasterInput,
    rows: Sequence[tuple[str, str]],
    output: str,
    region: Region | None = None,
    progress: Progress | None = None,
) -> None:
    """Classes that no row names stay as they are. All rows read the original map."""
    progress, region = progress or Progress(), region or Region()
    class_map = ClassMap(source, progress.part(0, 0.3))
    old = class_map.legend
    targets: dict[int, str] = {}
    for names, target in rows:
        if not target.strip():
            raise CanopyError(f"'{names}' has no new class. To remove it, write nodata.")
        for index in old.indices(names):
            if folded(targets.setdefault(index, target.strip())) != folded(target):
                raise CanopyError(f"'{names}' is recoded twice, to different classes.")
    if not targets:
        raise CanopyError("The table is empty. Give the old class and the new in each row.")
    _write(class_map, *_recoded(old, targets), output, region, progress)


def label_clusters(
    source: RasterInput,
    sites: SiteLayer,
    output: str,
    region: Region | None = None,
    progress: Progress | None = None,
) -> None:
    """Each cluster takes the class with the most pixels in it. With none, it is unclassified."""
    progress, region = progress or Progress(), region or Region()
    clusters, labels = ClassMap(source, progress.part(0, 0.2)), read_labels(sites, progress)
    left_out, part = LeftOut(sites, labels, progress), progress.part(0.2, 0.3)
    pixels = labelled_pixels(sites, labels, clusters.grid, REFERENCE_PIXELS, left_out, part)
    found = clusters.at(pixels.rows, pixels.columns, part)
    pixels, found = drop_nodata(pixels, found >= 0, left_out), found[found >= 0]
    counts = np.zeros((len(clusters.legend) + 1, len(labels.legend)))
    np.add.at(counts, (found, pixels.classes), pixels.weights)
    counts[-1] = 0
    if not counts.any():
        raise CanopyError(f"No site of '{sites.name}' lies on a cluster. Check the layer's CRS.")
    lookup = np.where(counts.any(axis=1), counts.argmax(axis=1), len(labels.legend))
    for name, own in zip(clusters.legend.names, counts):
        if own.any():
            winner = labels.legend.names[own.argmax()]
            progress.info(
                f"{name} → {winner}: {own.max() / own.sum():.0%} of {own.sum():,.0f} pixels."
            )
        else:
            progress.warn(f"{name} holds no site, and stays unclassified.")
    unused = [name for index, name in enumerate(labels.legend.names) if index not in lookup]
    if unused:
        progress.warn(f"No cluster is mostly {listed(unused)}. Try more clusters.")
    legend = replace(
        labels.legend, rejects=clusters.legend.rejects or not counts[:-1].any(axis=1).all()
    )
    _write(
        clusters,
        legend,
        lookup,
        output,
        replace(region, files=[*region.files, *sites.files]),
        progress,
    )


def _write(
    class_map: ClassMap,
    legend: Legend,
    lookup: np.ndarray,
    output: str,
    region: Region,
    progress: Progress,
) -> None:
    table = np.append(lookup, -1).astype(np.int16)
    with staged([output], [*class_map.files, *region.files]) as (path,):
        crop = region.on(class_map.grid, progress)
        write_classes(
            lambda tile: table.take(class_map.read(tile), mode="wrap"),
            legend,
            path,
            crop,
            progress.part(0.3, 1),
        )


def _recoded(old: Legend, targets: dict[int, str]) -> tuple[Legend, np.ndarray]:
    """A typed number is the new value. A typed name joins that class, or takes its first member's value."""
    entries = (*old.classes, old.unclassified)
    staying = {i: entry for i, entry in enumerate(old.classes) if i not in targets}
    made = {entry.value: entry for entry in staying.values()}
    outcome: dict[int, int | str] = {
        len(old): UNCLASSIFIED,
        **{i: e.value for i, e in staying.items()},
    }
    groups: dict[int | str, list[int]] = {}
    for index in sorted(targets):
        groups.setdefault(label_key(targets[index]), []).append(index)
    for key, members in sorted(groups.items(), key=lambda group: not isinstance(group[0], int)):
        own = [entries[index] for index in members]
        like = next((e for e in own if key in (e.value, label_key(e.name))), own[0])
        value: int | str = key
        if isinstance(key, int):
            name = (
                " + ".join(e.name for e in own)
                if any(e.name != str(e.value) for e in own)
                else str(key)
            )
            made.setdefault(key, MapClass(key, name, like.colour))
        elif key not in (NODATA, UNCLASSIFIED):
            joined = next((e.value for e in made.values() if label_key(e.name) == key), None)
            reusable = like.value not in made and like in old.classes
            spare = like.value if reusable else max([*made, *(e.value for e in old.classes)]) + 1
            value = spare if joined is None else joined
            made.setdefault(value, MapClass(value, targets[members[0]], like.colour))
        outcome.update(dict.fromkeys(members, value))
    if not made:
        raise CanopyError("The table leaves no class at all.")
    values = sorted(made)
    places: dict[int | str, int] = {
        NODATA: -1,
        UNCLASSIFIED: len(values),
        **{v: i for i, v in enumerate(values)},
    }
    lookup = np.array([places[outcome[index]] for index in range(len(entries))])
    rejects = bool((lookup[: len(old.entries)] == len(values)).any())
    return Legend(tuple(made[value] for value in values), rejects), lookup
