"""Class transitions between two maps: a from-to map and a transition matrix."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from .. import limits
from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..legend import Legend, MapClass, series_colour
from ..mapping.writing import write_tiles
from ..options import normalised_name
from ..raster import runner
from ..raster.classmap import ClassMap
from ..raster.scene import RasterInput
from ..raster.tally import MapTally, class_counts_and_areas
from ..raster.window import Window
from ..raster.writer import Layout
from ..refining.joint_legend import joint_legend
from ..samples.region import Crop
from ..tables import ResultTable

_UNCHANGED_NAME = re.compile(r"un ?changed|(no|not|non)[ _-]?changed?|stable")
# The proportion of white in the colour of a class that stayed the same.
_PALE = 0.78


class MapPair:
    """Two class maps with one legend, on the grid of the first, and an optional change map."""

    def __init__(
        self,
        before: RasterInput,
        after: RasterInput,
        changed: RasterInput | None,
        context: RunContext,
    ) -> None:
        self.before = ClassMap(before, context)
        self.grid = self.before.grid
        self.after = ClassMap(after, context).on(self.grid)
        self.changed = ClassMap(changed, context).on(self.grid) if changed else None
        maps = [self.before, self.after]
        self.files = [path for each in (*maps, self.changed) if each for path in each.files]
        self.legend, self._lookups = joint_legend(maps, context)
        self._states = _change_states(self.changed) if self.changed else None
        if len(self.legend) == len(self.before.legend) + len(self.after.legend):
            context.warn(
                f"'{self.before.name}' ({comma_list(self.before.legend.names)}) and "
                f"'{self.after.name}' ({comma_list(self.after.legend.names)}) have no class in "
                "common. If they name the same classes differently, use 'Recode classes' first."
            )

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's cell of the matrix, row by row, and whether the change map overruled the maps.

        The cell after the last is for unclassified pixels, and -1 is nodata.
        """
        count = len(self.legend)
        before, after = (
            lookup.astype(np.int32).take(each.read(window), mode="wrap")
            for each, lookup in zip((self.before, self.after), self._lookups)
        )
        missing, overruled = (before < 0) | (after < 0), np.zeros(window.shape, bool)
        if self.changed and self._states is not None:
            states = self._states.take(self.changed.read(window), mode="wrap")
            missing |= states < 0
            overruled = (states == 0) & (before != after) & ~missing
            before = np.where(overruled & (before == count), after, before)
            after = np.where(overruled, before, after)
        cells = np.where(np.maximum(before, after) == count, count**2, before * count + after)
        cells[missing] = -1
        return cells, overruled


@dataclass(frozen=True)
class Transitions:
    """`matrix` has the first map's classes in rows, and the second's in columns.

    Areas are in `unit`: hectares, or pixels for a map with no CRS. `overruled` is the area where the
    maps differ but the change map found no change, and is None without a change map.
    """

    classes: Legend
    matrix: np.ndarray
    unit: str
    unclassified: float
    overruled: float | None

    @property
    def changed(self) -> float:
        """The area whose class changed."""
        return float(self.matrix[~np.eye(len(self.matrix), dtype=bool)].sum())

    def table(self) -> ResultTable:
        names = self.classes.names
        rows = [[name, *areas] for name, areas in zip(names, self.matrix.tolist())]
        return ResultTable([("from", str), *((name, float) for name in names)], rows)

    def name(self, cell: int) -> str:
        before, after = divmod(cell, len(self.classes))
        return f"{self.classes.names[before]} → {self.classes.names[after]}"


def count_transitions(maps: MapPair, crop: Crop, context: RunContext) -> Transitions:
    """Measure the area of each transition."""
    count = len(maps.legend)

    def measure(tile: Window) -> np.ndarray:
        cells, overruled = maps.read(tile)
        outside = crop.outside(tile)
        if outside is not None:
            cells[outside], overruled[outside] = -1, False
        areas = class_counts_and_areas(cells, count**2 + 1, maps.grid, tile)[1]
        noise = class_counts_and_areas(overruled.view(np.int8), 2, maps.grid, tile)[1]
        return np.append(areas, noise[1])

    # Fixed cells, so that sums of areas run in the same order on every machine.
    totals = np.zeros(count**2 + 2)
    for areas in runner.run(measure, crop.window.split(256, 1024), context):
        totals += areas
    if not totals[:-2].any():
        raise CanopyError(
            f"No pixel has a class in both '{maps.before.name}' and '{maps.after.name}'"
            + (f" and a value in '{maps.changed.name}'." if maps.changed else ".")
        )
    if not maps.grid.crs:
        context.warn(f"'{maps.before.name}' has no CRS, so areas are in pixels.")
    unit, totals = ("ha", totals / 1e4) if maps.grid.crs else ("pixels", totals)
    overruled = float(totals[-1]) if maps.changed else None
    result = Transitions(maps.legend, totals[:-2].reshape(count, -1), unit, totals[-2], overruled)
    context.info(f"{result.changed / result.matrix.sum():.1%} of the area changed its class.")
    if overruled is not None:
        context.info(
            f"On a further {overruled / result.matrix.sum():.1%} the maps differ, but the change "
            "map shows no change. These pixels keep their first class."
        )
    return result


