"""An image with its extra layers and mask, as named bands on one grid."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, Union

import numpy as np

from ..options import unique_names
from .aligned import Aligned
from .bands import Band
from .fill import Fill
from .source import Raster, Source
from .terrain import Terrain
from .window import Window

RasterInput = Union[Source, str, os.PathLike]
IMAGE = "image"
DEM = "DEM"


def for_grid(source: RasterInput) -> Raster:
    """A raster of which only the grid is used, so that its pixels need not be looked at."""
    return Raster(source, "classes", Fill())


class SceneBand(NamedTuple):
    """`layer` is 'image', 'extra 1', 'extra 2'... or 'DEM'."""

    layer: str
    band: Band


class Scene:
    """Pixels that the mask cuts are nodata in every band, for neighbours' textures too."""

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
        self.layers = {
            key: Aligned(raster, self.grid, resampling=resampling)
            for key, raster in rasters.items()
        }
        if dem:
            self.layers[DEM] = Terrain(Raster(dem, "heights"), self.grid, metres_per_height_unit)
        self._mask = Aligned(Raster(mask, "classes"), self.grid, categorical=True) if mask else None
        found = [SceneBand(key, band) for key, layer in self.layers.items() for band in layer.bands]
        self.bands = dict(zip(unique_names(map(self._name, found)), found))

    @property
    def files(self) -> list[str]:
        layers = [*self.layers.values(), *([self._mask] if self._mask else [])]
        return [path for layer in layers for path in layer.raster.files]

    @property
    def numbered(self) -> dict[int, str]:
        """Band names by number. The extra layers' bands count on from the image's last."""
        own = {b.band.number: name for name, b in self.bands.items() if b.layer == IMAGE}
        extra = [name for name, b in self.bands.items() if b.layer not in (IMAGE, DEM)]
        return {**own, **dict(enumerate(extra, max(own, default=0) + 1))}

    def is_angle(self, name: str) -> bool:
        """Whether the band is a direction in degrees, such as aspect."""
        layer, band = self.bands[name]
        return band.number in self.layers[layer].angles

    def quantities(self, names: Sequence[str]) -> list[str]:
        """Those of the bands that can be averaged: neither categorical nor angles."""
        return [n for n in names if not (self.bands[n].band.categories or self.is_angle(n))]

    def with_bands(self, bands: dict[str, SceneBand]) -> Scene:
        """The same layers under other band names."""
        renamed = copy.copy(self)
        renamed.bands = bands
        return renamed

    def unmasked(self) -> Scene:
        if not self._mask:
            return self
        whole = copy.copy(self)
        whole._mask = None
        return whole

    def cut(self, window: Window) -> np.ndarray:
        """Where the mask is 0 or nodata."""
        if not self._mask:
            return np.zeros(window.shape, bool)
        return ~(np.abs(self._mask.read([1], window)[0]) > 0)

    def read(self, names: Sequence[str], window: Window) -> np.ndarray:
        """float32 (bands, rows, columns), with NaN for nodata and off the image."""
        parts = [
            self.layers[layer].read([entry.band.number for entry in entries], window)
            for layer, entries in groupby((self.bands[name] for name in names), lambda b: b.layer)
        ]
        block = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if self._mask:
            np.copyto(block, np.nan, where=self.cut(window))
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
