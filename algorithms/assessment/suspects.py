"""Sites that look more like another class than like the other sites of their own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..context import current_context
from ..learning.dataset import Dataset
from .separability import COMPONENTS, independent_axes

# Evidence is the natural logarithm of a likelihood ratio.
WORTH_A_LOOK, STRONG = 2.0, 5.0
# Student's t with so few degrees of freedom forgives a site that is merely unusual.
_TAILS = 4


class Suspect(NamedTuple):
    """`site` indexes the layer's sites; `labelled` and `resembles` index the classes."""

    site: int
    labelled: int
    resembles: int
    evidence: float
    pixels: int


def suspects(samples: Dataset, least: float = WORTH_A_LOOK) -> list[Suspect]:
    """The likeliest mislabelled first. The only site of a class cannot be judged.

    Each site is one observation, of its mean and its roughness. Each class is a Student's t
    distribution of such observations, fitted without the site that is being judged.
    """
    if np.count_nonzero(samples.class_counts) < 2:
        return []
    sites, first, owner = np.unique(samples.sites, return_index=True, return_inverse=True)
    classes, sizes = samples.target[first], np.bincount(owner)
    described = _describe(independent_axes(samples.features, COMPONENTS), owner, samples.target)
    fit = _left_out_likelihoods(described, classes, sizes)
    everyone = np.arange(sites.size)
    own = fit[everyone, classes]
    fit[everyone, classes] = -np.inf
    judged = np.flatnonzero(np.isfinite(own))
    evidence = fit[judged].max(axis=1) - own[judged]
    pixels = np.bincount(owner, samples.weights)
    found = [
        Suspect(int(sites[i]), int(classes[i]), int(fit[i].argmax()), float(e), round(pixels[i]))
        for i, e in zip(judged, evidence)
        if e >= least
    ]
    return sorted(found, key=lambda suspect: -suspect.evidence)


def _means(values: np.ndarray, owner: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """From (features, n) to (features, owners). 0 for an owner with nothing."""
    weights = np.ones(owner.size) if weights is None else weights
    sums = np.array([np.bincount(owner, row * weights) for row in values])
    return sums / np.maximum(np.bincount(owner, weights), 1e-12)


def _describe(values: np.ndarray, owner: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """(traits, sites): means and log spreads, in units of the usual spread within a site."""
    sizes, axes = np.bincount(owner), len(values)
    means = _means(values, owner)
    inside, in_class = values - means[:, owner], values - _means(values, classes)[:, classes]
    usual = (inside / sizes[owner]) @ inside.T / max(np.count_nonzero(sizes > 1), 1)
    # Points have no spread of their own, so their classes' stands in.
    usual += np.cov(in_class, bias=True) * axes / (axes + owner.size - sizes.size)
    whitening = np.linalg.inv(np.linalg.cholesky(usual + 1e-6 * np.eye(axes)))
    variances = _means((whitening @ inside) ** 2, owner)
    roughness = np.log((variances * sizes + 1) / (sizes + 1)) / 2 * (sizes > 1)
    return np.vstack([whitening @ means, 3 * roughness.mean(axis=0), 2 * roughness[:3]])


def _left_out_likelihoods(traits: np.ndarray, classes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Log likelihoods (sites, classes). Leaving a site out is a rank-one change to the scatter."""
    weights = sizes / (sizes + 10)
    totals, means = np.bincount(classes, weights), _means(traits, classes, weights)
    residuals = traits - means[:, classes]
    scatter, axes = np.linalg.eigh((residuals * weights) @ residuals.T)
    traits, means, residuals = (axes.T @ each for each in (traits, means, residuals))
    rest = totals[classes] - weights
    alone = np.bincount(classes)[classes] == 1
    stretch = np.where(alone, 0, totals[classes] / np.where(alone, 1, rest))
    freedom = np.maximum(weights.sum() - weights - np.count_nonzero(totals) * weights.mean(), 1)
    between = np.maximum(scatter, 0)[:, None] / freedom + 0.02
    fit = np.full((classes.size, totals.size), -np.inf)
    for index in np.flatnonzero(totals):
        current_context().check()
        own = classes == index
        step = np.where(own, residuals * stretch, traits - means[:, index, None])
        doubt = 1 + 1 / np.maximum(np.where(own, rest, totals[index]), 0.1)
        diagonal, removed = between * doubt + 3 / sizes, weights * stretch / freedom * doubt
        left = 1 - removed * (residuals**2 / diagonal).sum(axis=0)
        crossed = (step * residuals / diagonal).sum(axis=0)
        squared = (step**2 / diagonal).sum(axis=0) + removed * crossed**2 / left
        fit[:, index] = -(_TAILS + len(traits)) / 2 * np.log1p(squared / _TAILS)
        fit[:, index] -= (np.log(diagonal).sum(axis=0) + np.log(left)) / 2
    fit[alone, classes[alone]] = -np.inf
    return fit
