"""Finds fill: pixels without data that the file does not declare as nodata."""

from __future__ import annotations

import math
import os
import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..context import current_context
from ..errors import CanopyError
from . import runner
from .collar import LOSSY_LEVELS, TALLEST_CANOPY, Candidate, Collar, find_collar, holds
from .raster_file import RasterFile
from .window import Window

# No measurement has these values, so they are nodata wherever they are, in any band.
_IMPOSSIBLE = (-9999, -32767, -32768, -99999, -999999, -(2**31), 1 - 2**31, 2**31 - 1, 2**32 - 1)
_HUGE = 1e19
# These can be data too, so only a collar of them is fill.
_AMBIGUOUS = (0, 255, 65535, 32767, 9999, -99, -999, -10000, 256, -3000)
_HEIGHTS = r"(?<![a-z])(chm|ndsm|canopy.?height|heights?|depth)(?![a-z])"
# A larger image is subsampled to about this many pixels.
OVERVIEW_PIXELS = 1 << 22
_EDGE_RUN = 512
# The panel and workflows open one large file several times.
_cached_collars: dict[str, list[Collar]] = {}


@dataclass(frozen=True)
class Fill:
    """`values` are nodata in any band. `collars` are looked for in `bands`, and hide all bands."""

    values: tuple[float, ...] = ()
    bands: tuple[int, ...] = ()
    collars: tuple[Collar, ...] = ()


