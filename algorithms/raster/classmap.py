"""Reads a class map from any program, as a legend and indices into that legend."""

from __future__ import annotations

import copy
import re
from typing import Any

import numpy as np
from osgeo import gdal

from .. import limits
from ..arrays import by_cell, value_counts
from ..context import RunContext, current_context
from ..errors import CanopyError, counted
from ..legend import Legend, MapClass, map_colours
from ..options import normalised_name
from . import runner
from .aligned import Aligned
from .grid import Grid
from .scene import RasterInput
from .source import Raster
from .window import Window

_NODATA, _UNKNOWN = -1, -2
_LONGEST_LOOKUP = 1 << 20
_NAME_COLUMN = re.compile(r"(class|land.?cover|category)?.?(names?|label)?", re.IGNORECASE)


class ClassMap:
    """A class map that any thread may read.

    `read` gives legend indices: -1 is nodata, and `len(legend)` is unclassified. Another program's
    map is scanned once to find its classes. Their names and colours come from its attribute table,
    category names and colour table.
    """

    def __init__(self, source: RasterInput, context: RunContext | None = None) -> None:
        self.raster = Raster(source, "classes")
        self.name, self.files, self.grid = self.raster.name, self.raster.files, self.raster.grid
        if len(self.raster.bands) > 1 and not self.raster.categorical:
            raise CanopyError(
                f"'{self.name}' has {counted(len(self.raster.bands), 'band')}, so it is an image "
                "and not a class map, which has one."
            )
        legend, codes = self.raster.legend, self.raster.code_values
        if legend:
            self.legend = legend
            special = {legend.nodata: _NODATA, legend.unclassified.value: len(legend)}
        else:
            values = _distinct_values(self.raster, codes, context or current_context().part(0, 0))
            self.legend, rejected = _external_legend(self.raster, values)
            special = dict.fromkeys(rejected, len(self.legend))
        index_of = {entry.value: index for index, entry in enumerate(self.legend.classes)} | special
        self._values = np.array(sorted(index_of), np.int64)
        self._indices = np.array([index_of[value] for value in sorted(index_of)], np.int16)
        self._aligned: Aligned | Raster = self.raster
        self._offset: tuple[int, int] | None = (0, 0)
        self._by_code = None
        if codes is not None:
            self._by_code = np.where(np.isnan(codes), _NODATA, _UNKNOWN).astype(np.int16)
            for value, index in index_of.items():
                self._by_code[codes == value] = index

    def on(self, grid: Grid) -> ClassMap:
        """The same map, resampled to another grid by nearest neighbour."""
        view = copy.copy(self)
        view.grid, view._aligned = grid, Aligned(self.raster, grid, categorical=True)
        view._offset = grid.offset_in(self.raster.grid)
        return view

    def tiles(self, margin: int = 0) -> list[Window]:
        return runner.tiles(self.grid.window, 48, margin)

    def read(self, window: Window) -> np.ndarray:
        """int16 (rows, columns). The window may reach past the edges, where all is nodata."""
        if self._by_code is not None and self._offset is not None:
            in_file = window.shifted(*self._offset)
            if in_file.pixels and in_file.clipped(self.raster.grid.window) == in_file:
                indices = self._by_code.take(self.raster.read_codes(in_file))
                if indices.min() > _UNKNOWN:
                    return indices
        return self._read_values(window)

    def _read_values(self, window: Window) -> np.ndarray:
        """Like `read`, but slower. It works for any data type, nodata and grid."""
        lowest, highest = int(self._values[0]), int(self._values[-1])
        exact = np.float32 if max(-lowest, highest) < 1 << 23 else np.float64
        values = self._aligned.read([1], window, exact)[0]
        missing = np.isnan(values)
        # fmax turns NaN into a number that can be looked up.
        bounded = np.minimum(np.fmax(values, lowest), highest)
        codes = bounded.astype(np.intp)
        if highest - lowest < _LONGEST_LOOKUP:
            lookup = np.full(highest - lowest + 1, _UNKNOWN, np.int16)
            lookup[self._values - lowest] = self._indices
            indices = lookup.take(codes - lowest)
        else:
            nearest = np.searchsorted(self._values, codes)
            indices = self._indices[nearest]
            indices[self._values[nearest] != codes] = _UNKNOWN
        unknown = ((indices == _UNKNOWN) | (codes != values)) & ~missing
        if unknown.any():
            raise CanopyError(
                f"'{self.name}' holds the value {values[unknown][0]:.10g}, which its legend lacks. "
                "Was it resampled by a method other than nearest neighbour?"
            )
        np.copyto(indices, _NODATA, where=missing)
        return indices

    def at(self, rows: np.ndarray, columns: np.ndarray, context: RunContext) -> np.ndarray:
        """Legend indices at scattered pixels. Only the cells that hold some are read."""

        def pick(members: np.ndarray) -> np.ndarray:
            down, across = rows[members], columns[members]
            window = Window.around(down, across)
            return self.read(window)[down - window.top, across - window.left]

        cells, indices = by_cell(rows, columns, 256), np.empty(rows.size, np.int64)
        for index, picked in enumerate(runner.run(pick, cells, context)):
            indices[cells[index]] = picked
        return indices


