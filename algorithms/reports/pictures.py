"""Small pictures of rasters, embedded in the page."""

from __future__ import annotations

import base64
import math
import tempfile
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from ..context import current_context
from ..features.display import display_channels
from ..legend import Legend
from ..raster import runner
from ..raster.aligned import Aligned
from ..raster.gdal_errors import gdal_errors
from ..raster.grid import Grid
from ..raster.scene import Scene
from ..raster.source import Raster
from ..raster.tally import MapTally
from ..raster.window import Window
from .html import Html, swatch, tag

# The longest side on the page, for one, two and three pictures in a row.
_LONGEST_SIDES = 680, 468, 306


def png_address(rgba: np.ndarray) -> str:
    """A data: address for a uint8 array (4, rows, columns)."""
    return _address(rgba, "PNG", "ZLEVEL=3")


def _address(bands: np.ndarray, driver: str, option: str) -> str:
    with tempfile.TemporaryDirectory() as folder, gdal_errors("draw a picture"):
        path = Path(folder, "picture")
        source = gdal_array.OpenArray(np.ascontiguousarray(bands))
        gdal.GetDriverByName(driver).CreateCopy(str(path), source, options=[option])
        return f"data:image/{driver.lower()};base64," + base64.b64encode(path.read_bytes()).decode()


def map_picture(tally: MapTally, legend: Legend) -> Html:
    """The map beside the images that it was made from, with a scale bar and its legend."""
    grid = tally.grid
    colours = [(*entry.rgb, 255) for entry in (*legend.classes, legend.unclassified)]
    rgba = np.array([*colours, (0, 0, 0, 0)], np.uint8).T[:, tally.picture]
    side = _LONGEST_SIDES[len(tally.images)]
    figures = [
        figure(_image_colours(image, tally), grid, side, image.name) for image in tally.images
    ]
    figures.append(figure(rgba, grid, side, "class map"))
    key = [tag("li", swatch(entry.colour, entry.name)) for entry in legend.entries]
    layout = "key across" if tally.images else "key"
    return tag("div", figures, tag("ul", key, class_=layout), class_="beside")


def figure(bands: np.ndarray, grid: Grid, longest_side: int, title: str) -> Html:
    """A picture of the whole grid, with a scale bar. It is a photograph (RGB) or a drawing (RGBA)."""
    t, row, column = grid.transform, grid.height // 2, grid.width // 2
    if t[1] * t[5] - t[2] * t[4] > 0:  # south-up, which would show as a mirror image
        bands = bands[:, ::-1]
    steps = grid.pixel_steps(Window(row, column, row + 1, column + 1)).reshape(2, 2)
    height, width = (np.hypot(*steps.T) * grid.window.shape).tolist()
    shown = max(longest_side * width / max(width, height), 1)
    is_coarse, is_photograph = bands.shape[2] < shown / 2, len(bands) == 3
    image = tag(
        "img",
        src=_address(bands, "JPEG", "QUALITY=85")
        if is_photograph and not is_coarse
        else png_address(bands),
        alt=title,
        class_="coarse" if is_coarse else None,
        style=f"aspect-ratio:{width / height:.4f}",
    )
    bar, length = _scale_bar(width if grid.crs else grid.width, bool(grid.crs))
    caption = tag("figcaption", f"{length} · {title}")
    return tag("figure", image, bar, caption, style=f"width:{shown:.0f}px")


def _scale_bar(width: float, in_metres: bool) -> tuple[Html, str]:
    """A bar of a round length, up to a third of the picture's `width`, and that length in words."""
    power = 10.0 ** math.floor(math.log10(width / 3))
    length = max(n * power for n in (1, 2, 5) if n == 1 or n * power <= width / 3)
    text = f"{length:,g} {'m' if in_metres else 'pixels'}"
    if in_metres and length >= 1000:
        text = f"{length / 1000:,g} km"
    return tag("div", class_="scale", style=f"width:{100 * length / width:.2f}%"), text


def _image_colours(image: Raster, tally: MapTally) -> np.ndarray:
    """The image at the pixels of the tally's picture, as uint8 (3, rows, columns). Nodata is white."""
    rgb = np.full((3, *tally.picture.shape), 255, np.uint8)
    channels = display_channels(Scene(image))
    if not channels:
        return rgb
    numbers = [channel.number for channel in channels]
    low, high = np.array([channel[1:] for channel in channels], np.float32).T[..., None, None]
    tags = {band.colour or band.label.lower() for band in image.bands}
    if tags >= {"red", "green", "blue"} and 2 < high.max() <= 255:
        low, high = low.min(), high.max()  # one stretch keeps a photograph's colours
    grid = tally.images[0].grid
    aligned, origin = Aligned(image, grid), tally.grid.offset_in(grid) or (0, 0)

    def colours(tile: Window) -> tuple[tuple[slice, slice], np.ndarray]:
        slices, values = tally.thinned(tile, aligned.read(numbers, tile.shifted(*origin)))
        stretched = np.clip((values - low) / (high - low), 0, 1)
        return slices, np.where(np.isnan(values).any(axis=0), 1, stretched) * 255

    tiles = runner.tiles(tally.grid.window, 32)
    for slices, block in runner.run(colours, tiles, current_context().part(0, 0)):
        rgb[(..., *slices)] = block
    return rgb
