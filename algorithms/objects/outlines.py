"""Traces labelled pixels to polygons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..refining.patches import Patches, RunLengths
from ..refining.tracing import trace


class Outlines(NamedTuple):
    """For each patch: its label, its number of pixels, and its polygon as WKB."""

    labels: np.ndarray
    pixels: np.ndarray
    polygons: list[bytes]


def outlines(
    labels: np.ndarray,
    transform: Sequence[float],
    origin: tuple[int, int] = (0, 0),
    end: tuple[float, float] = (np.inf, np.inf),
) -> Outlines:
    """Trace each 4-connected patch of equal labels to a valid polygon, with its holes.

    Parameters
    ----------
    labels
        Integers (rows, columns). Pixels of 0 or less belong to no polygon.
    transform
        The GDAL geotransform of the whole image.
    origin
        The row and column of the block's first pixel in the image. Neighbouring blocks then get
        exactly the same coordinates where they meet.
    end
        The row and column at which the image ends, if that is inside its last pixels.

    Returns
    -------
    Outlines
        In the order of the labels. A label that lies in several patches is listed once for each.

    Examples
    --------
    >>> found = outlines(np.array([[7, 7, 0], [7, 2, 2]]), (0, 1, 0, 0, 0, -1))
    >>> found.labels.tolist(), found.pixels.tolist()
    ([2, 7], [2, 3])
    """
    runs = RunLengths.of(np.maximum(labels.astype(np.int32, copy=False), 0))
    patches = Patches(runs._replace(values=runs.values - 1))
    batches = patches.runs_by_patch(np.ones(patches.values.size, bool), labels.size + 1)
    polygons = trace(patches, batches[0], transform, origin, end)[1] if batches else []
    order = np.argsort(patches.values, kind="stable")
    in_order = [polygons[index] for index in order.tolist()]
    return Outlines(patches.values[order] + 1, patches.pixels[order], in_order)
