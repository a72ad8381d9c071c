"""Maps the change between two images."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..area_units import AreaUnit
from ..context import RunContext
from ..errors import CanopyError
from ..features.reader import trimmed
from ..legend import NO_CHANGE, Legend, MapClass
from ..mapping.writing import write_tiles
from ..raster import runner
from ..raster.tally import MapTally
from ..raster.window import Window
from ..raster.writer import Layout
from ..samples.region import Crop
from .magnitude import MARGIN, ChangeModel, fit_change_model
from .pair import ImagePair
from .vegetation import DIRECTIONS, Greenness, fit_greenness, vegetation_bands

CHANGES = Legend((NO_CHANGE, MapClass(1, "Changed", "#d81b60")))
# The report's histogram has this many bins, and ends at this multiple of the threshold.
BINS, BINNED_THRESHOLDS = 60, 3
_MOSTLY_CHANGED = 0.5


class ChangePaths(NamedTuple):
    """Where each raster goes. None skips one."""

    change: str | None = None
    magnitude: str | None = None
    vegetation: str | None = None


@dataclass(frozen=True)
class Detector:
    """A pixel is changed where its magnitude is above `threshold`."""

    model: ChangeModel
    threshold: float
    greenness: Greenness | None

    @property
    def legend(self) -> Legend:
        """The classes that it can distinguish."""
        return DIRECTIONS if self.greenness else CHANGES


@dataclass(frozen=True)
class Detection:
    """`tally` counts the classes of the detector's legend, and `histogram` the magnitudes."""

    detector: Detector
    tally: MapTally
    histogram: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """Each class's hectares, or its pixels if the image has no CRS."""
        areas = self.tally.square_metres
        return self.tally.pixels[:-1] if areas is None else areas[:-1] / 1e4

    @property
    def unit(self) -> str:
        return "pixels" if self.tally.square_metres is None else "ha"

    @property
    def changed(self) -> float:
        """The proportion of the compared area that changed."""
        return float(self.sizes[1:].sum() / self.sizes.sum())


def fit_detector(
    pair: ImagePair, threshold: float | None, red: int, nir: int, context: RunContext
) -> Detector:
    """Fit a detector. By default, `threshold` is set above the noise.

    See `vegetation_bands` for `red` and `nir`.
    """
    if threshold is not None and not threshold > 0:
        raise CanopyError(
            f"The threshold is {threshold:g}. Give a magnitude above 0, such as 2.5, or leave it empty."
        )
    name, bands = vegetation_bands(pair, red, nir)
    model, sample = fit_change_model(pair, context)
    rows = [pair.rows_of(*both) for both in bands]
    greenness = fit_greenness(name, rows, model, sample) if rows else None
    return Detector(model, threshold or model.threshold, greenness)


def write_change(
    pair: ImagePair, detector: Detector, paths: ChangePaths, crop: Crop, context: RunContext
) -> Detection:
    """Write the maps, and log how much changed."""
    if paths.vegetation and not detector.greenness:
        context.warn(
            "Vegetation loss and gain cannot be separated, because the images have no known red "
            "and near infrared bands. If they have them, set 'Red band' and 'Near infrared band'."
        )

    def compute(tile: Window) -> list[np.ndarray]:
        block = pair.read(tile.grown(MARGIN))
        magnitude = detector.model.magnitude(block)
        changed = magnitude > detector.threshold
        classes = changed.astype(np.int16) - np.isnan(magnitude)
        directions = classes.copy()
        if detector.greenness:
            directions[changed] = detector.greenness.directions(trimmed(block, MARGIN)[:, changed])
        return [classes[None], magnitude[None], directions[None]]

    layouts = (
        Layout.named(["change"], CHANGES),
        Layout.named(["change magnitude"]),
        Layout.named(["vegetation change"], detector.legend),
    )
    tiles = runner.tiles(crop.window, 20 * pair.band_count + 48, MARGIN)
    tally = MapTally(crop.output_grid, len(detector.legend), [pair.first, pair.second])
    histogram = np.zeros(BINS, np.int64)
    per_bin = BINNED_THRESHOLDS * detector.threshold / BINS
    # On large images the histogram counts a lattice of pixels.
    step = max(int(crop.window.pixels**0.5) // 500, 1)
    for place, blocks in write_tiles(compute, tiles, list(zip(paths, layouts)), crop, context):
        tally.add(place, blocks[2][0])
        lattice = blocks[1][0, -place.top % step :: step, -place.left % step :: step]
        bins = np.minimum(lattice[~np.isnan(lattice)] / per_bin, BINS - 1)
        histogram += np.bincount(bins.astype(np.intp), minlength=BINS)
    if not tally.pixels.any():
        raise CanopyError("No pixel of the extent or the study area has a value in both images.")
    detection = Detection(detector, tally, histogram)
    _log(detection, context)
    return detection


def _log(detection: Detection, context: RunContext) -> None:
    detector, sizes = detection.detector, detection.sizes
    unit = AreaUnit.for_amounts(sizes.sum(), detection.unit)
    context.info(
        f"{detection.changed:.1%} of the area changed ({unit.text(sizes[1:].sum())}), with a "
        f"threshold of {detector.threshold:g}."
    )
    if detector.greenness:
        parts = (f"{name}: {unit.text(s)}." for name, s in zip(DIRECTIONS.names[1:], sizes[1:]))
        context.info(" ".join(parts))
    if detection.changed > _MOSTLY_CHANGED:
        context.warn(
            "Most of the area is marked as changed. Check that clouds are masked, and that the "
            "part marked as unchanged is really the one that did not change."
        )
