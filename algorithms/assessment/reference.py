"""Compares the classes of a map with those of reference sites."""

from __future__ import annotations

import numpy as np

from ..context import RunContext
from ..errors import CanopyError
from ..legend import Legend
from ..samples.labels import Labels
from ..samples.pixels import ON_NODATA, Exclusions, LabelledPixels
from .class_matching import lay_out_matrix
from .estimate import AccuracyEstimate, estimate
from .pairing import describe_pairing

# A reference class with more pixels than this is subsampled evenly.
REFERENCE_PIXELS = 500_000


def compare_with_reference(
    legend: Legend,
    mapped: np.ndarray,
    pixels: LabelledPixels,
    labels: Labels,
    left_out: Exclusions,
    context: RunContext,
) -> tuple[AccuracyEstimate, str]:
    """The accuracy, and a sentence that says how the classes were paired.

    `mapped` holds indices into `legend` for the reference `pixels`.
    """
    pixels, mapped = drop_nodata(pixels, mapped >= 0, left_out), mapped[mapped >= 0]
    if not len(pixels):
        raise CanopyError("No validation site lies on the map. Check the layer's CRS and extent.")
    layout = lay_out_matrix(legend, labels, np.unique(pixels.classes), context)
    shape = len(legend) + 1, len(labels.legend)
    cells = mapped.astype(np.intp) * shape[1] + pixels.classes
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    site_classes = labels.indices[np.flatnonzero(np.bincount(pixels.sites))]
    sites = np.bincount(site_classes, minlength=shape[1])
    pairing = describe_pairing(legend, labels, layout, counts, context, sites)
    names, rows, columns = layout
    mapped, reference = rows[mapped], columns[pixels.classes]
    return estimate(names, mapped, reference, pixels.weights, pixels.groups), pairing


def drop_nodata(pixels: LabelledPixels, valid: np.ndarray, left_out: Exclusions) -> LabelledPixels:
    """Keep the `valid` pixels, and log the sites and pixels that are left out."""
    left_out.keep_only(pixels.sites[valid], ON_NODATA)
    # A site of one pixel was already reported by the line above.
    if not valid.all() and np.bincount(pixels.sites)[pixels.sites[~valid]].max() > 1:
        left_out.pixels(pixels.weights[~valid].sum(), ON_NODATA)
    return pixels.where(valid)
