"""Reads a raster as scaled values, with NaN for every kind of nodata and for fill."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import groupby

import numpy as np
from osgeo import gdal

from . import band_kinds
from .fill import Fill, find_fill
from .handles import Handles
from .raster_file import Content, RasterFile, Source
from .storage import equals
from .window import Window


class Raster(RasterFile):
    """An open raster that any number of threads may read as scaled values.

    `content` is what the caller knows it to hold. Classes and heights are never read as palette
    indices, and no class is taken for a collar. If `fill` is given, it is not searched for again.
    """

    def __init__(
        self, source: Source | str | os.PathLike, content: Content = "any", fill: Fill | None = None
    ) -> None:
        super().__init__(source, content)
        self._colours = self._joint_nodata_bands()
        self.fill = fill or find_fill(self, content == "classes")

    def __reduce__(self) -> tuple[type, tuple[Source, Content, Fill]]:
        """A Dask worker opens the file for itself."""
        return Raster, (self.source, self._content, self.fill)

    def thinned(self, step: int) -> Raster:
        """Subsample to one pixel in `step` each way, from the file's overviews if it has any."""
        height, width = (-(-side // step) for side in self.grid.window.shape)
        with self.dataset() as dataset:
            virtual = gdal.Translate("", dataset, format="VRT", width=width, height=height)
            text = virtual.GetMetadata("xml:VRT")[0]
            del virtual  # it reads through `dataset`, which goes back to other threads
        small = copy.copy(self)
        small.grid = self.grid.with_shape(height, width)
        small._handles = Handles(text, self.name)
        small.fill = replace(self.fill, collars=tuple(c.thinned(step) for c in self.fill.collars))
        return small

    def __copy__(self) -> Raster:
        """Shares what is known about the file, which `__reduce__` would work out again."""
        twin = object.__new__(Raster)
        vars(twin).update(vars(self))
        return twin

    def read(self, numbers: Sequence[int], window: Window, dtype: type = np.float32) -> np.ndarray:
        """Read scaled values (bands, rows, columns), with NaN for nodata and outside the image."""
        return self.read_into(np.empty((len(numbers), *window.shape), dtype), numbers, window)

    def read_into(self, block: np.ndarray, numbers: Sequence[int], window: Window) -> np.ndarray:
        """Like `read`, but into an existing array."""
        inside = window.clipped(self.grid.window)
        if inside != window:
            block.fill(np.nan)
        if not inside.pixels:
            return block
        values = block[(..., *inside.within(window))]
        stored = dict(zip(numbers, self._raw(numbers, inside)))
        with np.errstate(over="ignore", invalid="ignore"):
            for number, out in zip(numbers, values):
                self._convert(number, stored[number], out)
            colours_missing = self._all_colours_nodata(stored, inside)
        for number, out in zip(numbers, values):
            if colours_missing is not None and number in self._colours:
                np.copyto(out, np.nan, where=colours_missing)
            if self.storage[number].masked:
                np.copyto(out, np.nan, where=self._masked(number, inside))
        read = partial(self.stored, self.fill.bands)
        collars = (collar.within(inside, self.grid.window, read) for collar in self.fill.collars)
        for missing in (*self._transparent(inside), *collars):
            if missing is not None:
                np.copyto(values, np.nan, where=missing)
        return block

    @cached_property
    def code_values(self) -> np.ndarray | None:
        """The value, or NaN, for each bit pattern of a lone 8- or 16-bit band. None for any other."""
        dtype = self.storage[1].dtype
        is_small_integer = dtype.kind != "f" and dtype.itemsize <= 2
        if len(self.storage) > 1 or self.storage[1].masked or not is_small_integer:
            return None
        values = np.empty(256**dtype.itemsize)
        self._convert(1, np.arange(values.size, dtype=f"u{dtype.itemsize}").view(dtype), values)
        return values

    def read_codes(self, window: Window) -> np.ndarray:
        """Read indices into `code_values`, for a window inside the raster."""
        (raw,) = self._raw([1], window)
        return raw.view(f"u{raw.itemsize}")

    def _joint_nodata_bands(self) -> list[int]:
        """The colour bands, if they share their nodata. One colour alone is often 0 or 255."""
        numbers = band_kinds.colour_bands(self.bands, self.storage)
        if not numbers or self._palette is not None:
            return []
        rules = [(self.declared_nodata(n), self.source.nodata_ranges.get(n)) for n in numbers]
        # A satellite product's 16-bit bands are separate measurements, even if tagged as colours.
        is_product = self._product_nodata[numbers[0]] is not None
        is_separate = is_product and self.storage[numbers[0]].dtype != np.uint8
        is_shared = any(rules[0]) and all(rule == rules[0] for rule in rules)
        return numbers if is_shared and not is_separate else []

    def _all_colours_nodata(
        self, stored: dict[int, np.ndarray], window: Window
    ) -> np.ndarray | None:
        """Where every colour is nodata. Further colours are read only while they can matter."""
        all_missing = None
        if stored.keys().isdisjoint(self._colours):
            return None
        for number in sorted(self._colours, key=lambda number: number not in stored):
            raw = stored[number] if number in stored else self.stored([number], window)[0]
            missing = reduce(np.logical_or, self._nodata(number, raw))
            all_missing = missing if all_missing is None else all_missing & missing
            if not all_missing.any():
                return None
        return all_missing

    def _raw(self, numbers: Sequence[int], window: Window) -> Iterator[np.ndarray]:
        """Bands of one type are read in one call: each call holds the GIL, and may decode them all."""
        for _, alike in groupby(numbers, lambda number: self.storage[number].data_type):
            yield from self.stored(list(alike), window)

    def _convert(self, number: int, raw: np.ndarray, out: np.ndarray) -> None:
        out[...] = self._scaled(number, raw)
        masks = [np.isinf(out)] if raw.dtype.kind == "f" else []
        masks += [equals(raw, value) for value in self.fill.values]
        if number not in self._colours and self._palette is None:
            masks += self._nodata(number, raw)
        for missing in masks:
            np.copyto(out, np.nan, where=missing)
