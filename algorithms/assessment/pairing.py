"""Shows how numeric codes were paired with a map's classes, and notices a wrong pairing."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..legend import Legend, MapClass
from ..samples.labels import NOT_FOUND, Labels
from .class_matching import MatrixLayout, detection_target, matches_by_name

# The agreement above which another pairing clearly fits. It is higher where both sides have
# only codes, which usually come from the same legend, and where each code has few sites.
_CLEAR_FIT, _CLEAR_FIT_OF_CODES, _CLEAR_FIT_OF_FEW = 0.55, 0.8, 0.9
_FEW_SITES, _MIN_PIXELS = 3, 3
_BACKGROUNDS = (0, 255, -9999)

_SITES_REMEDY = (
    "Give the reference the map's class names or values, in its class field or in a class name "
    "field, or change the map's values with 'Recode classes'."
)
_RASTER_REMEDY = (
    "Use 'Recode classes' to give both rasters the same class names or the same values."
)


def describe_pairing(
    legend: Legend,
    reference: Labels,
    layout: MatrixLayout,
    counts: np.ndarray,
    context: RunContext,
    sites: np.ndarray | None = None,
) -> str:
    """A sentence on how a reference was matched to a map. See `check_pairing`."""
    detection = detection_target(legend, reference) is not None
    if matches_by_name(legend, reference):
        others = (
            f" Every class but '{legend.names[-1]}' counts as '{NOT_FOUND}'." if detection else ""
        )
        return f"Classes were matched by name.{others}"
    paired = np.where(layout.reference < len(legend), layout.reference, -1)
    return check_pairing(legend, reference.legend, paired, counts, context, sites)


def check_pairing(
    legend: Legend,
    reference: Legend,
    paired: np.ndarray,
    counts: np.ndarray,
    context: RunContext,
    sites: np.ndarray | None = None,
    title: str = "the reference",
) -> str:
    """Log and return a pairing by value, or raise an error if another pairing clearly fits.

    `paired` has the index in `legend` of each reference class, or -1. `counts` has the map's
    classes and then Unclassified in rows, and the reference's classes in columns. `sites` is the
    number of sites of each reference class, and None for a raster.
    """
    codes, used = reference.classes, np.flatnonzero(counts.any(axis=0))
    one_side_named = legend.has_names != reference.has_names
    if np.sum(paired == 0) > 1:  # a detection map, against several other classes
        better = _better_target(counts, paired)
    else:
        needed = _CLEAR_FIT if one_side_named else _CLEAR_FIT_OF_CODES
        better = _better_pairing(counts, paired, sites, needed)
    remedy = _RASTER_REMEDY if sites is None else _SITES_REMEDY
    if better is not None:
        current, proposed = (
            _agreeing(counts, each).sum() / counts.sum() for each in (paired, better)
        )
        raise CanopyError(
            f"The codes of {title} do not seem to be the map's. Paired by value "
            f"({_pairs(codes, paired, used, legend)}), {current:.0%} of the pixels agree, but paired as "
            f"{_pairs(codes, better, used, legend)}, {proposed:.0%} do. {remedy}"
        )
    if _zero_is_unlabelled(codes, counts, paired, sites):
        raise CanopyError(
            f"The codes of {title} do not seem to be the map's. Its 0 seems to mean 'no label', "
            f"while the map's 0 is a class. Paired by value, they would be "
            f"{_pairs(codes, paired, used, legend)}. Leave out its 0, for example by setting it as "
            f"nodata. {remedy}"
        )
    if _numbered_differently(counts, paired, sites):
        lacking = [codes[index].value for index in used if paired[index] < 0]
        unused = [c for index, c in enumerate(legend.classes) if index not in paired[used]]
        raise CanopyError(
            f"The codes of {title} do not seem to be the map's. It uses "
            f"{comma_list(map(str, lacking))}, which the map lacks, and never uses the map's "
            f"{comma_list(map(_title, unused))}. Paired by value, they would be "
            f"{_pairs(codes, paired, used, legend)}. {remedy}"
        )
    text = (
        f"The classes of {title} were matched to the map's by value: "
        f"{_pairs(codes, paired, used, legend)}."
    )
    # Where only one side has names, the pairing is an assumption that the analyst should check.
    (context.warn if one_side_named else context.info)(text)
    return text


def refuse_background(
    reference: Legend, lacking: np.ndarray, totals: np.ndarray, name: str
) -> None:
    """Stops at a reference raster's value that marks pixels with no label, but is not nodata.

    `lacking` tells which of its classes the map lacks, and `totals` counts their pixels.
    """
    for code, is_lacking, proportion in zip(reference.classes, lacking, totals / totals.sum()):
        allowed = 0.05 if code.value in _BACKGROUNDS else 0.5
        if is_lacking and code.name == str(code.value) and proportion > allowed:
            raise CanopyError(
                f"The value {code.value} covers {proportion:.0%} of '{name}', and is no class of the "
                "map. If it marks pixels with no label, set it as nodata in the layer's properties, "
                "under Transparency. If it is a class, name the classes with 'Recode classes'."
            )


def _better_pairing(
    counts: np.ndarray, paired: np.ndarray, sites: np.ndarray | None, needed: float
) -> np.ndarray | None:
    """A one-to-one pairing that fits far better, if any. A map that merges classes has none."""
    totals = counts.sum(axis=0)
    better, remaining = np.full_like(paired, -1), counts[:-1].astype(float)
    while remaining.max() > 0:
        row, column = np.unravel_index(remaining.argmax(), remaining.shape)
        better[column], remaining[row], remaining[:, column] = row, 0, 0
    moved = (better != paired) & (totals > 0)
    current, proposed = _agreeing(counts, paired), _agreeing(counts, better)
    clear = moved & (proposed > totals / 2) & (proposed >= 3 * current) & (proposed >= _MIN_PIXELS)
    # Codes from another legend swap classes, whereas the errors of a bad map are scattered.
    exchanged = np.isin(better[clear], paired[moved]).any() or (paired[clear] < 0).any()
    if clear.sum() < 2 or not exchanged:
        return None
    if sites is not None and sites[moved].mean() < _FEW_SITES:
        needed = _CLEAR_FIT_OF_FEW
    fits = proposed[moved].sum() >= max(needed * totals[moved].sum(), 3 * current[moved].sum())
    return better if fits else None


def _numbered_differently(counts: np.ndarray, paired: np.ndarray, sites: np.ndarray | None) -> bool:
    """Whether a class has one code in the reference and another in the map, as 1/2 against 0/1.

    Each side must have a value that the other lacks. That alone is common, since a reference
    may miss a rare class and add one of its own.
    """
    totals, classes = counts.sum(axis=0), counts[:-1]
    unused = np.setdiff1d(np.arange(len(classes)), paired[totals > 0])
    if not unused.size or not totals[paired < 0].any():
        return False
    as_many = np.count_nonzero(totals) == len(classes)
    if as_many and _agreeing(counts, paired).sum() < totals.sum() / 2:
        return True
    shared = classes[unused]
    coincide = (shared > totals / 2) & (shared > shared.sum(axis=1, keepdims=True) / 2)
    # One site on the wrong class is an error of the map, unless it is much of the reference.
    several = True if sites is None else sites >= _FEW_SITES
    evident = (
        ((totals >= _MIN_PIXELS) & several) | (totals >= totals.sum() / 4) | (len(classes) == 2)
    )
    return bool((coincide & evident & (paired < 0)).any())


def _zero_is_unlabelled(
    codes: Sequence[MapClass], counts: np.ndarray, paired: np.ndarray, sites: np.ndarray | None
) -> bool:
    """Whether the reference's classes start at 1, and its 0 only happens to be a class of the map."""
    zero = np.array([code.value == 0 for code in codes]) & (paired >= 0)
    if not counts[:, zero].any() or not counts[:, paired < 0].any():
        return False
    labelled, rows = counts * ~zero, counts[counts.any(axis=1)]
    if _better_pairing(labelled, paired, sites, _CLEAR_FIT) is not None:
        return True
    everywhere = (rows[:, zero].sum(axis=1) > rows.sum(axis=1) / 2).all()
    return bool(everywhere) and _numbered_differently(labelled, paired, sites)


def _better_target(counts: np.ndarray, paired: np.ndarray) -> np.ndarray | None:
    """For a detection map: the pairing in which another code is the target, if that fits far better."""
    f1 = 2 * counts[1] / np.maximum(counts[1].sum() + counts.sum(axis=0), 1)
    if f1.max() < _CLEAR_FIT_OF_CODES or f1.max() < 3 * f1[paired == 1].max():
        return None
    return (np.arange(paired.size) == f1.argmax()).astype(int)


def _agreeing(counts: np.ndarray, paired: np.ndarray) -> np.ndarray:
    return np.where(paired >= 0, counts[paired, np.arange(paired.size)], 0)


def _title(code: MapClass) -> str:
    return code.name if code.name == str(code.value) else f"{code.value} ({code.name})"


def _pairs(codes: Sequence[MapClass], paired: np.ndarray, used: np.ndarray, legend: Legend) -> str:
    names = [*legend.names, "no class"]
    return comma_list((f"{_title(codes[index])} = {names[paired[index]]}" for index in used), 30)
