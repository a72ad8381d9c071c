"""Finds which band of one image is the same as a band of another."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ..context import RunContext
from ..errors import CanopyError, comma_list
from ..features.band_matching import InputBand, match_bands, wavelengths_differ
from ..features.roles import roles_of
from ..raster.bands import Band, without_dates


def pair_bands(
    wanted: Sequence[Band],
    available: Sequence[Band],
    name: str,
    by_position: bool,
    context: RunContext,
) -> list[tuple[Band, Band]]:
    """Pair each wanted band with the same band of the image `name`, if that image has one.

    Bands are matched as for a saved model. If that fails, as it does between two sensors, each is
    matched by its role, its name or its wavelength. The list is empty if none can be matched.
    """
    wanted_roles, available_roles = (
        {band.number: role for role, band in roles_of(bands).items()}
        for bands in (wanted, available)
    )

    def same_role(first: Band, second: Band) -> bool | None:
        roles = wanted_roles.get(first.number), available_roles.get(second.number)
        return roles[0] == roles[1] if all(roles) else None

    if by_position:
        return list(zip(wanted, available)) if len(wanted) == len(available) else []
    with suppress(CanopyError):
        inputs = [InputBand.of(band.name, "", band, len(wanted)) for band in wanted]
        pairs = list(zip(wanted, match_bands(inputs, available, name, False, context)))
        # B4 is red on Landsat 8, and near infrared on Landsat 7.
        if all(same_role(*pair) is not False for pair in pairs):
            return pairs

    def same_band(first: Band, second: Band) -> bool:
        if same_role(first, second) is False or wavelengths_differ(first, second):
            return False
        label = without_dates(first.label)
        is_named_alike = label and label == without_dates(second.label)
        return bool((first.wavelength and second.wavelength) or is_named_alike)

    found: dict[Band, Band] = {}
    for matches in (same_role, same_band):
        for band in (band for band in wanted if band not in found):
            free = [b for b in available if b not in found.values() and matches(band, b)]
            distances = [abs((b.wavelength or 0) - (band.wavelength or 0)) for b in free]
            if free:
                found[band] = free[distances.index(min(distances))]
    return [(band, found[band]) for band in wanted if band in found]


def band_list(bands: Sequence[Band]) -> str:
    return comma_list((band.name for band in bands), 30)
