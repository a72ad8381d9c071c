"""From sites to labelled pixels, with a log of all that was left out."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from ..arrays import expand
from ..context import RunContext
from ..errors import comma_list, counted
from ..learning.thinning import site_quotas
from ..raster.grid import Grid
from .groups import spatial_groups
from .labels import Labels
from .rasterise import Coverage, Runs, pick_pixels, rasterise
from .sites import SiteLayer

ON_NODATA = "on nodata or masked"


@dataclass(frozen=True)
class LabelledPixels:
    """One entry per pixel. `weights` is the number of its site's pixels that each represents.

    A group is a set of pixels that lie together, and that validation holds out together.
    """

    rows: np.ndarray
    columns: np.ndarray
    classes: np.ndarray
    sites: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return self.rows.size

    @property
    def positions(self) -> np.ndarray:
        return np.stack([self.rows, self.columns])

    def where(self, chosen: np.ndarray) -> LabelledPixels:
        return LabelledPixels(*(getattr(self, field.name)[chosen] for field in fields(self)))


class Exclusions:
    """Records and logs why sites of a layer gave no pixel."""

    def __init__(self, layer: SiteLayer, labels: Labels, context: RunContext) -> None:
        self._layer, self._labels, self._context = layer, labels, context
        self._reasons = np.full(len(layer.sites), "", object)

    def keep_only(self, kept_sites: np.ndarray, reason: str) -> None:
        """Log the remaining sites that are not among `kept_sites` as left out, for `reason`."""
        lost = self._reasons == ""
        lost[kept_sites] = False
        self._reasons[lost] = reason
        if lost.any():
            named = comma_list(map(self._site_name, np.flatnonzero(lost).tolist()), 20)
            count = counted(int(lost.sum()), "feature")
            self._context.warn(f"Left out of '{self._layer.name}': {count} {reason}: {named}.")

    def pixels(self, count: float, reason: str) -> None:
        """Log that `count` pixels were left out, for `reason`."""
        if count:
            pixels = counted(round(count), "pixel")
            self._context.warn(f"Left out of '{self._layer.name}': {pixels} {reason}.")

    def cause(self, class_index: int) -> str:
        """Why a class has no pixel."""
        reasons = self._reasons[self._labels.indices == class_index]
        kinds, counts = np.unique(reasons.astype(str), return_counts=True)
        return comma_list(f"{counted(int(n), 'feature')} {kind}" for kind, n in zip(kinds, counts))

    def _site_name(self, site: int) -> str:
        index = self._labels.indices[site]
        name = f" ({self._labels.legend.names[index]})" if index >= 0 else ""
        return f"id {self._layer.sites[site].id}{name}"


def labelled_runs(
    layer: SiteLayer, labels: Labels, grid: Grid, left_out: Exclusions, context: RunContext
) -> Coverage:
    """The runs of pixels under the sites that have a class."""
    left_out.keep_only(np.flatnonzero(labels.indices >= 0), "with no class")
    runs, dimensions = rasterise([site.wkb for site in layer.sites], grid, context)
    left_out.keep_only(np.flatnonzero(dimensions >= 0), "with no geometry")
    runs = runs.where(labels.indices[runs.owner] >= 0)
    left_out.keep_only(runs.owner, "off the image")
    return Coverage(runs, dimensions)


def labelled_pixels(
    layer: SiteLayer,
    labels: Labels,
    grid: Grid,
    max_per_class: int,
    left_out: Exclusions,
    context: RunContext,
    every_point: bool = False,
) -> LabelledPixels:
    """Each pixel under the sites, once. A class with too many is thinned, largest sites first.

    With `every_point`, points that share a pixel all count, as an accuracy assessment needs.
    """
    runs, dimensions = labelled_runs(layer, labels, grid, left_out, context)
    exempt = every_point & (dimensions[runs.owner] == 0)
    rivals, count = rasterise(layer.rivals, grid, context.part(1, 1)).runs, len(layer.sites)
    rivals = rivals._replace(owner=np.full_like(rivals.owner, count))
    claims = Runs(*map(np.concatenate, zip(runs.where(~exempt), rivals)))
    disjoint, disputed = _undisputed(claims, np.append(labels.indices, 0))
    disjoint = disjoint.where(disjoint.owner < count)
    runs = Runs(*map(np.concatenate, zip(disjoint, runs.where(exempt))))
    left_out.pixels(disputed, "where different classes overlap")
    left_out.keep_only(runs.owner, "wholly covered by other features")

    runs = runs.where(np.argsort(runs.owner, kind="stable"))
    sizes = np.bincount(runs.owner, runs.stop - runs.start, len(layer.sites)).astype(np.int64)
    quotas = site_quotas(sizes, labels.indices, max_per_class, at_least=1)
    run, pixel = pick_pixels(runs, sizes, quotas)
    site, (rows, columns) = runs.owner[run], np.divmod(pixel, grid.width)
    typed_groups = [each.group for each in layer.sites]
    groups = spatial_groups(runs, labels.indices, typed_groups, grid.width)[run]
    return LabelledPixels(
        rows, columns, labels.indices[site], site, groups, sizes[site] / quotas[site]
    )


def _undisputed(runs: Runs, classes: np.ndarray) -> tuple[Runs, int]:
    """Disjoint runs that only one class claims, and how many pixels several claim."""
    breaks = np.unique(np.concatenate([runs.start, runs.stop]))
    run, piece = expand(np.searchsorted(breaks, runs.start), np.searchsorted(breaks, runs.stop))
    order = np.lexsort((runs.owner[run], piece))
    owner = runs.owner[run][order]
    pieces, first = np.unique(piece[order], return_index=True)
    claimed = classes[owner]
    agreed = np.minimum.reduceat(claimed, first) == np.maximum.reduceat(claimed, first)
    disjoint = Runs(owner[first], breaks[pieces], breaks[pieces + 1])
    return disjoint.where(agreed), int((disjoint.stop - disjoint.start)[~agreed].sum())
