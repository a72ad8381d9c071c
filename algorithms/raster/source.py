"""Reads a raster file as true values, with NaN for every kind of nodata."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import groupby
from pathlib import Path
from typing import Literal

import numpy as np
from osgeo import gdal

from .. import limits
from ..errors import CanopyError, comma_list
from ..legend import METADATA_KEY, Legend
from . import band_kinds
from .band_metadata import describe_bands
from .bands import Band
from .fill import Fill, find_fill
from .grid import PIXEL_SPACE, Grid
from .handles import Handles
from .storage import Storage, equals, is_alpha
from .window import Window

Content = Literal["any", "classes", "heights"]


@dataclass(frozen=True)
class Source:
    """A raster file, and what QGIS knows about it that GDAL does not.

    `nodata_ranges` holds closed ranges of scaled values by band number. `ignored_nodata` lists
    the bands whose declared nodata value the user switched off. In messages, a `title` stands for
    a `name` that says nothing, as a temporary file's does. `fill` is 'automatic', 'none', or the
    stored value of pixels that have no data although the file does not say so.
    """

    path: str
    name: str = ""
    crs: str = ""
    nodata_ranges: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    ignored_nodata: frozenset[int] = frozenset()
    title: str = ""
    fill: str = "automatic"


class Raster:
    """An open raster that any number of threads may read.

    `content` is what the caller knows it to hold: the values of classes and heights are never
    palette indices, and no class is a collar. A `fill` that is given is not looked for again.
    """

    def __init__(
        self, source: Source | str | os.PathLike, content: Content = "any", fill: Fill | None = None
    ) -> None:
        self.source = source if isinstance(source, Source) else Source(os.fspath(source))
        if os.path.exists(self.source.path):  # a worker, or a later chdir, has another folder
            self.source = replace(self.source, path=os.path.abspath(self.source.path))
        # Bands are called after `layer_name`, so that a chain names them alike on every image.
        self.layer_name = self.source.name or Path(self.source.path).stem
        self.name = self.source.title or self.layer_name
        self._handles, self._content = Handles(self.source.path, self.name), content
        with self.dataset() as dataset:
            self._refuse_unusable(dataset)
            self.grid = Grid(
                dataset.RasterYSize,
                dataset.RasterXSize,
                _geotransform(dataset) or PIXEL_SPACE,
                self.source.crs or dataset.GetProjection(),
            )
            self.files = [_on_disk(path) for path in dataset.GetFileList() or []]
            bands = [dataset.GetRasterBand(index + 1) for index in range(dataset.RasterCount)]
            self.storage = self._file_storage = dict(enumerate(map(Storage.of, bands), 1))
            self._alphas = [n for n, band in enumerate(bands, 1) if n > 1 and is_alpha(band)]
            described = describe_bands(dataset, self.source.path)
            self.bands = [band for band in described if band.number not in self._alphas]
            flags = re.findall(r"[\d.]+", dataset.GetMetadataItem("bbl", "ENVI") or "")
            self.bad_bands = {n for n, flag in enumerate(flags, 1) if not flag.strip("0.")}
            self._legend_text = dataset.GetMetadataItem(METADATA_KEY)
            first = bands[0]
            self.categorical = bool(
                self._legend_text or first.GetColorTable() or first.GetCategoryNames()
            )
            self.angles: set[int] = set()
            self._palette: np.ndarray | None = None
            self._product_nodata = {band.number: band.product_nodata for band in self.bands}
            if content == "any":
                self._recognise_bands(bands)
        self._colours = self._joint_nodata_bands()
        self.fill = fill or find_fill(self, content == "classes")

    @property
    def legend(self) -> Legend | None:
        """The classes of a map that CanopyMap wrote."""
        return Legend.from_json(self._legend_text) if self._legend_text else None

    def dataset(self) -> AbstractContextManager[gdal.Dataset]:
        """A GDAL handle that no other thread is using."""
        return self._handles.dataset()

    def __reduce__(self) -> tuple[type, tuple[Source, Content, Fill]]:
        """A Dask worker opens the file for itself."""
        return Raster, (self.source, self._content, self.fill)

    def thinned(self, step: int) -> Raster:
        """One pixel in `step` each way, which GDAL takes from the overviews if there are any."""
        height, width = (-(-side // step) for side in self.grid.window.shape)
        with self.dataset() as dataset:
            virtual = gdal.Translate("", dataset, format="VRT", width=width, height=height)
            text = virtual.GetMetadata("xml:VRT")[0]
            del virtual  # it reads through `dataset`, which goes back to other threads
        factors = (1, self.grid.width / width, self.grid.height / height) * 2
        transform = tuple(term * factor for term, factor in zip(self.grid.transform, factors))
        small = copy.copy(self)
        small.grid = Grid(height, width, transform, self.grid.crs)
        small._handles = Handles(text, self.name)
        small.fill = replace(self.fill, collars=tuple(c.thinned(step) for c in self.fill.collars))
        return small

    def __copy__(self) -> Raster:
        """Shares what is known about the file, which `__reduce__` would work out again."""
        twin = object.__new__(Raster)
        vars(twin).update(vars(self))
        return twin

    def close(self) -> None:
        """Lets go of the file, so that it can be deleted."""
        self._handles.close()

    def read(self, numbers: Sequence[int], window: Window, dtype: type = np.float32) -> np.ndarray:
        """An array (bands, rows, columns), scaled and offset. NaN off the image, too."""
        block: np.ndarray = np.empty((len(numbers), *window.shape), dtype)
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
            colourless = self._colourless(stored, inside)
        for number, out in zip(numbers, values):
            if colourless is not None and number in self._colours:
                np.copyto(out, np.nan, where=colourless)
            if self.storage[number].masked:
                np.copyto(out, np.nan, where=self._masked(number, inside))
        read = partial(self.stored, self.fill.bands)
        collars = (collar.within(inside, self.grid.window, read) for collar in self.fill.collars)
        for gap in (*self._transparent(inside), *collars):
            if gap is not None:
                np.copyto(values, np.nan, where=gap)
        return block

    def stored(
        self,
        numbers: Sequence[int],
        window: Window,
        shape: tuple[int, int] | None = None,
        handle: int = 0,
    ) -> np.ndarray:
        """Unscaled values of bands of one type, inside the raster. `shape` thins them."""
        if self._palette is None:
            return self._handles.read(numbers, self.storage[numbers[0]], window, shape, handle)
        indices = self._handles.read([1], self._file_storage[1], window, shape, handle)[0]
        return self._palette[np.subtract(numbers, 1)].take(indices, axis=1)

    def declared_nodata(self, number: int) -> list[float]:
        """The stored values that the file, or its product's metadata, gives as a band's nodata."""
        values = self.storage[number].nodata, self._product_nodata.get(number)
        is_ignored = number in self.source.ignored_nodata
        return [] if is_ignored else [value for value in set(values) if value is not None]

    def hidden(self, number: int, window: Window) -> list[np.ndarray]:
        """Masks of the pixels that transparency or a mask band hides."""
        masks = [self._masked(number, window)] if self.storage[number].masked else []
        return masks + self._transparent(window)

    @cached_property
    def code_values(self) -> np.ndarray | None:
        """The value, or NaN, for each bit pattern of a lone 8- or 16-bit band. None for any other."""
        kind = self.storage[1].dtype
        if len(self.storage) > 1 or self.storage[1].masked or kind.kind == "f" or kind.itemsize > 2:
            return None
        values = np.empty(256**kind.itemsize)
        self._convert(1, np.arange(values.size, dtype=f"u{kind.itemsize}").view(kind), values)
        return values

    def read_codes(self, window: Window) -> np.ndarray:
        """Places in `code_values`, for a window inside the raster."""
        (raw,) = self._raw([1], window)
        return raw.view(f"u{raw.itemsize}")

    def _recognise_bands(self, bands: Sequence[gdal.Band]) -> None:
        """Marks categorical bands and angles, and expands a picture's palette into three bands."""
        is_lone = len(self.bands) == 1
        names = f"{self.layer_name} {Path(self.source.path).stem}" if is_lone else ""
        if is_lone and not self._legend_text:
            self._palette = band_kinds.image_palette(bands[0], f"{names} {self.bands[0].label}")
        if self._palette is not None:
            indices = np.arange(self._palette.shape[1], dtype=self.storage[1].dtype)
            for gap in self._nodata(1, indices):
                self._palette[3, gap] = 0
            colour = Storage(gdal.GDT_Byte, np.dtype(np.uint8), 1, 0, None, self.storage[1].masked)
            self.storage, self.categorical = dict.fromkeys((1, 2, 3), colour), False
            self.bands = [Band(n, colour=c) for n, c in enumerate(("red", "green", "blue"), 1)]
            return
        legend = self.legend
        for index, band in enumerate(self.bands):
            own, title = bands[band.number - 1], f"{names} {band.label}"
            if legend and band.number == 1:
                codes = tuple(entry.value for entry in legend.entries)
            else:
                codes = band.categories or band_kinds.category_codes(own, title)
            if codes:
                self.bands[index] = replace(band, categories=codes)
            elif band_kinds.is_aspect(own, band.label or (self.layer_name if is_lone else "")):
                self.angles.add(band.number)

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

    def _colourless(self, stored: dict[int, np.ndarray], window: Window) -> np.ndarray | None:
        """Where every colour is nodata. Further colours are read only while they can matter."""
        found = None
        if stored.keys().isdisjoint(self._colours):
            return None
        for number in sorted(self._colours, key=lambda number: number not in stored):
            raw = stored[number] if number in stored else self.stored([number], window)[0]
            gap = reduce(np.logical_or, self._nodata(number, raw))
            found = gap if found is None else found & gap
            if not found.any():
                return None
        return found

    def _transparent(self, window: Window) -> list[np.ndarray]:
        opacities = [
            self._handles.read([n], self._file_storage[n], window)[0] for n in self._alphas
        ]
        if self._palette is not None:
            opacities.append(self.stored([4], window)[0])
        return [opacity == 0 for opacity in opacities]

    def _masked(self, number: int, window: Window) -> np.ndarray:
        return self._handles.masked(number if self._palette is None else 1, window)

    def _raw(self, numbers: Sequence[int], window: Window) -> Iterator[np.ndarray]:
        """Bands of one type are read in one call: each call holds the GIL, and may decode them all."""
        for _, alike in groupby(numbers, lambda number: self.storage[number].data_type):
            yield from self.stored(list(alike), window)

    def _convert(self, number: int, raw: np.ndarray, out: np.ndarray) -> None:
        out[...] = self._scaled(number, raw)
        gaps = [np.isinf(out)] if raw.dtype.kind == "f" else []
        gaps += [equals(raw, value) for value in self.fill.values]
        if number not in self._colours and self._palette is None:
            gaps += self._nodata(number, raw)
        for gap in gaps:
            np.copyto(out, np.nan, where=gap)

    def _scaled(self, number: int, raw: np.ndarray) -> np.ndarray:
        _, _, scale, offset, _, _ = self.storage[number]
        return raw if (scale, offset) == (1, 0) else raw.astype(np.float64) * scale + offset

    def _nodata(self, number: int, raw: np.ndarray) -> list[np.ndarray]:
        """A mask for each nodata value and each range that the user has set."""
        gaps = [equals(raw, value) for value in self.declared_nodata(number)]
        for low, high in self.source.nodata_ranges.get(number, ()):
            values = self._scaled(number, raw)
            # Users type the value that QGIS shows, which is rounded like a float32.
            shown = values if values.dtype.kind != "f" else values.astype(np.float32)
            low, high = np.array([low, high], shown.dtype if shown.dtype.kind == "f" else float)
            gaps.append((shown >= low) & (shown <= high))
        return gaps

    def _refuse_unusable(self, dataset: gdal.Dataset) -> None:
        if not dataset.RasterCount:
            parts = comma_list((name for name, _ in dataset.GetSubDatasets()), 4)
            raise CanopyError(
                f"'{self.name}' has no bands of its own, so pick a subdataset. Add the file to the "
                "project (Layer ▸ Add Layer ▸ Add Raster Layer), select the subdataset in the list "
                f"that QGIS shows, and use that layer. In a script, give one of: {parts}."
            )
        limits.require_range("The number of bands", dataset.RasterCount, 1, limits.BANDS)
        if gdal.DataTypeIsComplex(dataset.GetRasterBand(1).DataType):
            raise CanopyError(f"'{self.name}' holds complex numbers. Convert it to amplitude.")
        if not 0 < Grid(1, 1, _geotransform(dataset) or PIXEL_SPACE).map_pixel_area < np.inf:
            raise CanopyError(
                f"The georeferencing of '{self.name}' is damaged: its pixels have no area. Save a "
                "copy with the right extent, for example with gdal_translate -a_ullr."
            )
        if not _geotransform(dataset) and (dataset.GetGCPCount() or dataset.GetMetadata("RPC")):
            raise CanopyError(
                f"'{self.name}' is placed by control points or RPCs, not on a grid. "
                "Run Raster ▸ Projections ▸ Warp on it first."
            )


def _geotransform(dataset: gdal.Dataset) -> tuple[float, ...] | None:
    return dataset.GetGeoTransform(can_return_null=True)


def _on_disk(path: str) -> str:
    """The archive itself, for a file inside one."""
    if not path.startswith("/vsi"):
        return path
    inner = Path(re.sub(r"^/vsi(zip|tar|gzip)/|[{}]", "", path))
    return str(next((part for part in (inner, *inner.parents) if part.is_file()), path))
