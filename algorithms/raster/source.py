"""Reads a raster file as true values, with NaN for every kind of nodata."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array

from .. import limits
from ..errors import CanopyError, listed
from ..legend import METADATA_KEY, Legend
from .band_metadata import describe_bands
from .grid import PIXEL_SPACE, Grid
from .handles import Handles
from .window import Window



@dataclass(frozen=True)
class Source:
    """A raster file, and what QGIS knows about it that GDAL does not.

    `nodata_ranges` holds closed ranges of scaled values by band number. `ignored_nodata` lists
    the bands whose declared nodata value the user switched off. In messages, a `title` stands for
    a `name` that says nothing, as a temporary file's does.
    """

    path: str
    name: str = ""
    crs: str = ""
    nodata_ranges: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    ignored_nodata: frozenset[int] = frozenset()
    title: str = ""
    fill: str = "automatic"


class _Storage(NamedTuple):
    """How a band's numbers are kept. A `masked` band has a mask that is no nodata value or alpha."""

    data_type: int
    dtype: np.dtype
    scale: float
    offset: float
    nodata: float | None
    masked: bool

    @classmethod
    def of(cls, band: gdal.Band) -> _Storage:
        flags = band.GetMaskFlags()
        masked = not flags & (gdal.GMF_ALL_VALID | gdal.GMF_ALPHA) and flags != gdal.GMF_NODATA
        scale, offset = band.GetScale() or 1.0, band.GetOffset() or 0.0
        # Before GDAL 3.7, signed bytes are bytes with a note.
        signed = band.DataType == gdal.GDT_Byte and band.GetMetadata("IMAGE_STRUCTURE").get(
            "PIXELTYPE"
        )
        dtype = np.int8 if signed else gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType)
        return cls(band.DataType, np.dtype(dtype), scale, offset, band.GetNoDataValue(), masked)


