"""Grey levels for the GLCM: cut points are fitted once per image, then applied to any block."""

from __future__ import annotations

import numpy as np

from .. import limits
from ..kernels import kernel
from ..options import QUANTISERS, choose
from .step import ImageSampler


def fit_cuts(sampler: ImageSampler, name: str, levels: int, quantiser: str) -> np.ndarray:
    """Fit `levels` - 1 ascending thresholds. A pixel's level is the number at or below its value."""
    limits.require_range("The number of grey levels", levels, 2, limits.LEVELS)
    quantiser = choose(quantiser, QUANTISERS, "Quantiser")
    if quantiser == "min-max":
        ends = np.array(sampler.scan([name], lambda values: (values.min(), values.max()), True))
        return even_cuts(float(ends.min()), float(ends.max()), levels)
    values = sampler.sample(name)
    if quantiser == "robust":
        return even_cuts(*robust_range(values), levels)
    if quantiser == "k-means":
        return _cluster_cuts(values, levels)
    return _quantile_cuts(values, levels)


def robust_range(ordered: np.ndarray) -> tuple[float, float]:
    """The 2nd and 98th percentiles, or the extremes where those two coincide."""
    low, high = (float(ordered[round(quantile * (ordered.size - 1))]) for quantile in (0.02, 0.98))
    return (low, high) if low < high else (float(ordered[0]), float(ordered[-1]))


def even_cuts(low: float, high: float, levels: int) -> np.ndarray:
    """Cuts that give exactly min(⌊(v − low) / (high − low) · levels⌋, levels − 1)."""
    if low == high:
        return np.full(levels - 1, np.inf, np.float32)
    level = np.arange(1, levels)
    cuts = (low + level * (high - low) / levels).astype(np.float32)
    # Rounding may have put a cut one float32 below the first value of its level.
    early = np.floor((cuts.astype(np.float64) - low) / (high - low) * levels) < level
    return np.where(early, np.nextafter(cuts, np.float32(np.inf)), cuts)


def _quantile_cuts(ordered: np.ndarray, levels: int) -> np.ndarray:
    """Cuts for equally frequent levels. Tied values share the level of their middle rank."""
    values, counts = np.unique(ordered, return_counts=True)
    middle = (np.cumsum(counts) - counts / 2) / ordered.size
    first = np.searchsorted(middle, np.arange(1, levels) / levels)
    return np.append(values, np.float32(np.inf))[first]


def _cluster_cuts(ordered: np.ndarray, levels: int) -> np.ndarray:
    """Linde-Buzo-Gray: split the cluster with the largest error, run Lloyd's algorithm, repeat."""
    shift = float(ordered[ordered.size // 2])
    values = ordered.astype(np.float64) - shift
    sums, squares = (np.concatenate([[0], np.cumsum(terms)]) for terms in (values, values**2))
    edges = np.array([0, values.size])
    centres = np.array([values.mean()])
    while centres.size < levels:
        errors = np.diff(squares[edges]) - np.diff(edges) * centres**2
        errors[values[edges[:-1]] == values[edges[1:] - 1]] = -np.inf
        worst = int(errors.argmax())
        if errors[worst] == -np.inf:
            break
        split = np.searchsorted(values, centres[worst], "right")
        edges = np.insert(edges, worst + 1, np.clip(split, edges[worst] + 1, edges[worst + 1] - 1))
        for _ in range(200 if edges.size > levels else 10):
            centres = np.diff(sums[edges]) / np.diff(edges)
            moved = np.array([0, *np.searchsorted(values, _midpoints(centres)), values.size])
            if np.array_equal(moved, edges) or not np.diff(moved).all():
                break
            edges = moved
        centres = np.diff(sums[edges]) / np.diff(edges)
    cuts = np.full(levels - 1, np.inf, np.float32)
    cuts[: centres.size - 1] = _midpoints(centres) + shift
    return cuts


def _midpoints(centres: np.ndarray) -> np.ndarray:
    return (centres[1:] + centres[:-1]) / 2


def quantise(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """int16 grey levels, with -1 for NaN."""
    levels = np.empty(values.shape, np.int16)
    _count_cuts(np.ascontiguousarray(values, np.float32).ravel(), np.array(cuts), levels.ravel())
    return levels


@kernel
def _count_cuts(values: np.ndarray, cuts: np.ndarray, levels: np.ndarray) -> None:
    """Comparing many values with every cut at once beats a binary search for each."""
    counts, one, zero = np.empty(256, np.float32), np.float32(1), np.float32(0)
    for start in range(0, values.size, counts.size):
        chunk, out = values[start : start + counts.size], levels[start:]
        counts[:] = 0
        for cut in cuts:
            for i in range(chunk.size):
                counts[i] += one if cut <= chunk[i] else zero
        for i in range(chunk.size):
            out[i] = -1 if np.isnan(chunk[i]) else np.int16(counts[i])
