"""The area of each compartment, and the mean of a map in it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..raster import runner
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.window import Window
from ..samples.rasterise import Runs, merged_runs, rasterise_with_areas

# Pixels are divided until the median compartment is about so many parts wide.
_PARTS_ACROSS, _MAX_DIVISION, _MAX_RUNS = 150, 32, 2_000_000
_MAX_OVERLAP = 0.01


@dataclass(frozen=True)
class Compartments:
    """Compartments as runs that do not overlap, on a grid with `division`² parts to a map's pixel.

    `sizes` counts each compartment's parts, including those off the map.
    """

    names: Sequence[str]
    grid: Grid
    division: int
    runs: Runs
    sizes: np.ndarray

    @classmethod
    def whole(cls, grid: Grid) -> Compartments:
        starts = np.arange(grid.height, dtype=np.int64) * grid.width
        runs = Runs(starts * 0, starts, starts + grid.width)
        return cls(["Whole map"], grid, 1, runs, np.array([grid.window.pixels]))

    @classmethod
    def of(
        cls, shapes: Sequence[bytes], labels: Sequence[str], grid: Grid, context: RunContext
    ) -> Compartments:
        """Shapes with the same label form one compartment."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(labels))}
        names, compartment = list(numbers), np.array([numbers[label] for label in labels])
        coverage, overhanging = rasterise_with_areas(shapes, grid, context.part(0, 0.3))
        if coverage.dimensions.max() in (0, 1):
            raise CanopyError("The compartments must be polygons.")
        division = _division(coverage.runs)
        if division > 1:
            grid = grid.refined(division)
            coverage, overhanging = rasterise_with_areas(shapes, grid, context.part(0.3, 1))
        off_map = np.maximum(overhanging - _lengths(coverage.runs, len(shapes)), 0)
        runs = merged_runs(coverage.runs._replace(owner=compartment[coverage.runs.owner]), grid)
        runs = _without_overlaps(runs.where(np.argsort(runs.start, kind="stable")), names, context)
        sizes = _lengths(runs, len(names)) + np.bincount(compartment, off_map)
        return cls(names, grid, division, runs, sizes)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The compartment of each point, or -1."""
        row, column = np.floor(self.grid.to_pixels(self.grid.wrapped(x), y))
        on_grid = (row >= 0) & (row < self.grid.height) & (column >= 0) & (column < self.grid.width)
        pixel = np.where(on_grid, row * self.grid.width + column, -1).astype(np.int64)
        run = np.searchsorted(self.runs.start, pixel, "right")
        return np.where(
            pixel < np.append(-1, self.runs.stop)[run], np.append(-1, self.runs.owner)[run], -1
        )

    def measure(
        self, scene: Scene, band: str, context: RunContext
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each compartment: the hectares with data, the map's mean, and the proportion with data."""
        division = self.division

        def add_up(tile: Window) -> tuple[np.ndarray, np.ndarray]:
            edges = (tile.top, tile.left, tile.bottom, tile.right)
            parts = Window(*(edge * division for edge in edges))
            runs = self.runs.in_window(parts, self.grid.width)
            if not runs.owner.size:
                return runs.owner, np.zeros((3, 0))
            values = scene.read([band], tile)[0].astype(float)
            valid = ~np.isnan(values)
            hectares = valid * np.asarray(scene.grid.pixel_areas(tile)) / 1e4
            layers = np.array([valid, hectares, np.where(valid, values, 0) * hectares])
            through = np.cumsum(layers, axis=2)
            row, left = np.divmod(runs.start, parts.width)

            def sum_up_to(end: np.ndarray) -> np.ndarray:
                column = np.minimum(end // division, tile.width - 1)
                at = np.s_[:, row // division, column]
                return through[at] - layers[at] * (column + 1 - end / division)

            return runs.owner, sum_up_to(left + runs.stop - runs.start) - sum_up_to(left)

        sums = np.zeros((3, len(self.names)))
        # Fixed cells, so that the sums run in the same order on every machine.
        for owner, found in runner.run(add_up, scene.grid.window.split(256, 1024), context):
            for total, values in zip(sums, found):
                np.add.at(total, owner, values / division)
        pixels, hectares, totals = np.where(sums[0] * division**2 > 0.5, sums, 0)
        means = totals / np.where(hectares > 0, hectares, np.nan)
        return hectares, means, pixels * division**2 / np.maximum(self.sizes, 1)


def _lengths(runs: Runs, count: int) -> np.ndarray:
    return np.bincount(runs.owner, runs.stop - runs.start, count)


def _division(runs: Runs) -> int:
    sizes = _lengths(runs, 0)
    if not sizes.size:
        return 1
    wanted = _PARTS_ACROSS / np.median(sizes[sizes > 0]) ** 0.5
    return int(max(min(np.ceil(wanted), _MAX_DIVISION, _MAX_RUNS // runs.owner.size), 1))


def _without_overlaps(runs: Runs, names: Sequence[str], context: RunContext) -> Runs:
    """Gives each sliver between two compartments to one of them, and refuses larger overlaps."""
    reach = np.append(0, np.maximum.accumulate(runs.stop))[:-1]
    kept = runs._replace(start=np.maximum(runs.start, reach))
    kept = kept.where(kept.start < kept.stop)
    sizes = _lengths(kept, len(names))
    lost = _lengths(runs, len(names)) - sizes
    if lost.any():
        worst = comma_list((names[i] for i in np.argsort(-lost, kind="stable") if lost[i]), 5)
        what = f"Compartments overlap on {lost.sum() / sizes.sum():.2%} of their area, at {worst}."
        if lost.sum() > _MAX_OVERLAP * sizes.sum():
            raise CanopyError(
                f"{what} That ground would count twice in the total. Remove the overlaps, or "
                "select compartments that do not overlap."
            )
        context.warn(f"{what} That ground counts for only one of them.")
    return kept
