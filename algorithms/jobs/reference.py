"""A map's classes beside reference sites' classes."""

from __future__ import annotations

import numpy as np

from ..assessment.estimate import Estimate, estimate
from ..errors import CanopyError
from ..legend import Legend
from ..progress import Progress
from ..samples.labels import Labels, namesakes, place_classes
from ..samples.pixels import LeftOut, Pixels

ON_NODATA = "on nodata or cut by the mask"


def compare_with_reference(
    legend: Legend,
    mapped: np.ndarray,
    pixels: Pixels,
    labels: Labels,
    left_out: LeftOut,
    progress: Progress,
) -> Estimate:
    """`mapped` holds indices into `legend` for the reference `pixels`."""
    pixels, mapped = drop_nodata(pixels, mapped >= 0, left_out), mapped[mapped >= 0]
    if not len(pixels):
        raise CanopyError("No validation site lies on the map. Check the layer's CRS and extent.")
    names, places = place_classes(legend, labels, np.unique(pixels.classes), progress)
    mapped = np.where(mapped == len(legend), len(names), namesakes(legend, labels)[mapped])
    return estimate(names, mapped, places[pixels.classes], pixels.weights, pixels.units)


def drop_nodata(pixels: Pixels, valid: np.ndarray, left_out: LeftOut) -> Pixels:
    left_out.keep_only(pixels.sites[valid], ON_NODATA)
    left_out.pixels(pixels.weights[~valid].sum(), ON_NODATA)
    return pixels.where(valid)
