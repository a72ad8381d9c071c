"""Pairs the values measured on field plots with the values of a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from osgeo import ogr
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..features.reader import FeatureReader
from ..model.aggregation import StandField
from ..raster.gdal_errors import gdal_errors
from ..raster.scene import Scene
from ..regression.table import AttributeTable
from ..samples.labels import first_equivalent
from ..samples.rasterise import rasterise_with_areas
from .circles import plot_shapes
from .estimation import ENOUGH_PLOTS
from .zonal import summarise

MIN_PLOTS = 3
_MISSING_CODES = (-99, -999, -9999, -99999, -32768)
# No usable map is so many times too high or too low.
_OTHER_UNITS = 5
# Plots form a cluster if they are closer than this proportion of an even spacing.
_CLUSTER_DISTANCE, _MAX_CLUSTER = 0.25, 20


@dataclass(frozen=True)
class FieldPlots:
    """A layer of plots. `shapes` are WKB in the map's CRS, and `group` may name a cluster field."""

    table: AttributeTable
    shapes: Sequence[bytes]
    field: str
    radius: float | None = None
    group: str = ""


@dataclass(frozen=True)
class PairedPlots:
    """The plots that have both a field value and a map value. `centres` is (2, plots)."""

    observed: np.ndarray
    mapped: np.ndarray
    centres: np.ndarray
    cluster: np.ndarray


def pair_plots(plots: FieldPlots, scene: Scene, band: str, context: RunContext) -> PairedPlots:
    """Measure the map under each plot, and report the plots that cannot be used."""
    table = replace(plots.table, takes_categories=False)
    observed, count = table.numbers(plots.field), len(plots.shapes)
    shapes = plot_shapes(plots.shapes, scene.image.grid, plots.radius)
    coverage, overhanging = rasterise_with_areas(shapes, scene.grid, context.part(0, 0.3))
    runs, fields = coverage.runs, [StandField(band, (band,), "mean")]
    summary = summarise(FeatureReader(scene), fields, [band], runs, count, context.part(0.3, 1))
    mapped, sizes = summary.values[0], np.bincount(runs.owner, runs.stop - runs.start, count)
    is_code = np.isin(observed, _MISSING_CODES)
    is_code &= ~np.any((observed < 0) & ~is_code)
    usable = np.ones(count, bool)
    for rows, what in (
        (coverage.dimensions < 0, "with no geometry"),
        (np.isnan(observed), f"with no value in '{plots.field}'"),
        (is_code, "with a code for a missing value, such as -9999"),
        ((sizes == 0) | (2 * sizes < overhanging), "off the map"),
        (2 * summary.pixels < np.maximum(sizes, overhanging), "mostly on nodata or masked"),
    ):
        if (left_out := np.flatnonzero(rows & usable)).size:
            context.warn(
                f"Left out of '{table.name}': {counted(left_out.size, 'plot')} {what} (rows "
                f"{comma_list(left_out + 1, 8)})."
            )
        usable &= ~rows
    rows = np.flatnonzero(usable)
    centres = np.array([_centre(plots.shapes[row]) for row in rows.tolist()]).reshape(-1, 2)
    _, first, position = np.unique(centres, return_index=True, return_inverse=True, axis=0)
    _require_enough(first.size, "plot", plots, scene)
    if first.size < rows.size:
        context.warn(
            f"'{table.name}' repeats the position of a plot in "
            f"{counted(rows.size - first.size, 'row')}. Each position counts once, with its mean."
        )
    observed = np.bincount(position.ravel(), observed[rows]) / np.bincount(position.ravel())
    rows, centres = rows[first], centres[first].T
    _require_same_units(observed, mapped[rows], plots.field, scene.image.name)
    if plots.group:
        cluster = first_equivalent([table.column(plots.group)[row] for row in rows])
        cluster = np.where(cluster < 0, np.arange(rows.size), cluster)
    else:
        pixels = scene.grid.to_pixels(scene.grid.wrapped(centres[0]), centres[1])
        cluster = _find_clusters(np.column_stack(pixels))
    _require_enough(np.unique(cluster).size, "cluster", plots, scene)
    return PairedPlots(observed, mapped[rows], centres, cluster)


def _centre(wkb: bytes) -> tuple[float, float]:
    with gdal_errors("read a geometry"):
        west, east, south, north = ogr.CreateGeometryFromWkb(wkb).GetEnvelope()
    return (west + east) / 2, (south + north) / 2


def _require_enough(count: int, what: str, plots: FieldPlots, scene: Scene) -> None:
    if count < MIN_PLOTS:
        raise CanopyError(
            f"'{plots.table.name}' has {counted(count, what)} with a value in '{plots.field}' on "
            f"data of '{scene.image.name}', and an interval needs at least {MIN_PLOTS}. Check the "
            "fields, the layers' CRS, and the plots' filter or selection."
        )


def _require_same_units(observed: np.ndarray, mapped: np.ndarray, field: str, name: str) -> None:
    low, high = sorted([observed.mean(), mapped.mean()])
    if observed.min() >= 0 and 0 < low * _OTHER_UNITS < high:
        raise CanopyError(
            f"The plots' mean of '{field}' is {observed.mean():.4g}, but that of '{name}' at the "
            f"plots is {mapped.mean():.4g}. Both must be the same quantity in the same unit per "
            "hectare. Check the field, and divide a value per plot by the plot's area in hectares."
        )


def _find_clusters(positions: np.ndarray) -> np.ndarray:
    """Joins close plots, if most plots lie in small groups, as in a national forest inventory."""
    count = len(positions)
    distance = _CLUSTER_DISTANCE * (np.ptp(positions, axis=0).prod() / count) ** 0.5
    near = cKDTree(positions).query(positions, 5, distance_upper_bound=distance)[1]
    plot, rank = np.nonzero(near < count)
    links = coo_matrix((np.ones(plot.size), (plot, near[plot, rank])), (count, count))
    clusters, cluster = connected_components(links, directed=False)
    is_clustered = ENOUGH_PLOTS <= clusters <= 0.55 * count
    is_small = np.bincount(cluster).max() <= _MAX_CLUSTER
    return cluster.astype(np.int64) if is_clustered and is_small else np.arange(count)
