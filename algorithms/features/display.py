"""Chooses the bands and the contrast stretch in which a multi-band raster is first shown."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..context import current_context
from ..errors import CanopyError, comma_list
from ..raster.bands import Band, band_code
from ..raster.sampling import sample_pixels
from ..raster.scene import Scene
from ..sensors import FROM_THE_FILE
from .roles import roles_by_date

# Natural colour, and then the usual false colours.
_COMPOSITES = {
    "Natural colour": ("red", "green", "blue"),
    "Colour infrared": ("nir", "red", "green"),
    "Short-wave infrared": ("swir1", "nir", "red"),
    "Burn scars": ("swir2", "nir", "red"),
}
_NUMBERED = ((1, 2, 3), (3, 2, 1), (4, 3, 2), (4, 1, 2), (5, 4, 3), (6, 4, 3))
_COMPARED_DATES = 24
_CLOUD_REFLECTANCE, _MINIMUM_CONTRAST = 0.15, 0.08
# Of the median pixel, from 0 for black to 1 for white.
_MINIMUM_BRIGHTNESS = 0.25


class Channel(NamedTuple):
    """A band's number, and the values that are shown darkest and brightest."""

    number: int
    low: float
    high: float


def band_combinations(scene: Scene) -> dict[str, dict[str, list[str]]]:
    """The bands of each colour composite that the image allows, by date and then by title.

    Bands with no known role are offered by their numbers.
    """
    bands = {name: entry.band for name, entry in scene.bands.items()}
    dates = {
        date: {
            title: [known[role] for role in roles]
            for title, roles in _COMPOSITES.items()
            if known.keys() >= {*roles}
        }
        for date, known in _roles(bands).items()
    }
    if any(dates.values()):
        return {date: found for date, found in dates.items() if found}
    names = scene.numbered
    usual = (own for own in _NUMBERED if names.keys() >= {*own})
    return {"": {f"Bands {comma_list(own)}": [names[number] for number in own] for own in usual}}


def display_channels(scene: Scene, chosen: list[str] | None = None) -> list[Channel]:
    """Three channels for a colour composite, one for a colour ramp, or none for an empty image.

    Unless the bands are `chosen`, the date with the fewest missing pixels is shown. The stretch runs
    from the 2nd to the 98th percentile of a sample, so its cost does not grow with the image.
    """
    names = chosen or scene.continuous_bands(list(scene.bands)) or list(scene.bands)
    bands = {name: scene.bands[name].band for name in names}
    composites = [chosen] if chosen else _composites(bands)
    choices = (composites or _other_choices(bands))[:_COMPARED_DATES]
    wanted = [name for choice in choices for name in choice]
    sample = sample_pixels(scene, wanted, scene.grid.window, current_context())
    sample = sample.reshape(len(choices), len(choices[0]), sample.shape[1])
    valid = ~np.isnan(sample).any(axis=1)
    best = int(valid.sum(axis=1).argmax())
    if not valid[best].any():
        return []
    shown, values = [bands[name] for name in choices[best]], sample[best][:, valid[best]]
    low, high = np.percentile(values, [2, 98], axis=1)
    is_visible = all(0 < (band.wavelength or 0) < 700 for band in shown)
    if composites and is_visible and low.min() > -0.1 and 0.02 < high.max() < 1.7:
        low, high = _reflectance_stretch(values)
    high = np.where(high > low, high, values.max(axis=1))
    high = np.where(high > low, high, low + 1)
    if composites:
        # Where forest covers most of the image, it lies near the darkest value and would be black.
        brightness = np.mean((np.median(values, axis=1) - low) / (high - low))
        low = low - (high - low) * max(_MINIMUM_BRIGHTNESS - brightness, 0) / (
            1 - _MINIMUM_BRIGHTNESS
        )
    return [*map(Channel, (band.number for band in shown), low.tolist(), high.tolist())]


def _reflectance_stretch(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One contrast for red, green and blue, so that a forest stays green. Clouds do not set it."""
    ground = values.min(axis=0) < _CLOUD_REFLECTANCE
    low, high = np.percentile(values[:, ground] if ground.mean() > 0.1 else values, [2, 95], axis=1)
    # Haze is brightest in blue. Without it, the bands share their darkest value too.
    if not low[0] < low[1] < low[2]:
        low = np.full(3, min(low.min(), max(low.min() - 0.02, 0)))
    return low, low + max((high - low).max(), _MINIMUM_CONTRAST)


def _roles(bands: dict[str, Band]) -> dict[str, dict[str, str]]:
    with suppress(CanopyError):
        return roles_by_date(bands, FROM_THE_FILE)
    return {}


def _composites(bands: dict[str, Band]) -> list[list[str]]:
    """For each date, its bands in the first composite that any date has."""
    dates = _roles(bands).values()
    for roles in _COMPOSITES.values():
        if found := [[date[role] for role in roles] for date in dates if date.keys() >= {*roles}]:
            return found
    return []


def _other_choices(bands: dict[str, Band]) -> list[list[str]]:
    """Three components or spectral bands, or else the first band of each date."""
    by_date: dict[str, list[str]] = {}
    for name, band in bands.items():
        by_date.setdefault(band.date, []).append(name)
    first = next(iter(by_date.values()))
    if len(first) >= 3 and all(_suits_a_composite(bands[name]) for name in first[:3]):
        return [first[:3]]
    return [names[:1] for names in by_date.values()]


def _suits_a_composite(band: Band) -> bool:
    """False for indices, textures and probabilities, which each have a scale of their own."""
    name = band.label.rpartition(": ")[2]
    is_plain = re.fullmatch(r"(?i)(.*\b(PC|component|band|network) ?\d+)?", name)
    is_coded = band_code(name.rpartition(" ")[2])
    return bool(band.wavelength or is_plain or is_coded)
