"""Estimates a pixel's cloudy dates from its clear ones, so that any estimator can read a series."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

import numpy as np

from ..kernels import kernel
from ..stored import Stored, expect, expect_array

_PROFILES, _ITERATIONS = 32, 12
# Bands and dates are correlated, so this many of them count as one independent observation.
_REDUNDANCY = 3
_CHUNK = 256


@dataclass(frozen=True, eq=False)
class GapFilling(Stored):
    """A Gaussian mixture of the image's typical time series, fitted with missing values.

    A gap gets the mean of the `profiles` (bands, profiles), each weighted by its probability given
    the pixel's clear values. Unlike interpolation in time, this also works for a few dates that lie
    far apart. `scales` are the inverse spreads around a profile, and `dates` name each band's date.
    """

    kind = "gap filling"
    bands: tuple[str, ...]
    profiles: np.ndarray
    scales: np.ndarray
    log_priors: np.ndarray
    dates: tuple[str, ...]

    def __post_init__(self) -> None:
        expect_array(self.log_priors, np.float32, (None,), "profile priors")
        expect_array(self.profiles, np.float32, (len(self.bands), self.log_priors.size), "profiles")
        expect_array(self.scales, np.float32, (len(self.bands),), "profile scales")
        expect(self.profiles.size and len(self.dates) == len(self.bands), "profiles")

    @classmethod
    def fit(cls, bands: Sequence[str], values: np.ndarray, dates: Sequence[str]) -> GapFilling:
        """Fit by expectation-maximisation on (bands, pixels), in which each band has a value."""
        values = values.astype(np.float64)
        means, spreads = np.nanmean(values, axis=1)[:, None], np.nanstd(values, axis=1)[:, None]
        spreads = np.maximum(spreads, np.maximum(1e-3 * np.abs(means), 1e-12))
        known, scores = (~np.isnan(values)).astype(float), np.nan_to_num((values - means) / spreads)
        count = min(_PROFILES, values.shape[1])
        centres = scores[:, np.random.default_rng(0).choice(values.shape[1], count, replace=False)]
        variances, priors = np.ones_like(means), np.full(count, 1 / count)
        for _ in range(_ITERATIONS):
            weighted = (centres / variances).T
            logs = weighted @ scores - (weighted * centres.T / 2) @ known + np.log(priors)[:, None]
            members = np.exp(logs - logs.max(axis=0))
            members /= members.sum(axis=0)
            sums, sizes = scores @ members.T, known @ members.T
            # The small constants keep a profile or a band with few clear pixels near the average.
            centres, priors = sums / (sizes + 0.1), members.mean(axis=1) + 1 / values.shape[1]
            squares = (scores**2).sum(axis=1) - (centres * (2 * sums - centres * sizes)).sum(axis=1)
            variances = ((squares + 4) / (known.sum(axis=1) + 4))[:, None]
        scales = 1 / (spreads * np.sqrt(2 * _REDUNDANCY * variances))[:, 0]
        arrays = (centres * spreads + means, scales, np.log(priors))
        profiles, scales, priors = (np.ascontiguousarray(each, np.float32) for each in arrays)
        return cls(tuple(bands), profiles, scales, priors, tuple(dates))

    def read(self, read: Callable[[Sequence[str]], np.ndarray], names: Sequence[str]) -> np.ndarray:
        """`read(names)` with its gaps filled. A pixel with no clear date stays nodata."""
        block, series = read(names), set(self.bands)
        rows = {name: row for row, name in enumerate(names) if name in series}
        if not block.size or not any(np.isnan(block[row].min()) for row in rows.values()):
            return block
        if others := [band for band in self.bands if band not in rows]:
            rows.update({band: row for row, band in enumerate(others, len(names))})
            block = np.concatenate([block, read(others)])
        pixels = np.ascontiguousarray(block).reshape(len(block), -1)
        order = np.array([rows[band] for band in self.bands])
        _fill(pixels, order, self.profiles, self.scales, self.log_priors)
        return pixels.reshape(block.shape)[: len(names)]


@kernel
def _fill(
    pixels: np.ndarray,
    rows: np.ndarray,
    profiles: np.ndarray,
    scales: np.ndarray,
    log_priors: np.ndarray,
) -> None:
    """Works on runs of neighbouring pixels, which mostly have the same dates clear."""
    weights = np.empty((log_priors.size, _CHUNK), np.float32)
    highest, total = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.float32)
    estimate, clear = np.empty(_CHUNK, np.float32), np.empty(_CHUNK, np.int32)
    gaps, zero = np.empty(rows.size, np.int64), np.float32(0)
    for start in range(0, pixels.shape[1], _CHUNK):
        count = min(_CHUNK, pixels.shape[1] - start)
        clear[:] = 0
        for band in range(rows.size):
            values, found = pixels[rows[band], start:], 0
            for i in range(count):
                clear[i] += values[i] == values[i]
                found += values[i] != values[i]
            gaps[band] = found
        if not gaps.any() or not clear.any():
            continue
        highest[:] = -np.inf
        for profile in range(log_priors.size):
            own = weights[profile]
            own[:] = log_priors[profile]
            for band in range(rows.size):
                values, centre = pixels[rows[band], start:], profiles[band, profile]
                scale = scales[band]
                for i in range(count if gaps[band] < count else 0):
                    distance = (values[i] - centre) * scale
                    own[i] -= distance * distance if distance == distance else zero
            for i in range(count):
                highest[i] = max(highest[i], own[i])
        total[:] = 0
        for own in weights:
            for i in range(count):
                # (1 + x / 32)³² is near enough to exp(x), and vectorises.
                power = max(np.float32(1) + (own[i] - highest[i]) * np.float32(1 / 32), zero)
                power = power if power > np.float32(0.5) else zero
                for _ in range(5):
                    power *= power
                own[i] = power
                total[i] += power
        for band in range(rows.size):
            if gaps[band]:
                estimate[:] = 0
                for profile in range(log_priors.size):
                    own, centre = weights[profile], profiles[band, profile]
                    for i in range(count):
                        estimate[i] += own[i] * centre
                values = pixels[rows[band], start:]
                for i in range(count):
                    is_gap = (values[i] != values[i]) & (clear[i] > 0)
                    values[i] = estimate[i] / total[i] if is_gap else values[i]
