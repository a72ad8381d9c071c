"""Finds the bands that a saved model needs among the layers of another scene."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Callable

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..options import normalised_name
from ..raster.bands import Band, band_code, without_dates
from ..stored import Stored

if TYPE_CHECKING:
    from ..raster.scene import Scene

# Centre wavelengths within this proportion of each other are the same band of a like sensor.
_WAVELENGTH_TOLERANCE = 0.04
_COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class InputBand(Stored):
    """A band that steps know as `name`, and how to find it again.

    It was band `number` of the `count` in `layer`. There it had the name `label`, the colour tag
    `colour` and the `wavelength` in nanometres; each is empty or 0 if the file gave none.
    """

    kind = "input"
    name: str
    layer: str
    label: str
    number: int
    count: int
    colour: str = ""
    wavelength: float = 0.0

    @classmethod
    def of(cls, name: str, layer: str, band: Band, count: int) -> InputBand:
        return cls(name, layer, band.label, band.number, count, band.colour, band.wavelength or 0.0)

    @property
    def band(self) -> Band:
        return Band(self.number, self.label, self.wavelength or None, self.colour)


def find_inputs(
    inputs: Sequence[InputBand], scene: Scene, by_position: bool, context: RunContext
) -> Scene:
    """The scene, with each of the `inputs` under the name that the model knows it by."""
    from ..raster.scene import SceneBand  # needs GDAL, which reading a model does not

    by_layer: dict[str, list[InputBand]] = {}
    for band in inputs:
        by_layer.setdefault(band.layer, []).append(band)
    renamed = {} if by_position else _pair_extra_layers(by_layer, scene)
    bands = {}
    for layer, expected in by_layer.items():
        key = renamed.get(layer, layer)
        if key not in scene.layers:
            raise CanopyError(
                f"The model also needs the layer '{layer}', which gave it "
                f"{comma_list(band.name for band in expected)}. Give the same layers as in training."
            )
        given = scene.layers[key]
        if key != layer:
            context.info(f"The layer '{given.raster.name}' is used as '{_layer_name(expected)}'.")
        found = _match_bands(expected, given.bands, given.raster.name, by_position, context)
        bands.update({band.name: SceneBand(key, own) for band, own in zip(expected, found)})
    return scene.with_bands(bands)


def _layer_name(bands: Sequence[InputBand]) -> str:
    return bands[0].name.removesuffix(f": {bands[0].band.name}")


def _pair_extra_layers(by_layer: dict[str, list[InputBand]], scene: Scene) -> dict[str, str]:
    """The scene's key for each of the model's extra layers: by their names, and the rest in order."""
    wanted = {key: _layer_name(own) for key, own in by_layer.items() if key.startswith("extra")}
    given = {
        key: own.raster.layer_name for key, own in scene.layers.items() if key.startswith("extra")
    }
    by_name = {normalised_name(name): key for key, name in given.items()}
    if len(by_name) == len(given) and by_name.keys() >= set(map(normalised_name, wanted.values())):
        return {key: by_name[normalised_name(name)] for key, name in wanted.items()}
    wanted_words, given_words = _distinctive_words(wanted), _distinctive_words(given)
    alike = [(a, b) for a in wanted for b in given if wanted_words[a] & given_words[b]]
    firsts, seconds = Counter(a for a, _ in alike), Counter(b for _, b in alike)
    pairs = {a: b for a, b in alike if firsts[a] == seconds[b] == 1}
    if all(a == b for a, b in pairs.items()):
        return {}
    free = iter(key for key in given if key not in pairs.values())
    return {key: pairs.get(key) or next(free, "") for key in wanted}


def _distinctive_words(names: dict[str, str]) -> dict[str, set[str]]:
    """The words of each name that no other name has. Numbers and dates change between images."""
    words = {key: set(re.findall(r"[^\W\d_]{2,}", without_dates(n))) for key, n in names.items()}
    uses = Counter(word for own in words.values() for word in own)
    return {key: {word for word in own if uses[word] == 1} for key, own in words.items()}


def _match_bands(
    expected: Sequence[InputBand],
    found: Sequence[Band],
    raster_name: str,
    by_position: bool,
    context: RunContext,
) -> list[Band]:
    wanted, by_number = [each.band for each in expected], {band.number: band for band in found}
    fits = len(found) == expected[0].count and all(band.number in by_number for band in wanted)
    in_place = [by_number[band.number] for band in wanted] if fits else []
    if fits and by_position:
        return in_place
    keys = (
        lambda band: normalised_name(band.label),
        _undated_name,
        lambda b: band_code(b.label) or "",
    )
    candidates = [_by_key(wanted, found, in_place, key) for key in keys]
    candidates.append(_by_wavelength(wanted, found, in_place))
    for matched in filter(None, candidates):
        if not any(map(_wavelengths_differ, wanted, matched)):
            return matched
    if matched := _by_colour(wanted, found, fits):
        return matched
    # Bands go by position only where no name, and no wavelength, speaks against it.
    names = {normalised_name(band.label) for band in found} - {""}
    conflicts = (
        _wavelengths_differ(band, own)
        or (_undated_name(band) and (_undated_name(own) or normalised_name(band.label) in names))
        for band, own in zip(wanted, in_place)
        if _undated_name(band) != _undated_name(own) or _wavelengths_differ(band, own)
    )
    if fits and not any(conflicts):
        if any(bool(band.label) != bool(own.label) for band, own in zip(wanted, in_place)):
            context.warn(f"Band names are missing, so the bands of '{raster_name}' go by position.")
        return in_place
    advice = " If they are the same bands in the same order, tick 'Match bands by position'."
    raise CanopyError(
        f"The bands of '{raster_name}' do not match the model. Expected, of "
        f"{counted(expected[0].count, 'band')}: {comma_list(map(_described, wanted), 30)}. "
        f"Found: {comma_list(map(_described, found), 30)}.{advice if fits else ''}"
    )


def _undated_name(band: Band) -> str:
    name = without_dates(band.label)
    return name if band.wavelength else " ".join(re.sub(r"\b(19|20)\d\d\b", "", name).split())


def _by_key(
    wanted: Sequence[Band], found: Sequence[Band], in_place: list[Band], key: Callable[[Band], str]
) -> list[Band]:
    """The bands with the wanted keys, or none. A key that repeats, as on several dates, goes in order."""
    keys = [key(band) for band in wanted]
    if not all(keys):
        return []
    if keys == [key(band) for band in in_place]:
        return in_place
    offered = {own: [band for band in found if key(band) == own] for own in set(keys)}
    if any(len(offered[own]) != count for own, count in Counter(keys).items()):
        return []
    return [offered[own].pop(0) for own in keys]


def _by_wavelength(
    wanted: Sequence[Band], found: Sequence[Band], in_place: list[Band]
) -> list[Band]:
    known = [(band.wavelength, band) for band in found if band.wavelength]
    lengths = [band.wavelength for band in wanted if band.wavelength]
    if not known or len(lengths) < len(wanted):
        return []
    nearest = [min(known, key=lambda pair: abs(pair[0] - length))[1] for length in lengths]
    if len({band.number for band in nearest}) == len(wanted):
        return nearest
    # Several dates repeat their wavelengths.
    return in_place if all(band.wavelength for band in in_place) else []


def _by_colour(wanted: Sequence[Band], found: Sequence[Band], fits: bool) -> list[Band]:
    """By colour tags, or by names that are colours. A band with neither keeps its position."""

    def key(band: Band) -> str:
        colour = normalised_name(band.label) if band.label else band.colour
        return colour if colour in _COLOURS else f"{band.number}" if fits else ""

    coloured = [band for band in wanted if key(band) in _COLOURS]
    matched = _by_key(wanted, found, [], key) if coloured else []
    named_apart = any(
        key(band) not in _COLOURS
        and band.label
        and own.label
        and normalised_name(band.label) != normalised_name(own.label)
        for band, own in zip(wanted, matched)
    )
    return [] if named_apart else matched


def _wavelengths_differ(first: Band, second: Band) -> bool:
    if not (first.wavelength and second.wavelength):
        return False
    return abs(first.wavelength / second.wavelength - 1) > _WAVELENGTH_TOLERANCE


def _described(band: Band) -> str:
    return f"{band.name} ({band.wavelength:.0f} nm)" if band.wavelength else band.name
