"""Sites that look more like another class than like the other sites of their own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..context import current_context
from ..learning.dataset import Dataset
from .separability import COMPONENTS, independent_axes

# Evidence is the natural logarithm of a likelihood ratio.
MIN_EVIDENCE, STRONG = 2.0, 5.0
# The heavy tails of Student's t tolerate a site that is merely unusual.
_T_DEGREES = 4


class Suspect(NamedTuple):
    """`site` indexes the layer's sites; `labelled` and `resembles` index the classes."""

    site: int
    labelled: int
    resembles: int
    evidence: float
    pixels: int


def suspects(samples: Dataset, min_evidence: float = MIN_EVIDENCE) -> list[Suspect]:
    """The likeliest mislabelled first. The only site of a class cannot be judged.

    Each site is one observation, of its mean and its roughness. Each class is a Student's t
    distribution of such observations, fitted without the site that is being judged.
    """
    if np.count_nonzero(samples.class_counts) < 2:
        return []
    sites, first, owner = np.unique(samples.sites, return_index=True, return_inverse=True)
    classes, sizes = samples.target[first], np.bincount(owner)
    described = _describe(independent_axes(samples.features, COMPONENTS), owner, samples.target)
    scores = _left_out_likelihoods(described, classes, sizes)
    every_site = np.arange(sites.size)
    as_labelled = scores[every_site, classes]
    scores[every_site, classes] = -np.inf
    judged = np.flatnonzero(np.isfinite(as_labelled))
    evidence = scores[judged].max(axis=1) - as_labelled[judged]
    pixels = np.bincount(owner, samples.weights)
    results = [
        Suspect(int(sites[i]), int(classes[i]), int(scores[i].argmax()), float(e), round(pixels[i]))
        for i, e in zip(judged, evidence)
        if e >= min_evidence
    ]
    return sorted(results, key=lambda suspect: -suspect.evidence)


def _means(values: np.ndarray, owner: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """From (features, n) to (features, owners). 0 for an owner with nothing."""
    weights = np.ones(owner.size) if weights is None else weights
    sums = np.array([np.bincount(owner, row * weights) for row in values])
    return sums / np.maximum(np.bincount(owner, weights), 1e-12)


def _describe(values: np.ndarray, owner: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Descriptors (n, sites): means and log deviations, scaled by the deviation within sites."""
    sizes, axes = np.bincount(owner), len(values)
    means = _means(values, owner)
    inside, in_class = values - means[:, owner], values - _means(values, classes)[:, classes]
    within_site = (inside / sizes[owner]) @ inside.T / max(np.count_nonzero(sizes > 1), 1)
    # A point has no variance within it, so the variance within the classes is used.
    within_site += np.cov(in_class, bias=True) * axes / (axes + owner.size - sizes.size)
    whitening = np.linalg.inv(np.linalg.cholesky(within_site + 1e-6 * np.eye(axes)))
    variances = _means((whitening @ inside) ** 2, owner)
    roughness = np.log((variances * sizes + 1) / (sizes + 1)) / 2 * (sizes > 1)
    return np.vstack([whitening @ means, 3 * roughness.mean(axis=0), 2 * roughness[:3]])


def _left_out_likelihoods(
    descriptors: np.ndarray, classes: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Log likelihoods (sites, classes). Leaving a site out is a rank-one change to the scatter."""
    weights = sizes / (sizes + 10)
    totals, means = np.bincount(classes, weights), _means(descriptors, classes, weights)
    residuals = descriptors - means[:, classes]
    scatter, axes = np.linalg.eigh((residuals * weights) @ residuals.T)
    descriptors, means, residuals = (axes.T @ each for each in (descriptors, means, residuals))
    rest = totals[classes] - weights
    alone = np.bincount(classes)[classes] == 1
    stretch = np.where(alone, 0, totals[classes] / np.where(alone, 1, rest))
    freedom = np.maximum(weights.sum() - weights - np.count_nonzero(totals) * weights.mean(), 1)
    between = np.maximum(scatter, 0)[:, None] / freedom + 0.02
    likelihoods = np.full((classes.size, totals.size), -np.inf)
    for index in np.flatnonzero(totals):
        current_context().check()
        members = classes == index
        step = np.where(members, residuals * stretch, descriptors - means[:, index, None])
        inflation = 1 + 1 / np.maximum(np.where(members, rest, totals[index]), 0.1)
        diagonal, removed = between * inflation + 3 / sizes, weights * stretch / freedom * inflation
        remainder = 1 - removed * (residuals**2 / diagonal).sum(axis=0)
        crossed = (step * residuals / diagonal).sum(axis=0)
        squared = (step**2 / diagonal).sum(axis=0) + removed * crossed**2 / remainder
        likelihoods[:, index] = (
            -(_T_DEGREES + len(descriptors)) / 2 * np.log1p(squared / _T_DEGREES)
        )
        likelihoods[:, index] -= (np.log(diagonal).sum(axis=0) + np.log(remainder)) / 2
    likelihoods[alone, classes[alone]] = -np.inf
    return likelihoods
