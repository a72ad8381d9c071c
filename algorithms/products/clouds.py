"""Finds a product's clouds and their shadows, from the mask that was delivered with it."""

from __future__ import annotations

import math
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Callable

import numpy as np
from osgeo import gdal, ogr

from ..context import RunContext
from ..errors import CanopyError
from ..features.erosion import erode
from ..features.masks import cloud_lookup
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.window import Window
from ..samples.rasterise import rasterise
from ..samples.region import Crop
from .bands import looked_up, open_file, reflectance_table
from .download import reading
from .product import Product, ProductFile, elements, parse_xml, read_text
from .resampling import Layer, with_pixel_size
from .selection import best_file

# Level 1C maps no shadows. A pixel is taken as one if a cloud up to this many metres high could
# shade it, and its near infrared reflectance is under this value.
CLOUD_HEIGHT, SHADOW_REFLECTANCE = 3000, 0.15

# For a window: above 0 where there is cloud or shadow, 0 where it is clear, and NaN for fill.
Cloudiness = Callable[[Window], np.ndarray]


@dataclass(frozen=True)
class CloudRemoval:
    """Settings: whether `snow` is removed too, and the `buffer` around clouds in output pixels."""

    snow: bool = False
    buffer: int = 0

    def reader(
        self, product: Product, crop: Crop, metres: float, files: ExitStack, context: RunContext
    ) -> Cloudiness | None:
        """The cloudiness on the crop's grid, or None if the product has no mask. `files` closes its files."""
        if not product.quality:
            context.warn("The clouds are not removed, because this product has no cloud mask.")
            return None
        file = best_file(product.quality, metres)
        if not file.path:
            raise CanopyError(
                f"The cloud mask '{file.name}' is missing. Download it, or untick 'Remove clouds "
                "and their shadows' (CLOUDS)."
            )
        if product.quality_kind == "L1C":
            read = self._level_1c(product, file, crop, files, context)
        else:
            lookup = cloud_lookup(product.quality_kind, self.snow)
            raster = files.enter_context(closing(open_file(file)))
            layer = looked_up(raster, np.where(lookup < 0, np.nan, lookup == 0), crop)
            read = partial(layer.on, crop.grid)
        return partial(self._buffered, read) if self.buffer else read

    def _buffered(self, read: Cloudiness, window: Window) -> np.ndarray:
        around = window.grown(self.buffer)
        cloudiness = read(around)
        far = erode((~(cloudiness > 0)).astype(np.uint16), self.buffer, self.buffer)
        return cloudiness[window.within(around)] + (far == 0)

    def _level_1c(
        self, product: Product, file: ProductFile, crop: Crop, files: ExitStack, context: RunContext
    ) -> Cloudiness:
        grid = crop.grid
        if file.name.endswith(".gml"):
            cells = with_pixel_size(grid, file.metres)
            opaque, cirrus = _polygon_masks(file, cells, context)
            masked = opaque | cirrus
            if self.snow:
                context.warn("Snow is not removed, because this product's mask does not map it.")
        else:
            with closing(open_file(file)) as raster, reading(file.name):
                cells = raster.grid
                flags = raster.stored(list(raster.storage), cells.window) > 0
            # The bands are opaque clouds, cirrus and snow.
            opaque, masked = flags[0], flags[: 3 if self.snow else 2].any(axis=0)
        clouds = _in_memory(masked, cells)
        infrared = {c: best_file(product.bands[c]) for c in ("8A", "8") if c in product.bands}
        code = next((code for code, each in infrared.items() if each.path), None)
        if not (code and product.sun):
            needed = "the band B8A or B8" if product.sun else "the sun's position from MTD_TL.xml"
            context.warn(f"Cloud shadows are not removed, because {needed} is missing.")
            return partial(clouds.on, grid)
        zone = _in_memory(shadow_zone(opaque, *product.sun, cells.transform[1]), cells)
        raster = files.enter_context(closing(open_file(infrared[code])))
        dark = looked_up(raster, reflectance_table(product, code) < SHADOW_REFLECTANCE, crop)

        def read(window: Window) -> np.ndarray:
            cloudiness, shaded = clouds.on(grid, window), zone.on(grid, window)
            return cloudiness + shaded * dark.on(grid, window) if shaded.any() else cloudiness

        return read


def shadow_zone(clouds: np.ndarray, zenith: float, azimuth: float, metres: float) -> np.ndarray:
    """Where the `clouds` of a north-up grid, with pixels of `metres`, could cast a shadow.

    `zenith` and `azimuth` are the sun's, in degrees. The azimuth runs clockwise from north.
    """
    reach = CLOUD_HEIGHT * math.tan(math.radians(zenith)) / metres
    away = math.cos(math.radians(azimuth)), -math.sin(math.radians(azimuth))
    zone, whole = np.zeros_like(clouds), Window(0, 0, *clouds.shape)
    for down, right in {(round(n * away[0]), round(n * away[1])) for n in range(int(reach) + 1)}:
        target = whole.shifted(down, right).clipped(whole)
        if target.pixels:
            zone[target.within(whole)] |= clouds[target.shifted(-down, -right).within(whole)]
    return zone


def _in_memory(mask: np.ndarray, grid: Grid) -> Layer:
    return Layer(grid, lambda window: mask[window.within(grid.window)].astype(np.float32))


def _polygon_masks(file: ProductFile, grid: Grid, context: RunContext) -> list[np.ndarray]:
    """The opaque clouds and the cirrus of a GML mask. OGR's driver would write a file beside it."""
    shapes: dict[bool, list[bytes]] = {False: [], True: []}
    for feature in elements(parse_xml(file.name, read_text(file.name, file.path)), "MaskFeature"):
        is_cirrus = any([gdal.CXT_Text, "CIRRUS"] in kind for kind in elements(feature, "maskType"))
        for polygon in elements(feature, "Polygon"):
            with gdal_errors("read the cloud mask", writes=False):
                shape = ogr.CreateGeometryFromGML(gdal.SerializeXMLTree(polygon))
                shapes[is_cirrus].append(bytes(shape.ExportToWkb()))
    runs = (rasterise(group, grid, context.part(0, 0)).runs for group in shapes.values())
    return [~np.asarray(Crop(grid, grid.window, own).outside(grid.window)) for own in runs]
