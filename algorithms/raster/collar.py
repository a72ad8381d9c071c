"""Tells a collar, the empty border around an image's footprint, from ground of the same value.

White roofs, saturated clouds, black shadows, the sea in an elevation model and the ground in a
canopy height model are all constant too. A collar differs in its outline and in its abrupt edge.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Callable

import numpy as np

from .storage import equals
from .window import Window

# Stored values (bands, rows, columns) of the bands in which fill is looked for.
ReadStored = Callable[[Window], np.ndarray]
# JPEG spreads an edge over its block of 16 pixels, by up to about this many grey levels.
FRINGE_PIXELS, FRINGE_LEVELS = 16, 40
# The most grey levels by which lossy compression shifts a constant area.
LOSSY_LEVELS = 12
_PROFILES = 32
# In metres. Lower values beside zeros are trees beside the ground, or a coast beside the sea.
TALLEST_CANOPY, _HIGHEST_COAST = 70, 30


def holds(stored: np.ndarray, value: float, tolerance: int = 0) -> np.ndarray:
    """Where all bands hold `value`. A `tolerance` is a mean over 8-bit bands, near 0 or 255."""
    if not tolerance:
        return equals(stored, value).all(axis=0)
    total, count = stored.sum(axis=0, dtype=np.int16), len(stored)
    return np.abs(total - int(value) * count) <= tolerance * count


def dilated(mask: np.ndarray, pixels: int = 1) -> np.ndarray:
    """The mask, grown by `pixels` in all eight directions."""
    for _ in range(pixels):
        tall = mask.copy()
        tall[1:] |= mask[:-1]
        tall[:-1] |= mask[1:]
        mask = tall.copy()
        mask[:, 1:] |= tall[:, :-1]
        mask[:, :-1] |= tall[:, 1:]
    return mask


@dataclass
class Candidate:
    """A value that may be a collar's. `overview` is the image, thinned if it is large."""

    value: float
    tolerance: int
    overview: np.ndarray
    nodata: Sequence[float]
    read: ReadStored
    image: Window
    border: np.ndarray | None = None

    def collar(self, is_certain: bool) -> np.ndarray | None:
        """The collar's pixels in the overview, or None. `is_certain` if the value is known."""
        if is_certain:
            return self._at_edge
        if not self._is_outside_data():
            return None
        if self.value != 0:
            found = self._along_edge()
            return found if found is not None and self._abruptness(found) > 0.4 else None
        is_fill = self._is_black_collar() if len(self.overview) >= 3 else self._is_zero_collar()
        return self._at_edge if is_fill else None

    def inside_black_border(self) -> Candidate:
        """Warping or clipping an image puts a black border around the collar that it had."""
        border = replace(self, value=0)._at_edge
        return replace(self, nodata=[*self.nodata, 0], border=dilated(border))

    def along_border(self) -> np.ndarray | None:
        """The regions that run along `border`, as `_along_edge` finds them along the edge."""
        if self.border is None or not self.border[[0, 0, -1, -1], [0, -1, 0, -1]].any():
            return None
        labels, area = self._regions[0], np.bincount(self._regions[0].ravel())
        contact = np.bincount(labels[dilated(self.border) & ~self.border], minlength=area.size)
        shares = contact / max(int(contact.sum()), 1)
        most = 0.6 if shares[0] < 0.5 else 0.17
        chosen = (area < most * contact**2) | (shares >= 0.24)
        chosen[0] = False
        if shares[chosen].sum() < 0.1 or not self._is_outside_data():
            return None
        return chosen[labels] if self._abruptness(chosen[labels]) > 0.3 else None

    def has_fringe(self, collar: np.ndarray) -> bool:
        """Whether almost the same value follows the collar, as in an image that was once a JPEG."""
        if self.overview.dtype != np.uint8 or self.value not in (0, 255):
            return False
        profiles = self._profiles(collar)
        most = min(LOSSY_LEVELS, self.typical_distance / 10)
        return bool(profiles.size and np.median(profiles[:, 0]) <= most)

    @cached_property
    def _matching(self) -> np.ndarray:
        return holds(self.overview, self.value, self.tolerance)

    @cached_property
    def _data(self) -> np.ndarray:
        """A sample (bands, pixels) of the other valid pixels."""
        step = self._matching.size // 20_000 | 1
        values = self.overview.reshape(len(self.overview), -1)[:, ::step]
        valid = ~self._matching.ravel()[::step] & np.isfinite(values).all(axis=0)
        for value in self.nodata:
            valid &= ~equals(values, value).any(axis=0)
        return values[:, valid].astype(float)

    @cached_property
    def typical_distance(self) -> float:
        """The median distance of the data from the value."""
        distances = np.abs(self._data - self.value).mean(axis=0)
        if self.overview.dtype == np.uint8:  # or a wide, noisy collar would set the median
            distances = distances[distances > 3]
        return float(np.median(distances)) if distances.size else 0.0

    @cached_property
    def _regions(self) -> tuple[np.ndarray, np.ndarray]:
        """Labels of the connected regions of the value, and each one's share of the edge."""
        from scipy.ndimage import label

        labels, count = label(self._matching)
        edge = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
        proportions = np.bincount(edge, minlength=count + 1) / edge.size
        proportions[0] = 0
        return labels, proportions

    @cached_property
    def _at_edge(self) -> np.ndarray:
        labels, proportions = self._regions
        return (proportions > 0)[labels]

    def _is_outside_data(self) -> bool:
        """Masks, class maps and drawings have few values, and any of them may be at the edge."""
        if np.unique(self._data).size < (16 if len(self.overview) >= 3 else 33):
            return False
        low, high = np.percentile(self._data, [0.1, 99.9])
        return self.value == 0 or not low < self.value < high

    def _along_edge(self) -> np.ndarray | None:
        """The regions that run along the edge, if they hold a corner. A roof reaches inwards."""
        labels, proportions = self._regions
        corners = labels[[0, 0, -1, -1], [0, -1, 0, -1]]
        contact, area = proportions * 2 * sum(labels.shape), np.bincount(labels.ravel())
        # This ratio is at most 1/8 for a strip or a triangle, and 1/4 for a square in a corner.
        # An image that is empty on every side may also have deep bays.
        most = 0.6 if corners.all() else 0.17
        chosen = (area < most * contact**2) | (proportions >= 0.24)
        return (
            chosen[labels] if chosen[corners].any() and proportions[chosen].sum() >= 0.05 else None
        )

    def _stray_share(self) -> float:
        """The value's area away from the edge, as a proportion of its area at the edge."""
        return int(self._matching.sum()) / max(int(self._at_edge.sum()), 1) - 1

    def _is_black_collar(self) -> bool:
        share = float(self._regions[1].sum())
        if self.overview.dtype != np.uint8:  # no ground is exactly 0 in every band
            return share >= 0.01 and self._stray_share() < 1
        has_corner = bool(self._matching[[0, 0, -1, -1], [0, -1, 0, -1]].any())
        is_long = self._regions[1].max() >= 0.1 or self._along_edge() is not None
        return (is_long or (has_corner and share >= 0.1)) and self._abruptness(self._at_edge) > 0.25

    def _is_zero_collar(self) -> bool:
        """In one or two bands, 0 may be a height. Real zeros lie inside too, or beside low values."""
        highest = np.percentile(np.abs(self._data), 99)
        is_ratio = highest <= 1.5
        if not is_ratio and highest <= TALLEST_CANOPY:
            return False
        if self._along_edge() is None or self._stray_share() > 0.01:
            return False
        profiles = self._profiles(self._at_edge)
        least = (
            0.5 * self.typical_distance
            if is_ratio
            else max(0.1 * self.typical_distance, _HIGHEST_COAST)
        )
        first, further = np.median(profiles[:, [0, 4]], axis=0) if profiles.size else (0, 0)
        return bool(first > max(least, further / 3))

    def _abruptness(self, collar: np.ndarray) -> float:
        """The steepest rise over three pixels, as a proportion of the data's typical distance."""
        profiles = np.pad(self._profiles(collar), ((0, 0), (3, 0)))
        rises = (profiles[:, 3:] - profiles[:, :-3]).max(axis=1)
        return (
            float(np.median(rises)) / self.typical_distance
            if rises.size and self.typical_distance
            else 0.0
        )

    def _profiles(self, collar: np.ndarray) -> np.ndarray:
        """Distances from the value (profiles, pixels), outwards from the collar at full resolution."""
        height, width = collar.shape
        reach = 3 * -(-self.image.width // width) + FRINGE_PIXELS
        crossings = []
        for vertical, changes in enumerate((np.diff(collar, axis=1), np.diff(collar, axis=0))):
            rows, columns = np.divmod(np.flatnonzero(changes), changes.shape[1])
            crossings.append(np.column_stack([rows, columns, np.full(rows.size, vertical)]))
        places, profiles = np.vstack(crossings), []
        if self.border is not None:
            places = places[~self.border[places[:, 0], places[:, 1]]]
        for row, column, vertical in places[:: len(places) // _PROFILES + 1].tolist():
            forwards = collar[row, column]
            if not forwards:
                row, column = row + vertical, column + 1 - vertical
            y = (2 * row + 1) * self.image.height // (2 * height)
            x = (2 * column + 1) * self.image.width // (2 * width)
            before, after = (0, reach) if forwards else (reach, 0)
            if vertical:
                line = Window(y - before, x, y + after + 1, x + 1)
            else:
                line = Window(y, x - before, y + 1, x + after + 1)
            stored = self.read(line.clipped(self.image)).reshape(len(self.overview), -1)
            stored = stored if forwards else stored[:, ::-1]
            first = np.argmin(holds(stored, self.value, self.tolerance))
            distances = np.abs(stored[:, first:].astype(float) - self.value).mean(axis=0)
            distances = np.nan_to_num(distances[:FRINGE_PIXELS])
            profiles.append(np.pad(distances, (0, FRINGE_PIXELS - distances.size), "edge"))
        return np.array(profiles).reshape(-1, FRINGE_PIXELS)
