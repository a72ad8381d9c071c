"""Opens a raster file, describes its bands and reads the values as they are stored."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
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
from .dates import certain_date
from .grid import PIXEL_SPACE, Grid
from .handles import Handles
from .storage import Storage, equals, is_alpha
from .window import Window

Content = Literal["any", "classes", "heights"]


@dataclass(frozen=True)
class Source:
    """A raster file, and what QGIS knows about it that GDAL does not.

    Attributes
    ----------
    path, name, crs
        The file, its layer's name, and the WKT of a CRS that overrides the file's.
    nodata_ranges
        Closed ranges of scaled values that are nodata, by band number.
    ignored_nodata
        The bands whose declared nodata value the user switched off.
    title
        Replaces `name` in messages, for example for a temporary file.
    fill
        'automatic', 'none', or the stored value of pixels that have no data although the file does
        not declare it.
    """

    path: str
    name: str = ""
    crs: str = ""
    nodata_ranges: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    ignored_nodata: frozenset[int] = frozenset()
    title: str = ""
    fill: str = "automatic"


class RasterFile:
    """An open raster file, with what it declares about its grid, its bands and their nodata.

    Any number of threads may read it. `source.Raster` builds on it to give scaled values, with NaN
    for nodata and fill.
    """

    def __init__(self, source: Source | str | os.PathLike, content: Content = "any") -> None:
        self.source = source if isinstance(source, Source) else Source(os.fspath(source))
        if os.path.exists(self.source.path):  # a worker, or a later chdir, has another folder
            self.source = replace(self.source, path=os.path.abspath(self.source.path))
        # Bands are called after `layer_name`, so that a chain names them alike on every image.
        self.layer_name = self.source.name or Path(self.source.path).stem
        self.name = self.source.title or self.layer_name
        self._handles, self._content = Handles(self.source.path, self.name), content
        with self.dataset() as dataset:
            self._refuse_unusable(dataset)
            transform = _geotransform(dataset) or PIXEL_SPACE
            crs = self.source.crs or dataset.GetProjection()
            self.grid = Grid(dataset.RasterYSize, dataset.RasterXSize, transform, crs)
            self.files = [_on_disk(path) for path in dataset.GetFileList() or []]
            bands = [dataset.GetRasterBand(index + 1) for index in range(dataset.RasterCount)]
            self.storage = self._file_storage = dict(enumerate(map(Storage.of, bands), 1))
            self._alphas = [n for n, band in enumerate(bands, 1) if n > 1 and is_alpha(band)]
            described = describe_bands(dataset, self.source.path)
            date = certain_date(self.source.name)
            self.bands = [
                replace(b, date=b.date or date) for b in described if b.number not in self._alphas
            ]
            flags = re.findall(r"[\d.]+", dataset.GetMetadataItem("bbl", "ENVI") or "")
            self.bad_bands = {n for n, flag in enumerate(flags, 1) if not flag.strip("0.")}
            self._legend_text = dataset.GetMetadataItem(METADATA_KEY)
            has_classes = bands[0].GetColorTable() or bands[0].GetCategoryNames()
            self.categorical = bool(self._legend_text or has_classes)
            self.angles: set[int] = set()
            self._palette: np.ndarray | None = None
            self._product_nodata = {band.number: band.product_nodata for band in self.bands}
            if content == "any":
                self._recognise_bands(bands)

    @property
    def legend(self) -> Legend | None:
        """The classes of a map that CanopyMap wrote."""
        return Legend.from_json(self._legend_text) if self._legend_text else None

    def dataset(self) -> AbstractContextManager[gdal.Dataset]:
        """A GDAL handle that no other thread is using."""
        return self._handles.dataset()

    def close(self) -> None:
        """Close the file, so that it can be deleted."""
        self._handles.close()

    def stored(
        self,
        numbers: Sequence[int],
        window: Window,
        shape: tuple[int, int] | None = None,
        handle: int = 0,
    ) -> np.ndarray:
        """Read unscaled values of bands of one type, inside the raster. A `shape` subsamples them."""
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

    def _recognise_bands(self, bands: Sequence[gdal.Band]) -> None:
        """Marks categorical bands and angles, and expands a picture's palette into three bands."""
        is_single_band = len(self.bands) == 1
        names = f"{self.layer_name} {Path(self.source.path).stem}" if is_single_band else ""
        if is_single_band and not self._legend_text:
            self._palette = band_kinds.image_palette(bands[0], f"{names} {self.bands[0].label}")
        if self._palette is not None:
            indices = np.arange(self._palette.shape[1], dtype=self.storage[1].dtype)
            for missing in self._nodata(1, indices):
                self._palette[3, missing] = 0
            colour = Storage(gdal.GDT_Byte, np.dtype(np.uint8), 1, 0, None, self.storage[1].masked)
            self.storage, self.categorical = dict.fromkeys((1, 2, 3), colour), False
            self.bands = [Band(n, colour=c) for n, c in enumerate(("red", "green", "blue"), 1)]
            return
        legend, layer_name = self.legend, self.layer_name if is_single_band else ""
        for index, band in enumerate(self.bands):
            gdal_band, title = bands[band.number - 1], f"{names} {band.label}"
            if legend and band.number == 1:
                codes = tuple(entry.value for entry in legend.entries)
            else:
                codes = band.categories or band_kinds.category_codes(gdal_band, title)
            if codes:
                self.bands[index] = replace(band, categories=codes)
            elif band_kinds.is_aspect(gdal_band, band.label or layer_name):
                self.angles.add(band.number)

    def _transparent(self, window: Window) -> list[np.ndarray]:
        storage = self._file_storage
        opacities = [self._handles.read([n], storage[n], window)[0] for n in self._alphas]
        if self._palette is not None:
            opacities.append(self.stored([4], window)[0])
        return [opacity == 0 for opacity in opacities]

    def _masked(self, number: int, window: Window) -> np.ndarray:
        return self._handles.masked(number if self._palette is None else 1, window)

    def _scaled(self, number: int, raw: np.ndarray) -> np.ndarray:
        _, _, scale, offset, _, _ = self.storage[number]
        return raw if (scale, offset) == (1, 0) else raw.astype(np.float64) * scale + offset

    def _nodata(self, number: int, raw: np.ndarray) -> list[np.ndarray]:
        """A mask for each nodata value and each range that the user has set."""
        masks = [equals(raw, value) for value in self.declared_nodata(number)]
        for low, high in self.source.nodata_ranges.get(number, ()):
            values = self._scaled(number, raw)
            # Users type the value that QGIS shows, which is rounded like a float32.
            shown = values if values.dtype.kind != "f" else values.astype(np.float32)
            low, high = np.array([low, high], shown.dtype if shown.dtype.kind == "f" else float)
            masks.append((shown >= low) & (shown <= high))
        return masks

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
    transform = dataset.GetGeoTransform(can_return_null=True)
    has_no_area = transform and not Grid(1, 1, transform).map_pixel_area
    if has_no_area and dataset.GetDriver().ShortName == "netCDF":
        return _from_coordinates(dataset) or transform
    return transform


def _from_coordinates(dataset: gdal.Dataset) -> tuple[float, ...] | None:
    """GDAL prefers a netCDF file's GeoTransform attribute to its coordinates, even a damaged one."""
    group = gdal.OpenEx(dataset.GetFileList()[0], gdal.OF_MULTIDIM_RASTER).GetRootGroup()
    name = dataset.GetRasterBand(1).GetMetadataItem("NETCDF_VARNAME")
    if name not in group.GetMDArrayNames():
        return None
    array = group.OpenMDArray(name)
    count = array.GetDimensionCount()
    found = array.AsClassicDataset(count - 1, count - 2).GetGeoTransform(can_return_null=True)
    if not found or found[5] < 0:
        return found
    # The driver turns a file that runs from south to north the other way up.
    return (*found[:3], found[3] + dataset.RasterYSize * found[5], 0.0, -found[5])


def _on_disk(path: str) -> str:
    """The archive itself, for a file inside one."""
    if not path.startswith("/vsi"):
        return path
    inner = Path(re.sub(r"^/vsi(zip|tar|gzip)/|[{}]", "", path))
    return str(next((part for part in (inner, *inner.parents) if part.is_file()), path))