def find_fill(raster: RasterFile, has_classes: bool) -> Fill:
    """Find a raster's fill as its `source.fill` asks, and log what was found.

    In a raster that `has_classes`, 0 and 255 are classes. Only a few pixels at the edge are read,
    unless they hold a usual fill value.
    """
    setting = raster.source.fill.strip().lower() or "automatic"
    if setting == "none":
        return Fill()
    continuous = [band.number for band in raster.bands if not band.categories]
    numbers = continuous or [band.number for band in raster.bands]
    numbers = [n for n in numbers if raster.storage[n].dtype == raster.storage[numbers[0]].dtype]
    bands = tuple(numbers[i] for i in sorted({i * (len(numbers) - 1) // 3 for i in range(4)}))
    declared = {value for number in bands for value in raster.declared_nodata(number)}
    if setting != "automatic":
        return _typed_fill(raster, _typed_value(raster.source.fill), bands)
    # NaN is declared by programs that know their nodata, as in our own features and scores.
    if any(map(math.isnan, declared)) and all(band.label for band in raster.bands):
        return Fill()
    if declared and (has_classes or not continuous):  # any other whole number may be a class
        return Fill()
    edge, is_corner = _edge_pixels(raster, bands)
    ignored = (raster.storage[number].nodata for number in raster.source.ignored_nodata)
    switched_off = {value for value in ignored if value is not None}
    values = tuple(_impossible_values(edge, declared | switched_off))
    for value in values:
        _report(raster, f"pixels with the value {value:.7g}")
    if has_classes or not continuous:
        return Fill(values)
    tolerance = _tolerance(raster, edge.dtype)
    titles = " ".join([raster.layer_name, *(band.label for band in raster.bands)]).lower()
    zero_is_data = len(bands) < 3 and (declared - {0} or re.search(_HEIGHTS, titles))
    # Any other value is suspect if three or more bands all hold it in a corner.
    corners = edge[0, is_corner].tolist() if len(bands) >= 3 and edge.itemsize > 1 else []
    others = [value for value in corners if math.isfinite(value) and value not in values]
    candidates: dict[float, bool] = {
        value: value in declared
        for value in ((0, 255) if tolerance else (*_AMBIGUOUS, *others))
        if value not in switched_off
        and (tolerance or value not in declared)
        and not (value == 0 and zero_is_data)
        and _may_be_collar(edge, is_corner, value, tolerance)
    }
    is_rgb = len(bands) >= 3 and edge.dtype == np.uint8 and 255 not in declared | switched_off
    has_black_corner = is_corner.sum() < 4 or holds(edge[:, is_corner], 0).any()  # or a hidden one
    if is_rgb and has_black_corner and _is_white_inside_black(raster, bands):
        candidates.setdefault(255, False)
    collars = _collars(raster, bands, candidates, [*declared, *values])
    for collar in collars:
        if collar.value not in declared:
            area = f"{collar.proportion:.0%}" if collar.proportion >= 0.01 else "under 1%"
            _report(raster, f"a border with the value {collar.value:g} ({area} of the image)")
    return Fill(values, bands, tuple(collars))


def _report(raster: RasterFile, what: str) -> None:
    current_context().warn(
        f"'{raster.name}' has {what} that the file does not declare as nodata. This fill was "
        "treated as nodata. If it is real data, set 'Fill value' (FILL) to none."
    )


def _typed_value(text: str) -> float:
    if not re.fullmatch(r"[-+−]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", text.strip().lower()):
        raise CanopyError(
            f"Fill value (FILL): '{text}' is not understood. Type automatic, none, or one number "
            "such as 0, 255 or -9999."
        )
    return float(text.replace("−", "-"))


def _typed_fill(raster: RasterFile, value: float, bands: tuple[int, ...]) -> Fill:
    current_context().warn(
        f"Pixels of '{raster.name}' with the fill value {value:.7g} were treated as nodata."
    )
    if value in _IMPOSSIBLE or abs(value) > _HUGE or len(raster.bands) == 1:
        return Fill((value,))
    edge, collars = _edge_pixels(raster, bands)[0], []
    is_extreme = edge.dtype == np.uint8 and value in (0, 255)
    if is_extreme and holds(edge, value, _tolerance(raster, edge.dtype)).any():
        collars = _collars(raster, bands, {value: True}, [])
    return Fill((), bands, (Collar(value, np.ones((1, 1), bool)), *collars))


def _tolerance(raster: RasterFile, dtype: np.dtype) -> int:
    with raster.dataset() as dataset:
        compression = dataset.GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") or ""
    is_lossy = re.search(r"JPEG$|WEBP", compression) and dtype == np.uint8
    return 2 * LOSSY_LEVELS if is_lossy else 0


def _edge_pixels(raster: RasterFile, bands: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Stored values (bands, pixels) of some unmasked edge pixels, and which of them are corners."""
    height, width = raster.grid.window.shape
    run = width if width <= 3 * _EDGE_RUN else _EDGE_RUN
    pixels, corners = [], []
    for row in sorted({(height - 1) * quarter // 4 for quarter in range(5)}):
        is_outer = row in (0, height - 1)
        for left in sorted({0, (width - run) // 2 if is_outer else 0, width - run}):
            line = Window(row, left, row + 1, left + run)
            columns = np.arange(left, left + run)
            is_end = (columns == 0) | (columns == width - 1)
            wanted = is_outer | is_end
            for hidden in raster.hidden(bands[0], line):
                wanted &= ~hidden[0]
            pixels.append(raster.stored(bands, line)[:, 0, wanted])
            corners.append((is_outer & is_end)[wanted])
    return np.hstack(pixels), np.hstack(corners)


def _may_be_collar(edge: np.ndarray, is_corner: np.ndarray, value: float, tolerance: int) -> bool:
    """A quick test on the edge pixels, which rules out glints, masks and canopy height models."""
    matching = holds(edge, value, tolerance)
    if not matching[is_corner].any() and (value != 0 or matching.sum() <= 0.03 * matching.size):
        return False
    others = edge[:, ~matching]
    if others.shape[1] < 200:
        return True
    is_canopy = value == 0 and len(edge) < 3 and 1.5 < others.max() <= TALLEST_CANOPY / 2
    is_mask = value == 0 and (others == 1).all()
    return not (is_canopy or is_mask)


def _is_white_inside_black(raster: RasterFile, bands: tuple[int, ...]) -> bool:
    """Whether white follows the black border. Only a few rows are read."""
    height, width = raster.grid.window.shape
    count = 0
    for row in {height * tenth // 10 for tenth in (1, 3, 5, 7, 9)}:
        line = raster.stored(bands, Window(row, 0, row + 1, width))[:, 0]
        inside = line[:, line.any(axis=0)]
        if 4 < inside.shape[1] < width:
            count += int(holds(inside[:, [1, -2]], 255, LOSSY_LEVELS).sum())
    return count >= 2


def _impossible_values(edge: np.ndarray, known: set[float]) -> list[float]:
    values = edge.astype(float)
    values = values[np.isfinite(values) & ((values <= -9999) | (values >= 2**31 - 1))]
    impossible = [v for v in np.unique(values).tolist() if v in _IMPOSSIBLE or abs(v) > _HUGE]
    return [v for v in impossible[:4] if not any(math.isclose(v, d, rel_tol=1e-6) for d in known)]


def _collars(
    raster: RasterFile, bands: tuple[int, ...], candidates: dict[float, bool], nodata: list[float]
) -> list[Collar]:
    """Find the collars. `candidates` maps each value to whether it is known to be fill."""
    if not candidates:
        return []
    image = raster.grid.window
    step = math.ceil(math.sqrt(image.pixels / OVERVIEW_PIXELS))
    files = [os.stat(path) for path in raster.files if os.path.exists(path)]
    key = repr((raster.source.path, [(f.st_mtime_ns, f.st_size) for f in files], bands, candidates))
    if key in _cached_collars:
        return _cached_collars[key]
    overview, collars = _overview(raster, bands, step), []
    is_lossy, read = _tolerance(raster, overview.dtype) > 0, partial(raster.stored, bands)
    for value, is_certain in candidates.items():
        candidate = Candidate(value, 0, overview, nodata, read, image)
        if collar := find_collar(candidate, is_certain, is_lossy, step):
            collars.append(collar)
    if step > 1 and files:
        if len(_cached_collars) >= 8:
            _cached_collars.clear()
        _cached_collars[key] = collars
    return collars


def _overview(raster: RasterFile, bands: tuple[int, ...], step: int) -> np.ndarray:
    """One pixel in `step` each way, from the file's overviews if it has any."""
    height, width = raster.grid.window.shape
    if step == 1:
        return raster.stored(bands, raster.grid.window)
    columns = -(-width // step)

    def thinned(part: Window) -> np.ndarray:
        shape = -(-part.height // step), -(-part.width // step)
        return raster.stored(bands, part, shape, part.top // (64 * step))

    def strip(part: Window) -> np.ndarray:
        # The outermost pixels are read too, or a narrow collar would fall between the samples.
        values = thinned(part).copy()
        values[..., :1] = thinned(part._replace(right=1))
        values[..., -1:] = thinned(part._replace(left=width - 1))
        return values

    parts = raster.grid.window.split(64 * step, width)
    overview = np.concatenate(list(runner.run(strip, parts, current_context().part(0, 0))), axis=1)
    for index, row in ((0, 0), (-1, height - 1)):
        line = raster.stored(bands, Window(row, 0, row + 1, width))[:, 0]
        overview[:, index] = line[:, np.linspace(0, width - 1, columns).astype(int)]
    return overview
