"""GDAL's handles on one file. Each serves one thread at a time, and has its own decoded blocks."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from weakref import WeakSet

import numpy as np
from osgeo import gdal

from ..context import current_context
from ..errors import CanopyError
from .gdal_errors import gdal_errors
from .storage import Storage
from .window import Window

_CELL_SIDE = 512


class _Handle:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.dataset: gdal.Dataset = None
        self.minimum_cached = gdal.GetCacheUsed()
        _ALL.add(self)

    def empty_cache(self) -> None:
        if self.dataset and _is_virtual(self.dataset):
            self.dataset = None  # flushing a VRT leaves many of its sources' blocks in the cache
        elif self.dataset:
            self.dataset.FlushCache()


class _AllHandles:
    """Bounds the blocks that many files keep together, as the dates of a series do."""

    def __init__(self) -> None:
        self._handles: WeakSet[_Handle] = WeakSet()
        self._lock, self._minimum_cached = threading.Lock(), math.inf

    def add(self, handle: _Handle) -> None:
        with self._lock:
            self._handles.add(handle)

    def trim(self, allowed_growth: int) -> None:
        """Empty the caches of the idle handles, if GDAL's cache has grown by more than is allowed."""
        with self._lock:
            cached = gdal.GetCacheUsed()
            self._minimum_cached = min(self._minimum_cached, cached)
            if cached - self._minimum_cached <= allowed_growth:
                return
            for handle in self._handles:
                if handle.lock.acquire(blocking=False):
                    try:
                        handle.empty_cache()
                    finally:
                        handle.lock.release()
            self._minimum_cached = gdal.GetCacheUsed()


_ALL = _AllHandles()


class Handles:
    """Assigns each cell of the file to one handle, so a block is decoded once for all threads.

    With one handle per thread, neighbouring tiles would decode the same strips and margins again.
    """

    def __init__(self, path: str, name: str) -> None:
        self._path, self._name = path, name
        self._handles = [_Handle() for _ in range(current_context().resources.threads)]
        with self.dataset() as dataset:
            width, height = block_size(dataset)
        self._width = -(-_CELL_SIDE // width) * width
        self._height = max(_CELL_SIDE**2 // self._width, 128, height) // height * height

    @contextmanager
    def dataset(self, number: int = 0) -> Iterator[gdal.Dataset]:
        handle = self._handles[number % len(self._handles)]
        with handle.lock, gdal_errors(f"read the raster '{self._name}'", writes=False):
            if handle.dataset is None:
                handle.dataset = gdal.OpenEx(self._path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR)
            yield handle.dataset
            # GDAL's block cache is shared with all of QGIS, so bound its growth instead of its size.
            cached = gdal.GetCacheUsed()
            handle.minimum_cached = min(handle.minimum_cached, cached)
            if cached - handle.minimum_cached > current_context().memory_bytes // 5:
                handle.empty_cache()
                handle.minimum_cached = gdal.GetCacheUsed()
            _ALL.trim(current_context().memory_bytes // 4)

    def parts(self, window: Window) -> list[tuple[Window, int]]:
        """The window's part in each cell, and the number of that cell's handle."""
        parts = [
            (cell.clipped(window), cell.top // self._height + cell.left // self._width)
            for cell in window.cells(self._height, self._width)
        ]
        # Neighbouring tiles start at different cells, or one would wait while the other decodes.
        first = window.left // _CELL_SIDE % len(parts)
        return parts[first:] + parts[:first]

    def read(
        self,
        numbers: Sequence[int],
        storage: Storage,
        window: Window,
        shape: tuple[int, int] | None = None,
        handle: int = 0,
    ) -> np.ndarray:
        """Read stored values of bands of one type. With a `shape`, subsample them on one `handle`."""

        def read_part(part: Window, handle: int, height: int, width: int) -> np.ndarray:
            with self.dataset(handle) as dataset:
                data = dataset.ReadRaster(*_box(part), width, height, storage.data_type, [*numbers])
                if data is None:  # GDAL's decoding threads report their errors elsewhere
                    raise RuntimeError("the file is damaged or incomplete.")
                return np.frombuffer(data, storage.dtype).reshape(-1, height, width)

        parts = [(window, handle)] if shape else self.parts(window)
        if len(parts) == 1:
            return read_part(*parts[0], *(shape or window.shape))
        values = np.empty((len(numbers), *window.shape), storage.dtype)
        for part, index in parts:
            values[(..., *part.within(window))] = read_part(part, index, *part.shape)
        return values

    def masked(self, number: int, window: Window) -> np.ndarray:
        """Where a band's mask band is 0."""
        masked = np.empty(window.shape, bool)
        for part, handle in self.parts(window):
            with self.dataset(handle) as dataset:
                mask = dataset.GetRasterBand(number).GetMaskBand()
                masked[part.within(window)] = mask.ReadAsArray(*_box(part)) == 0
        return masked

    def close(self) -> None:
        for handle in self._handles:
            handle.dataset = None


def _is_virtual(dataset: gdal.Dataset) -> bool:
    return bool(dataset.GetDriver().ShortName == "VRT")


def block_size(dataset: gdal.Dataset, nesting: int = 3) -> tuple[int, int]:
    """The width and height of what is decoded at once. For a VRT, that depends on its sources."""
    sizes = [tuple(dataset.GetRasterBand(1).GetBlockSize()) if dataset.RasterCount else (1, 1)]
    files = dataset.GetFileList() if nesting and _is_virtual(dataset) else None
    sources = [file for file in files or [] if file != dataset.GetDescription()]
    # A mosaic may have thousands of sources, so a few stand for all.
    for path in sources[:: len(sources) // 3 + 1]:
        # A missing source is reported when its pixels are read.
        with suppress(CanopyError), gdal_errors("open a source", writes=False):
            source = gdal.OpenEx(path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR)
            width, height = block_size(source, nesting - 1)
            # Strips may start at any column of a mosaic, so its cells span its whole width.
            is_striped = width == source.RasterXSize and height < width
            sizes.append((dataset.RasterXSize if is_striped else width, height))
    return max(reversed(sizes), key=lambda size: size[0])


def _box(window: Window) -> tuple[int, int, int, int]:
    return window.left, window.top, window.width, window.height
