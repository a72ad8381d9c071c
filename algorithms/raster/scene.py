"""An image with its extra layers and mask, as named bands on one grid."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from itertools import groupby
from typing import Callable, NamedTuple, Protocol, Union

import numpy as np

from ..options import unique_names
from .aligned import Aligned
from .bands import Band
from .date_masks import DateMasks
from .fill import Fill
from .source import Raster, Source
from .terrain import Terrain
from .window import Window

RasterInput = Union[Source, str, os.PathLike]
IMAGE = "image"
DEM = "DEM"


def open_grid_only(source: RasterInput) -> Raster:
    """Open a raster for its grid only, without inspecting its pixels."""
    return Raster(source, "classes", Fill())


class SceneBand(NamedTuple):
    """`layer` is 'image', 'extra 1', 'extra 2'... or 'DEM'."""

    layer: str
    band: Band


class GapFiller(Protocol):
    """Estimates the cloudy values of a series. See `features.gap_filling`."""

    def read(self, read: Callable[[Sequence[str]], np.ndarray], names: Sequence[str]) -> np.ndarray:
        """`read(names)` with its gaps filled."""


class Scene:
    """An image with its extra layers, elevation model and mask, as named bands on one grid.

    Parameters
    ----------
    image
        A path, a `Source` or an open `Raster`. All other layers are resampled to its grid.
    extra
        Further rasters, whose bands follow those of the image.
    dem
        A digital elevation model, which adds the bands elevation, slope and aspect.
    mask
        A raster whose pixels of 0 or nodata become nodata in every band. Textures ignore them too.
        If it has one band for each date of the image, each band masks only its date.
    metres_per_height_unit
        The unit of `dem` in metres, such as 0.3048 for feet. By default it is read from the file.
    resampling
        The method for the continuous bands of `extra`. 'automatic' is bilinear, or the average for
        a finer layer.

    Examples
    --------
    >>> scene = Scene("resources/sample/landsat7.tif")
    >>> scene.read(list(scene.bands)[:2], Window(0, 0, 10, 20)).shape
    (2, 10, 20)
    """

    def __init__(
        self,
        image: RasterInput | Raster,
        extra: Sequence[RasterInput] = (),
        dem: RasterInput | None = None,
        mask: RasterInput | None = None,
        metres_per_height_unit: float | None = None,
        resampling: str = "automatic",
    ) -> None:
        self.image = image if isinstance(image, Raster) else Raster(image)
        self.grid = self.image.grid
        rasters = {IMAGE: self.image}
        rasters.update({f"extra {n}": Raster(source) for n, source in enumerate(extra, 1)})
        self.layers = {k: Aligned(r, self.grid, resampling=resampling) for k, r in rasters.items()}
        if dem:
            self.layers[DEM] = Terrain(Raster(dem, "heights"), self.grid, metres_per_height_unit)
        self._mask = Aligned(Raster(mask, "classes"), self.grid, categorical=True) if mask else None
        by_date = DateMasks(self.image, self._mask) if self._mask else None
        self._date_masks = by_date if by_date and by_date.numbers else None
        self.gap_filling: GapFiller | None = None
        entries = [SceneBand(key, b) for key, layer in self.layers.items() for b in layer.bands]
        self.bands = dict(zip(unique_names(map(self._name, entries)), entries))

    @property
    def files(self) -> list[str]:
        layers = [*self.layers.values(), *([self._mask] if self._mask else [])]
        return [path for layer in layers for path in layer.raster.files]

    @property
    def has_mask(self) -> bool:
        return self._mask is not None

    @property
    def numbered(self) -> dict[int, str]:
        """Band names by number. The extra layers' bands are numbered after the image's."""
        image = {b.band.number: name for name, b in self.bands.items() if b.layer == IMAGE}
        extra = [name for name, b in self.bands.items() if b.layer not in (IMAGE, DEM)]
        return {**image, **dict(enumerate(extra, max(image, default=0) + 1))}

    def is_angle(self, name: str) -> bool:
        """Whether the band is a direction in degrees, such as aspect."""
        layer, band = self.bands[name]
        return band.number in self.layers[layer].angles

    def continuous_bands(self, names: Sequence[str]) -> list[str]:
        """Select the continuous bands: those that are neither categorical nor angles."""
        return [n for n in names if not (self.bands[n].band.categories or self.is_angle(n))]

    def with_bands(self, bands: dict[str, SceneBand]) -> Scene:
        """The same layers under other band names."""
        renamed = copy.copy(self)
        renamed.bands = bands
        return renamed

    def with_gap_filling(self, gap_filling: GapFiller | None) -> Scene:
        """The same scene, with estimates in place of its cloudy dates, or without them."""
        filled = copy.copy(self)
        filled.gap_filling = gap_filling
        return filled

    def unmasked(self) -> Scene:
        """The same scene without its mask."""
        if not self._mask:
            return self
        whole = copy.copy(self)
        whole._mask = whole._date_masks = None
        return whole

    def as_fine_as_mask(self, max_parts: int) -> Scene:
        """The image alone, with its pixels divided to about the size of a finer mask's."""
        if not self._mask:
            return self
        mask_grid = self._mask.raster.grid
        ratio = (self.grid.typical_pixel_area() / mask_grid.typical_pixel_area()) ** 0.5
        if not mask_grid.crs or ratio < 1.5:
            return self
        fine = copy.copy(self)
        fine.grid = self.grid.refined(min(round(ratio), max_parts))
        fine.layers = {IMAGE: Aligned(self.image, fine.grid, categorical=True)}
        fine._mask = Aligned(self._mask.raster, fine.grid, categorical=True)
        return fine

    def thinned(self, step: int) -> Scene:
        """Subsample to every `step`th row and column. GDAL uses a layer's overviews if it has any."""
        small = Scene(self.image.thinned(step))

        def coarse(raster: Raster) -> Raster:
            covered = small.grid.footprint(small.grid.window, raster.grid)
            own_step = round((covered.pixels / small.grid.window.pixels) ** 0.5)
            return raster.thinned(own_step) if own_step > 1 else raster

        for key, layer in self.layers.items():
            if key != IMAGE:
                small.layers[key] = type(layer)(coarse(layer.raster), small.grid)
        if self._mask:
            small._mask = Aligned(coarse(self._mask.raster), small.grid, categorical=True)
            small._date_masks = DateMasks(small.image, small._mask) if self._date_masks else None
        return small.with_bands(self.bands)

    def masked(self, window: Window) -> np.ndarray:
        """Return True for the masked pixels: those where the mask is 0 or nodata."""
        if not self._mask:
            return np.zeros(window.shape, bool)
        if self._date_masks:
            return self._date_masks.hidden([*self._date_masks.numbers], window).all(axis=0)
        return ~(np.abs(self._mask.read([1], window)[0]) > 0)

    def read(self, names: Sequence[str], window: Window) -> np.ndarray:
        """float32 (bands, rows, columns), with NaN for nodata and off the image."""
        if self.gap_filling:
            return self.gap_filling.read(lambda wanted: self._read(wanted, window), names)
        return self._read(names, window)

    def _read(self, names: Sequence[str], window: Window) -> np.ndarray:
        parts = [
            self.layers[layer].read([entry.band.number for entry in entries], window)
            for layer, entries in groupby((self.bands[name] for name in names), lambda b: b.layer)
        ]
        block = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self._date_masks:
            rows = [row for row, name in enumerate(names) if self.bands[name].layer == IMAGE]
            numbers = [self.bands[names[row]].band.number for row in rows]
            for row, hidden in zip(rows, self._date_masks.hidden(numbers, window) if rows else ()):
                np.copyto(block[row], np.nan, where=hidden)
        elif self._mask:
            np.copyto(block, np.nan, where=self.masked(window))
        if window.clipped(self.grid.window) != window and len(self.layers) > 1:
            # An extra layer may be larger, but the scene ends where the image does.
            outside = np.ones(window.shape, bool)
            outside[window.clipped(self.grid.window).within(window)] = False
            np.copyto(block, np.nan, where=outside)
        return block

    def _name(self, entry: SceneBand) -> str:
        if entry.layer in (IMAGE, DEM):
            return entry.band.name
        raster = self.layers[entry.layer].raster
        return raster.layer_name + ("" if len(raster.bands) == 1 else f": {entry.band.name}")
