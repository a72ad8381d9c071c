"""The trees that a user has marked, as ellipses on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ..context import RunContext
from ..errors import CanopyError, counted
from ..options import NOT_A_TREE, PLOT, normalised_name
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.resampled import pixel_sides
from ..raster.window import Window
from ..samples.rasterise import rasterise, simple_parts
from ..samples.sites import SiteLayer

# The typical width is this percentile, since crowns under that width are found more easily.
_TYPICAL_PERCENTILE = 60


class Ellipses(NamedTuple):
    """`centres` and `radii` are (2, n), down and across. A point's radii are 0.

    `slants` are the correlations between the rows and the columns that each shape covers.
    """

    centres: np.ndarray
    radii: np.ndarray
    slants: np.ndarray

    @classmethod
    def points(cls, centres: np.ndarray) -> Ellipses:
        return cls(centres, np.zeros(centres.shape), np.zeros(centres.shape[1]))

    def where(self, chosen: np.ndarray | slice) -> Ellipses:
        return Ellipses(*(array[..., chosen] for array in self))

    def moved(self, source: Grid, target: Grid, point_radius: np.ndarray | float) -> Ellipses:
        """The same shapes on another grid of the same extent, with a disc for each point."""
        factors = np.divide(target.window.shape, source.window.shape)[:, None]
        radii = np.where(self.radii > 0, np.maximum(self.radii * factors, 1), point_radius)
        return Ellipses(self.centres * factors, radii, self.slants)

    def near(self, window: Window) -> np.ndarray:
        low, high = self.centres - 1.2 * self.radii, self.centres + 1.2 * self.radii
        corners = np.reshape(window, (2, 2, 1))
        return np.flatnonzero(((high >= corners[0]) & (low <= corners[1])).all(axis=0))

    def nearest(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """For each cell: the ellipse that it is deepest in, and its squared distance in radii."""
        owners, distances = np.zeros(window.shape, int), np.full(window.shape, np.inf, np.float32)
        for index in self.near(window):
            centre, radii, slant = (array[..., index] for array in self)
            ends = np.floor(centre - 1.2 * radii), np.ceil(centre + 1.2 * radii)
            part = Window(*np.concatenate(ends).astype(int).tolist()).clipped(window)
            down = (np.arange(part.top, part.bottom)[:, None] + 0.5 - centre[0]) / radii[0]
            across = (np.arange(part.left, part.right) + 0.5 - centre[1]) / radii[1]
            squared = (down**2 - 2 * slant * down * across + across**2) / (1 - slant**2)
            inside = part.within(window)
            owners[inside][squared < distances[inside]] = index
            np.minimum(distances[inside], squared, out=distances[inside])
        return owners, distances


@dataclass(frozen=True)
class Examples:
    """`trees` and `mistakes` are on `grid`. Every tree in the `plots`, which are WKB, is marked.

    `mistakes` are shapes that are no tree. `automatic` examples were found in the image.
    """

    grid: Grid
    trees: Ellipses
    mistakes: Ellipses
    plots: Sequence[bytes] = ()
    automatic: bool = False
    # For each tree that is a point: its width as a multiple of the typical one.
    point_sizes: np.ndarray | float = 1.0

    def __len__(self) -> int:
        return self.trees.slants.size

    @property
    def diameter(self) -> float:
        """The typical width of the outlined trees in metres, or 0 if all are points."""
        widths = 2 * np.sqrt(self.trees.radii.prod(axis=0) * pixel_sides(self.grid).prod())
        widths = widths[widths > 0]
        return float(np.percentile(widths, _TYPICAL_PERCENTILE)) if widths.size else 0.0

    def on(self, grid: Grid, point_radius: float) -> Examples:
        trees = self.trees.moved(self.grid, grid, point_radius * self.point_sizes)
        mistakes = self.mistakes.moved(self.grid, grid, point_radius)
        return replace(self, grid=grid, trees=trees, mistakes=mistakes)


def read_examples(
    sites: SiteLayer, plots: SiteLayer | None, grid: Grid, context: RunContext
) -> Examples:
    """Sort the sites by their class: 'not a tree', 'plot', and anything else for a tree."""
    by_class: dict[str, list[bytes]] = {normalised_name(NOT_A_TREE): [], normalised_name(PLOT): []}
    shapes: list[bytes] = []
    with gdal_errors(f"read the layer '{sites.name}'"):
        for site in sites.sites:
            parts = simple_parts(ogr.CreateGeometryFromWkb(site.wkb)) if site.wkb else ()
            group = by_class.get(normalised_name(str(site.label)), shapes)
            group += (bytes(part.ExportToIsoWkb()) for part in parts)
    mistakes, plot_shapes = by_class.values()
    trees, on_image = _ellipses(shapes, grid, context)
    if not shapes:
        raise CanopyError(f"'{sites.name}' has no trees. Outline or click a few typical ones.")
    if not on_image:
        raise CanopyError(f"No tree of '{sites.name}' lies on the image. Check the layers' CRS.")
    if on_image < len(shapes):
        outside = counted(len(shapes) - on_image, "example")
        context.warn(f"Left out, because they are not on the image: {outside} of '{sites.name}'.")
    plot_shapes += [site.wkb for site in plots.sites] if plots else []
    if plots and not rasterise(plot_shapes, grid, context.part(0, 0)).runs.owner.size:
        raise CanopyError(f"No plot of '{plots.name}' lies on the image. Check the layers' CRS.")
    return Examples(grid, trees, _ellipses(mistakes, grid, context)[0], plot_shapes)


def _ellipses(shapes: Sequence[bytes], grid: Grid, context: RunContext) -> tuple[Ellipses, int]:
    """The ellipse in each shape's bounding box, without repeats; and how many are on the grid."""
    runs, dimensions = rasterise(shapes, grid, context.part(0, 0))
    present, owners = np.unique(runs.owner, return_inverse=True)
    rows, lefts = np.divmod(runs.start, grid.width)
    lengths = runs.stop - runs.start
    low, high = np.full((2, present.size), np.inf), np.zeros((2, present.size))
    for axis, (first, end) in enumerate([(rows, rows + 1), (lefts, lefts + lengths)]):
        np.minimum.at(low[axis], owners, first)
        np.maximum.at(high[axis], owners, end)
    centres, radii = (low + high) / 2, (high - low) / 2
    middles = np.stack([rows + 0.5, lefts + lengths / 2])
    down, across = (middles - centres[:, owners]) / radii[:, owners]
    sizes = np.bincount(owners, lengths, present.size)
    # Each axis of an ellipse has a variance of a quarter of its squared radius.
    slants = np.clip(
        4 * np.bincount(owners, lengths * down * across, present.size) / sizes, -0.8, 0.8
    )
    # A line is a stroke across a crown, or an outline that was not closed.
    is_line = dimensions[present] == 1
    radii[:, is_line], slants[is_line] = radii[:, is_line].max(axis=0, initial=0), 0
    radii[:, sizes <= 1] = 0
    first_ones = np.unique(np.vstack([centres, radii]), axis=1, return_index=True)[1]
    return Ellipses(centres, radii, slants).where(first_ones), present.size
