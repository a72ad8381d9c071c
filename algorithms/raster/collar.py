"""Distinguishes a collar, the empty border around an image, from ground of the same value.

White roofs, saturated clouds, black shadows, the sea in an elevation model and the ground in a
canopy height model are all constant too. A collar differs in its outline and in its abrupt edge.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Callable

import numpy as np

from ..connectivity import label_regions
from .storage import equals
from .window import Window

# Stored values (bands, rows, columns) of the bands in which fill is looked for.
ReadStored = Callable[[Window], np.ndarray]
# JPEG spreads an edge over its block of 16 pixels, by up to about this many grey levels.
FRINGE_PIXELS, FRINGE_LEVELS = 16, 40
# The maximum number of grey levels by which lossy compression shifts a constant area.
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


@dataclass(frozen=True, eq=False)
class Collar:
    """The pixels that hold `value` inside `zone`, a mask that is stretched over the image.

    With lossy compression, pixels within `fringe_tolerance` of the value belong to it too, up to
    `fringe` pixels further.
    """

    value: float
    zone: np.ndarray
    tolerance: int = 0
    fringe: int = 0
    fringe_tolerance: int = 0
    proportion: float = 0.0

    def within(self, window: Window, image: Window, read: ReadStored) -> np.ndarray | None:
        """The collar's pixels in a window of the image, or None if it is not near."""
        blend = min(self.fringe, 2)  # the pixels in which collar and image are mixed
        around = window.grown(self.fringe + blend).clipped(image)
        rows = np.arange(around.top, around.bottom) * self.zone.shape[0] // image.height
        columns = np.arange(around.left, around.right) * self.zone.shape[1] // image.width
        zone = self.zone[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        if not zone.any():
            return None
        stored = read(around)
        collar = holds(stored, self.value, self.tolerance)
        if zone.shape == collar.shape:
            collar &= zone
        elif not zone.all():
            collar &= zone.take(columns - columns[0], axis=1)[rows - rows[0]]
        if self.fringe and collar.any() and not collar.all():
            similar = holds(stored, self.value, self.fringe_tolerance)
            for _ in range(self.fringe):
                collar = dilated(collar) & similar
            collar = dilated(collar, blend)
        return collar[window.within(around)]

    def thinned(self, step: int) -> Collar:
        """The collar of the same image at one pixel in `step`."""
        return replace(self, zone=dilated(self.zone, step), fringe=-(-self.fringe // step))

    def __getstate__(self) -> dict[str, Any]:
        """Every task that is sent to a Dask worker carries the zone, so it is packed into bits."""
        return {**vars(self), "zone": (np.packbits(self.zone, axis=1), self.zone.shape[1])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        bits, width = state["zone"]
        vars(self).update(state, zone=np.unpackbits(bits, axis=1, count=width).view(bool))


@dataclass
class Candidate:
    """A value that may be a collar's fill. `overview` is the image, subsampled if it is large."""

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
            regions = self._along_edge()
            return regions if regions is not None and self._abruptness(regions) > 0.4 else None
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
        proportions = contact / max(int(contact.sum()), 1)
        maximum = 0.6 if proportions[0] < 0.5 else 0.17
        chosen = (area < maximum * contact**2) | (proportions >= 0.24)
        chosen[0] = False
        if proportions[chosen].sum() < 0.1 or not self._is_outside_data():
            return None
        return chosen[labels] if self._abruptness(chosen[labels]) > 0.3 else None

    def has_fringe(self, collar: np.ndarray) -> bool:
        """Whether almost the same value follows the collar, as in an image that was once a JPEG."""
        if self.overview.dtype != np.uint8 or self.value not in (0, 255):
            return False
        profiles = self._profiles(collar)
        maximum = min(LOSSY_LEVELS, self.typical_distance / 10)
        return bool(profiles.size and np.median(profiles[:, 0]) <= maximum)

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
        """Labels of the connected regions of the value, and the proportion of the edge in each."""
        labels, count = label_regions(self._matching)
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
        maximum = 0.6 if corners.all() else 0.17
        chosen = (area < maximum * contact**2) | (proportions >= 0.24)
        is_collar = chosen[corners].any() and proportions[chosen].sum() >= 0.05
        return chosen[labels] if is_collar else None

    def _interior_ratio(self) -> float:
        """The value's area away from the edge, as a proportion of its area at the edge."""
        return int(self._matching.sum()) / max(int(self._at_edge.sum()), 1) - 1

    def _is_black_collar(self) -> bool:
        proportion = float(self._regions[1].sum())
        if self.overview.dtype != np.uint8:  # no ground is exactly 0 in every band
            return proportion >= 0.01 and self._interior_ratio() < 1
        has_corner = bool(self._matching[[0, 0, -1, -1], [0, -1, 0, -1]].any())
        is_long = self._regions[1].max() >= 0.1 or self._along_edge() is not None
        is_large = is_long or (has_corner and proportion >= 0.1)
        return is_large and self._abruptness(self._at_edge) > 0.25

    def _is_zero_collar(self) -> bool:
        """In one or two bands, 0 may be a height. Real zeros lie inside too, or beside low values."""
        highest = np.percentile(np.abs(self._data), 99)
        is_ratio = highest <= 1.5
        if not is_ratio and highest <= TALLEST_CANOPY:
            return False
        if self._along_edge() is None or self._interior_ratio() > 0.01:
            return False
        profiles = self._profiles(self._at_edge)
        distance = self.typical_distance
        minimum = 0.5 * distance if is_ratio else max(0.1 * distance, _HIGHEST_COAST)
        first, further = np.median(profiles[:, [0, 4]], axis=0) if profiles.size else (0, 0)
        return bool(first > max(minimum, further / 3))

    def _abruptness(self, collar: np.ndarray) -> float:
        """The steepest rise over three pixels, as a proportion of the data's typical distance."""
        profiles = np.pad(self._profiles(collar), ((0, 0), (3, 0)))
        rises = (profiles[:, 3:] - profiles[:, :-3]).max(axis=1)
        if not (rises.size and self.typical_distance):
            return 0.0
        return float(np.median(rises)) / self.typical_distance

    def _profiles(self, collar: np.ndarray) -> np.ndarray:
        """Distances from the value (profiles, pixels), outwards from the collar at full resolution."""
        height, width = collar.shape
        reach = 3 * -(-self.image.width // width) + FRINGE_PIXELS
        crossings = []
        for vertical, changes in enumerate((np.diff(collar, axis=1), np.diff(collar, axis=0))):
            rows, columns = np.divmod(np.flatnonzero(changes), changes.shape[1])
            crossings.append(np.column_stack([rows, columns, np.full(rows.size, vertical)]))
        positions, profiles = np.vstack(crossings), []
        if self.border is not None:
            positions = positions[~self.border[positions[:, 0], positions[:, 1]]]
        for row, column, vertical in positions[:: len(positions) // _PROFILES + 1].tolist():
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


def find_collar(candidate: Candidate, is_certain: bool, is_lossy: bool, step: int) -> Collar | None:
    """Return the candidate's collar, if it has one. Its overview holds one pixel in `step`."""
    # Compression noise grows with the contrast between the collar and the image.
    spread = min(int(candidate.typical_distance / 3), FRINGE_LEVELS)
    tolerance = min(max(spread // 3, 2), LOSSY_LEVELS) if is_lossy else 0
    candidate = replace(candidate, tolerance=tolerance) if is_lossy else candidate
    mask = candidate.collar(is_certain)
    if mask is None and candidate.value == 255 and len(candidate.overview) >= 3:
        candidate = candidate.inside_black_border()
        mask = candidate.along_border()
    if mask is None:
        return None
    fringe = FRINGE_PIXELS if is_lossy or candidate.has_fringe(mask) else 0
    zone, spread = mask if step == 1 else dilated(mask, 2), max(spread, tolerance)
    return Collar(candidate.value, zone, tolerance, fringe, spread, float(mask.mean()))
