"""Grows points and field plots into training polygons."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from .. import limits
from ..arrays import grouped
from ..connectivity import label_regions
from ..context import RunContext
from ..errors import CanopyError, counted
from ..options import GROWN_PIXELS, TOLERANCE
from ..raster import runner
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window
from .groups import whole_site_groups
from .grow import GrownRegion, RegionGrower, outline
from .labels import Labels, read_labels
from .pixels import ON_NODATA, Exclusions, labelled_runs
from .rasterise import Runs
from .sites import SiteLayer


class GrownSample(NamedTuple):
    """A grown multipolygon, and the index of the site that it grew from."""

    site: int
    wkb: bytes
    pixels: int
    group: int


class _Seed(NamedTuple):
    site: int
    pixels: np.ndarray


def grow_samples(
    scene: Scene,
    layer: SiteLayer,
    radius: float = 0,
    tolerance: float = TOLERANCE,
    max_pixels: int | None = None,
    bands: str = "",
    context: RunContext | None = None,
) -> tuple[list[GrownSample], Labels]:
    """Grow each site into a polygon of similar pixels.

    `radius` is in metres, or in pixels without a CRS. Without `max_pixels`, a plot may grow to
    four times its size. Samples that lie together share a group.
    """
    context, grid = context or RunContext(), scene.grid
    limits.require_range("The plot radius", radius, 0, 10_000)
    labels = read_labels(layer, context)
    left_out = Exclusions(layer, labels, context)
    seeds = _seeds(layer, labels, grid, radius, left_out, context.part(0, 0.1))
    grower = RegionGrower(scene, bands, context)

    def grow(seed: _Seed) -> np.ndarray:
        default = min(max(GROWN_PIXELS, 4 * seed.pixels.size), limits.GROWN_PIXELS)
        limit = default if max_pixels is None else max_pixels
        grown = grower.grow(*np.divmod(seed.pixels, grid.width), tolerance, limit)
        return grown.rows * grid.width + grown.columns

    patches = list(runner.run(grow, seeds, context.part(0.1, 0.8)))
    sites = np.array([seed.site for seed in seeds], int)
    left_out.keep_only(sites[[patch.size > 0 for patch in patches]], ON_NODATA)
    if not any(patch.size for patch in patches):
        raise CanopyError(f"No site of '{layer.name}' lies on the image. Check its CRS and extent.")
    before = np.unique(np.concatenate(patches)).size
    patches = _uncontested(seeds, patches, labels.indices[sites], grid, context)
    left_out.pixels(
        before - np.unique(np.concatenate(patches)).size, "where different classes meet"
    )
    left_out.keep_only(
        sites[[patch.size > 0 for patch in patches]], "under a plot of another class"
    )
    pixels = np.concatenate(patches)
    if not pixels.size:
        raise CanopyError(f"Every site of '{layer.name}' lies under a site of another class.")
    runs = Runs(np.repeat(sites, [patch.size for patch in patches]), pixels, pixels + 1)
    typed_groups = [site.group for site in layer.sites]
    groups = whole_site_groups(runs, labels.indices, typed_groups, grid.width)
    samples = []
    for index, (site, patch) in enumerate(zip(sites.tolist(), patches)):
        context.advance(0.8 + 0.2 * index / len(patches))
        if patch.size:
            wkb = outline(GrownRegion(*np.divmod(patch, grid.width)), grid)
            samples.append(GrownSample(site, wkb, patch.size, int(groups[site]) + 1))
    not_grown = sum(0 < patch.size <= seed.pixels.size for seed, patch in zip(seeds, patches))
    text = f"{counted(len(samples), 'polygon')}, with {counted(pixels.size, 'pixel')}. "
    if not_grown:
        text += f"{not_grown:,} did not grow; a higher tolerance or size limit would help."
    context.info(text)
    return samples, labels


def _seeds(
    layer: SiteLayer,
    labels: Labels,
    grid: Grid,
    radius: float,
    left_out: Exclusions,
    context: RunContext,
) -> list[_Seed]:
    """A plot for each point, and the pixels under each line or polygon."""
    runs, dimensions = labelled_runs(layer, labels, grid, left_out, context)
    seeds = []
    for part in grouped(runs.owner):
        context.check()
        site = int(runs.owner[part[0]])
        if dimensions[site] > 0:
            seeds.append(_Seed(site, _plot_pixels(runs.where(part), grid, layer.sites[site].id)))
        else:
            positions = _point_positions(layer.sites[site].wkb, grid)
            seeds += [_Seed(site, _disc(row, column, radius, grid)) for row, column in positions]
    return seeds


def _point_positions(wkb: bytes, grid: Grid) -> list[tuple[float, float]]:
    """The fractional row and column of each of a site's points that is on the image."""
    points = ogr.ForceToMultiPoint(ogr.CreateGeometryFromWkb(wkb))
    x, y = np.array([point.GetPoint_2D() for point in points if not point.IsEmpty()]).T
    positions = zip(*grid.to_pixels(grid.wrapped(x), y))
    return [(r, c) for r, c in positions if 0 <= r < grid.height and 0 <= c < grid.width]