def _distinct_values(raster: Raster, codes: np.ndarray | None, context: RunContext) -> list[int]:
    """List the raster's values. Raise at the first tile that shows that it is not a class map."""

    def distinct(tile: Window) -> np.ndarray:
        if codes is not None:
            values = codes[np.flatnonzero(value_counts(raster.read_codes(tile), codes.size))]
            return values[~np.isnan(values)]
        values = raster.read([1], tile, np.float64).ravel()
        # Classes come in runs, so only the first of each run needs sorting.
        values = values[np.append(True, values[1:] != values[:-1]) & ~np.isnan(values)]
        return np.unique(values)

    all_values = np.zeros(0)
    for values in runner.run(distinct, runner.tiles(raster.grid.window, 32), context):
        all_values = np.union1d(all_values, values)
        invalid = all_values[(all_values != np.round(all_values)) | (np.abs(all_values) >= 2**31)]
        if invalid.size:
            raise CanopyError(
                f"'{raster.name}' holds values such as {invalid[0]:.6g}, so it is not a class map, whose "
                "values are whole numbers. If that value means nodata, set it in the layer's properties."
            )
        if all_values.size > limits.CLASSES:
            raise CanopyError(
                f"'{raster.name}' has more than {limits.CLASSES} different values, which is the "
                "limit for classes. Is it an image and not a class map?"
            )
    return [int(value) for value in all_values]


def _external_legend(raster: Raster, values: list[int]) -> tuple[Legend, list[int]]:
    """The legend, and the values that the map calls unclassified."""
    with raster.dataset() as dataset:
        band = dataset.GetRasterBand(1)
        names, colours = _attribute_table(band.GetDefaultRAT(), values)
        categories, palette = band.GetCategoryNames() or [], band.GetColorTable()
        for value in values:
            if not names.get(value) and 0 <= value < len(categories):
                names[value] = categories[value]
            if value not in colours and palette and 0 <= value < palette.GetCount():
                colours[value] = "#" + bytes(palette.GetColorEntry(value)[:3]).hex()
    rejected = [v for v in values if normalised_name(names.get(v, "")) == "unclassified"]
    kept = [value for value in values if value not in rejected]
    if not kept:
        raise CanopyError(f"'{raster.name}' has no class: every pixel is nodata or unclassified.")
    titles = [" ".join(names.get(value, "").split()) or str(value) for value in kept]
    fills = [colours.get(value, default) for value, default in zip(kept, map_colours(titles))]
    classes = map(MapClass, kept, titles, fills)
    return Legend(tuple(classes), bool(rejected)), rejected


def _attribute_table(table: Any, values: list[int]) -> tuple[dict[int, str], dict[int, str]]:
    """Names and colours by value. Esri's and Erdas's tables leave their columns' uses unset."""
    names: dict[int, str] = {}
    colours: dict[int, str] = {}
    if not table or not table.GetRowCount():
        return names, colours
    titles = [table.GetNameOfCol(column).lower() for column in range(table.GetColumnCount())]

    def column_for(use: int, title: str) -> int:
        return titles.index(title) if title in titles else table.GetColOfUsage(use)

    texts = [c for c in range(len(titles)) if table.GetTypeOfCol(c) == gdal.GFT_String]
    # The name column is the one marked as such, or else the one with the likeliest title.
    texts.sort(key=lambda c: not _NAME_COLUMN.fullmatch(titles[c]))
    texts.sort(key=lambda c: table.GetUsageOfCol(c) != gdal.GFU_Name)
    key = column_for(gdal.GFU_MinMax, "value")
    uses = {gdal.GFU_Red: "red", gdal.GFU_Green: "green", gdal.GFU_Blue: "blue"}
    channels = [column_for(*use) for use in uses.items()]
    listed_rows = range(table.GetRowCount() if key >= 0 else 0)
    rows = {table.GetValueAsInt(row, key): row for row in listed_rows}
    for value in values:
        row = rows.get(value, -1) if key >= 0 else table.GetRowOfValue(value)
        if row < 0 and key < 0 and table.GetColOfUsage(gdal.GFU_Min) < 0:
            row = value
        if not 0 <= row < table.GetRowCount():
            continue
        if texts:
            names[value] = table.GetValueAsString(row, texts[0])
        if min(channels) >= 0:
            parts = np.array([table.GetValueAsDouble(row, channel) for channel in channels])
            proportions = table.GetTypeOfCol(channels[0]) == gdal.GFT_Real and parts.max() <= 1
            rgb = np.clip(np.round(parts * (255 if proportions else 1)), 0, 255).astype(np.uint8)
            colours[value] = "#" + rgb.tobytes().hex()
    return names, colours
