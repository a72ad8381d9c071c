"""Small pictures of rasters, embedded in the page."""

from __future__ import annotations

import base64
import math
import tempfile
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from ..legend import Legend
from ..raster.gdal_errors import gdal_errors
from ..raster.tally import MapTally
from .html import Html, swatch, tag

_LONGEST_SIDE = 680


def png_address(rgba: np.ndarray) -> str:
    """A data: address for a uint8 array (4, rows, columns)."""
    with tempfile.TemporaryDirectory() as folder, gdal_errors("draw a picture"):
        path = Path(folder, "picture.png")
        source = gdal_array.OpenArray(np.ascontiguousarray(rgba))
        gdal.GetDriverByName("PNG").CreateCopy(str(path), source, options=["ZLEVEL=3"])
        return "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()


def map_picture(tally: MapTally, legend: Legend) -> Html:
    """The map with its legend."""
    colours = [(*entry.rgb, 255) for entry in (*legend.classes, legend.unclassified)]
    rgba = np.array([*colours, (0, 0, 0, 0)], np.uint8).T[:, tally.picture]
    grid, t = tally.grid, tally.grid.transform
    if t[1] * t[5] - t[2] * t[4] > 0:  # south-up, which would show as a mirror image
        rgba = rgba[:, ::-1]
    width, height = grid.width * math.hypot(t[1], t[4]), grid.height * math.hypot(t[2], t[5])
    scale = _LONGEST_SIDE / max(width, height)
    image = tag(
        "img",
        src=png_address(rgba),
        alt="The class map",
        class_="coarse" if rgba.shape[2] < width * scale / 2 else None,
        style=f"width:{max(width * scale, 1):.0f}px;aspect-ratio:{width / height:.4f}",
    )
    key = (tag("li", swatch(entry.colour, entry.name)) for entry in legend.entries)
    return tag("div", image, tag("ul", key, class_="key"), class_="beside")