def _plot_pixels(runs: Runs, grid: Grid, site_id: int) -> np.ndarray:
    span = max(runs.box(grid.width).shape)
    limits.require_range(f"The width in pixels of feature id {site_id}", span, 1, limits.PLOT_WIDTH)
    return runs.pixels()[1]


def _disc(row: float, column: float, radius: float, grid: Grid) -> np.ndarray:
    """The pixel under a position, and those whose centres lie within `radius` of it."""
    if not radius:
        return np.array([int(row) * grid.width + int(column)])
    pixel = Window(0, 0, 1, 1).shifted(int(row), int(column))
    steps = grid.pixel_steps(pixel).reshape(2, 2).T if grid.crs else np.eye(2)
    reach = math.ceil(radius / np.linalg.svd(steps)[1].min())
    limits.require_range("The plots' width in pixels", 2 * reach, 1, limits.PLOT_WIDTH)
    rows, columns = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
    inside = (rows == 0) & (columns == 0)
    rows, columns = rows + int(row), columns + int(column)
    inside |= np.hypot(*(steps @ [rows + 0.5 - row, columns + 0.5 - column])) <= radius
    inside &= (rows >= 0) & (rows < grid.height) & (columns >= 0) & (columns < grid.width)
    return (rows.astype(np.int64) * grid.width + columns)[inside]


def _uncontested(
    seeds: list[_Seed],
    patches: list[np.ndarray],
    classes: np.ndarray,
    grid: Grid,
    context: RunContext,
) -> list[np.ndarray]:
    """A pixel that two classes reach goes to the one whose plot holds it, or else to neither."""

    def disputed(claims: list[np.ndarray]) -> np.ndarray:
        size = classes.max() + 1
        pixels = np.unique(np.concatenate([c * size + k for c, k in zip(claims, classes)])) // size
        return np.append(pixels[1:][pixels[1:] == pixels[:-1]], np.iinfo(np.int64).max)

    def among(pixels: np.ndarray, ordered: np.ndarray) -> np.ndarray:
        return ordered[np.searchsorted(ordered, pixels)] == pixels

    contested, overlapping = (disputed(patches), disputed([seed.pixels for seed in seeds]))
    kept = []
    for seed, patch in zip(seeds, patches):
        context.check()
        if among(patch, contested).any():
            in_plot = np.isin(patch, seed.pixels) & ~among(patch, overlapping)
            rows, columns = np.divmod(patch, grid.width)
            positions = rows - rows.min(), columns - columns.min()
            allowed = np.zeros((positions[0].max() + 1, positions[1].max() + 1), bool)
            allowed[positions] = in_plot | ~among(patch, contested)
            regions = label_regions(allowed)[0][positions]
            patch = patch[np.isin(regions, regions[in_plot])]
        kept.append(patch)
    return kept