class Raster:
    """An open raster that any number of threads may read."""

    def __init__(self, source: Source | str | os.PathLike) -> None:
        self.source = source if isinstance(source, Source) else Source(os.fspath(source))
        if os.path.exists(self.source.path):  # a worker, or a later chdir, has another folder
            self.source = replace(self.source, path=os.path.abspath(self.source.path))
        # Bands are called after `layer_name`, so that a chain names them alike on every image.
        self.layer_name = self.source.name or Path(self.source.path).stem
        self.name = self.source.title or self.layer_name
        self._handles = Handles(self.source.path, self.name)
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
            self._storage = dict(enumerate(map(_Storage.of, bands), 1))
            self._alphas = [n for n, band in enumerate(bands, 1) if n > 1 and _is_alpha(band)]
            described = describe_bands(dataset, self.source.path)
            self.bands = [band for band in described if band.number not in self._alphas]
            flags = re.findall(r"[\d.]+", dataset.GetMetadataItem("bbl", "ENVI") or "")
            self.bad_bands = {n for n, flag in enumerate(flags, 1) if not flag.strip("0.")}
            self._legend_text = dataset.GetMetadataItem(METADATA_KEY)
            first = bands[0]
            self.categorical = bool(
                self._legend_text or first.GetColorTable() or first.GetCategoryNames()
            )

    @property
    def legend(self) -> Legend | None:
        """The classes of a map that CanopyMap wrote."""
        return Legend.from_json(self._legend_text) if self._legend_text else None

    def dataset(self) -> AbstractContextManager[gdal.Dataset]:
        """A GDAL handle that no other thread is using."""
        return self._handles.dataset()

    def __reduce__(self) -> tuple[type, tuple[Source]]:
        """A Dask worker opens the file for itself."""
        return Raster, (self.source,)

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
        values, masked = block[(..., *inside.within(window))], []
        with np.errstate(over="ignore", invalid="ignore"):
            for number, raw, out in zip(numbers, self._raw(numbers, inside), values):
                self._convert(number, raw, out)
                masked += [(number, out)] * self._storage[number].masked
        for alpha in self._raw(self._alphas, inside):
            np.copyto(values, np.nan, where=alpha == 0)
        for part, handle in self._handles.parts(inside) if masked else ():
            with self._handles.dataset(handle) as dataset:
                for number, out in masked:
                    mask = dataset.GetRasterBand(number).GetMaskBand().ReadAsArray(*_box(part))
                    np.copyto(out[part.within(inside)], np.nan, where=mask == 0)
        return block

    @cached_property
    def code_values(self) -> np.ndarray | None:
        """The value, or NaN, for each bit pattern of a lone 8- or 16-bit band. None for any other."""
        kind = self._storage[1].dtype
        if (
            len(self._storage) > 1
            or self._storage[1].masked
            or kind.kind == "f"
            or kind.itemsize > 2
        ):
            return None
        values = np.empty(256**kind.itemsize)
        self._convert(1, np.arange(values.size, dtype=f"u{kind.itemsize}").view(kind), values)
        return values

    def read_codes(self, window: Window) -> np.ndarray:
        """Places in `code_values`, for a window inside the raster."""
        (raw,) = self._raw([1], window)
        return raw.view(f"u{raw.itemsize}")

    def _raw(self, numbers: Sequence[int], window: Window) -> Iterator[np.ndarray]:
        """Bands of one type are read in one call: each call holds the GIL, and may decode them all."""
        for data_type, alike in groupby(numbers, lambda number: self._storage[number].data_type):
            together = list(alike)
            raw = np.empty((len(together), *window.shape), self._storage[together[0]].dtype)
            for part, handle in self._handles.parts(window):
                with self._handles.dataset(handle) as dataset:
                    read = dataset.ReadRaster(*_box(part), buf_type=data_type, band_list=together)
                    own = np.frombuffer(read, raw.dtype).reshape(-1, *part.shape)
                if part == window:
                    raw = own
                else:
                    raw[(..., *part.within(window))] = own
            yield from raw

    def _convert(self, number: int, raw: np.ndarray, out: np.ndarray) -> None:
        _, _, scale, offset, nodata, _ = self._storage[number]
        values = raw if (scale, offset) == (1, 0) else raw.astype(np.float64) * scale + offset
        out[...] = values
        gaps = [np.isinf(out)] if raw.dtype.kind == "f" else []
        if nodata is not None and number not in self.source.ignored_nodata:
            gaps.append(_equals(raw, nodata))
        for low, high in self.source.nodata_ranges.get(number, ()):
            # Users type the value that QGIS shows, which is rounded like a float32.
            shown = values if values.dtype.kind != "f" else values.astype(np.float32)
            low, high = np.array([low, high], shown.dtype if shown.dtype.kind == "f" else float)
            gaps.append((shown >= low) & (shown <= high))
        for gap in gaps:
            np.copyto(out, np.nan, where=gap)

    def _refuse_unusable(self, dataset: gdal.Dataset) -> None:
        if not dataset.RasterCount:
            parts = listed((name for name, _ in dataset.GetSubDatasets()), 4)
            raise CanopyError(f"'{self.name}' has no bands of its own. Pick one of: {parts}.")
        limits.require_range("The number of bands", dataset.RasterCount, 1, limits.BANDS)
        if gdal.DataTypeIsComplex(dataset.GetRasterBand(1).DataType):
            raise CanopyError(f"'{self.name}' holds complex numbers. Convert it to amplitude.")
        if not _geotransform(dataset) and (dataset.GetGCPCount() or dataset.GetMetadata("RPC")):
            raise CanopyError(
                f"'{self.name}' is placed by control points or RPCs, not on a grid. "
                "Run Raster ▸ Projections ▸ Warp on it first."
            )


def _box(window: Window) -> tuple[int, int, int, int]:
    return window.left, window.top, window.width, window.height


def _geotransform(dataset: gdal.Dataset) -> tuple[float, ...] | None:
    return dataset.GetGeoTransform(can_return_null=True)


def _on_disk(path: str) -> str:
    """The archive itself, for a file inside one."""
    if not path.startswith("/vsi"):
        return path
    inner = Path(re.sub(r"^/vsi(zip|tar|gzip)/|[{}]", "", path))
    return str(next((part for part in (inner, *inner.parents) if part.is_file()), path))


def _equals(raw: np.ndarray, nodata: float) -> np.ndarray:
    if raw.dtype.kind != "f":
        return raw == (int(nodata) if float(nodata).is_integer() else nodata)
    if 3.4e38 < abs(nodata) < np.inf and raw.dtype == np.float32:
        # Programs write float32's extreme with too few digits to match it.
        return raw * np.sign(nodata) > 3.4e38
    return raw == raw.dtype.type(nodata)


def _is_alpha(band: gdal.Band) -> bool:
    """GDAL tags the fourth of four byte bands as alpha by default, near infrared or not."""
    if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    rows = np.unique(np.linspace(0, band.YSize - 1, 9).astype(int))
    values = np.concatenate([band.ReadAsArray(0, int(row), band.XSize, 1) for row in rows])
    shown = values[values > 0]
    return not shown.size or np.mean(shown == shown.max()) > 0.5