def write_transitions(
    maps: MapPair, transitions: Transitions, path: str | None, crop: Crop, context: RunContext
) -> tuple[Legend, MapTally]:
    """Write the from-to map. Its legend has only the transitions that occur."""
    legend, lookup = _from_to_legend(transitions, context)

    def compute(tile: Window) -> list[np.ndarray]:
        return [lookup.take(maps.read(tile)[0], mode="wrap")[None]]

    tally, tiles = MapTally(crop.output_grid, len(legend)), runner.tiles(crop.window, 64)
    outputs = [(path, Layout.named(["transition"], legend))]
    for place, (block,) in write_tiles(compute, tiles, outputs, crop, context):
        tally.add(place, block[0])
    return legend, tally


def _from_to_legend(transitions: Transitions, context: RunContext) -> tuple[Legend, np.ndarray]:
    """The legend, and the index in it for each result of `MapPair.read`."""
    classes, areas = transitions.classes.classes, transitions.matrix.ravel()
    # 12 is class 1 → class 2, and 1020 is class 10 → class 20.
    codes = [entry.value for entry in classes]
    if not 0 <= min(codes) <= max(codes) < 10_000:
        codes = list(range(1, len(classes) + 1))
    base = 10 ** len(str(max(codes)))
    by_area = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)].tolist()
    shown = by_area if len(by_area) <= limits.CLASSES else by_area[: limits.CLASSES - 1]
    entries, changes = {}, 0
    for cell in shown:
        before, after = divmod(cell, len(classes))
        colour = _pale(classes[before]) if before == after else series_colour(changes)
        changes += before != after
        entries[cell] = MapClass(
            codes[before] * base + codes[after], transitions.name(cell), colour
        )
    cells = sorted(entries, key=lambda cell: entries[cell].value)
    listed = [entries[cell] for cell in cells]
    if len(shown) < len(by_area):
        listed.append(MapClass(base**2, "Rare transitions", "#000000"))
        context.warn(
            f"A map holds at most {limits.CLASSES} classes, so the smallest "
            f"{counted(len(by_area) - len(shown), 'transition')} share the class 'Rare transitions'. "
            "The table has them all."
        )
    lookup = np.full(areas.size + 2, len(listed) - 1, np.int16)
    lookup[cells], lookup[-2:] = np.arange(len(cells)), (len(listed), -1)
    return Legend(tuple(listed), bool(transitions.unclassified)), lookup


def _pale(entry: MapClass) -> str:
    return "#" + bytes(round(part + (255 - part) * _PALE) for part in entry.rgb).hex()


def _change_states(changed: ClassMap) -> np.ndarray:
    """For each result of the map's `read`: 1 if it is a change, 0 if not, and -1 if it is unknown."""
    classes = changed.legend.classes
    unchanged = [bool(_UNCHANGED_NAME.fullmatch(normalised_name(c.name))) for c in classes]
    if not any(unchanged):
        unchanged = [entry.value == 0 for entry in classes]
    # Masks are often saved with 0 as nodata, so that only the change is drawn.
    zero_is_nodata = not any(unchanged) and 0 in changed.raster.declared_nodata(1)
    if not any(unchanged) and len(classes) > 1:
        raise CanopyError(
            f"'{changed.name}' does not say which pixels are unchanged: its classes are "
            f"{comma_list(changed.legend.names)}. Use 'Recode classes' to give them the value 0 or "
            "the name 'Unchanged'."
        )
    return np.array([*np.logical_not(unchanged), -1, 0 if zero_is_nodata else -1], np.int8)
