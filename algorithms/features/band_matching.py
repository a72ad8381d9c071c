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

# Central wavelengths within this proportion of each other count as the same band.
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
        matched = match_bands(expected, given.bands, given.raster.name, by_position, context)
        bands.update({band.name: SceneBand(key, match) for band, match in zip(expected, matched)})
    return scene.with_bands(bands)


def _layer_name(bands: Sequence[InputBand]) -> str:
    return bands[0].name.removesuffix(f": {bands[0].band.name}")


def _pair_extra_layers(by_layer: dict[str, list[InputBand]], scene: Scene) -> dict[str, str]:
    """The scene's key for each of the model's extra layers: by their names, and the rest in order."""
    wanted = {key: _layer_name(bands) for key, bands in by_layer.items() if key.startswith("extra")}
    given = {k: v.raster.layer_name for k, v in scene.layers.items() if k.startswith("extra")}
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
    uses = Counter(word for name_words in words.values() for word in name_words)
    unique = {word for word, count in uses.items() if count == 1}
    return {key: name_words & unique for key, name_words in words.items()}


def match_bands(
    expected: Sequence[InputBand],
    available: Sequence[Band],
    raster_name: str,
    by_position: bool,
    context: RunContext,
) -> list[Band]:
    """Find each expected band by its name, code, wavelength or colour, or else by its position."""
    wanted, by_number = [each.band for each in expected], {band.number: band for band in available}
    fits = len(available) == expected[0].count and all(band.number in by_number for band in wanted)
    positional = [by_number[band.number] for band in wanted] if fits else []
    if fits and by_position:
        return positional
    keys = (lambda b: normalised_name(b.label), _undated_name, lambda b: band_code(b.label) or "")
    candidates = [_by_key(wanted, available, positional, key) for key in keys]
    candidates.append(_by_wavelength(wanted, available, positional))
    for matched in filter(None, candidates):
        if not any(map(wavelengths_differ, wanted, matched)):
            return matched
    if matched := _by_colour(wanted, available, fits):
        return matched
    # Bands are matched by position only if no name and no wavelength contradicts it.
    names = {normalised_name(band.label) for band in available} - {""}

    def conflict(band: Band, other: Band) -> bool:
        name, other_name = _undated_name(band), _undated_name(other)
        is_elsewhere = normalised_name(band.label) in names
        names_differ = name and name != other_name and (other_name or is_elsewhere)
        return bool(names_differ) or wavelengths_differ(band, other)

    if fits and not any(map(conflict, wanted, positional)):
        if any(bool(band.label) != bool(other.label) for band, other in zip(wanted, positional)):
            context.warn(
                f"Band names are missing, so the bands of '{raster_name}' are matched by position."
            )
        return positional
    advice = " If they are the same bands in the same order, tick 'Match bands by position'."
    raise CanopyError(
        f"The bands of '{raster_name}' do not match the model. Expected, of "
        f"{counted(expected[0].count, 'band')}: {comma_list(map(_described, wanted), 30)}. "
        f"Found: {comma_list(map(_described, available), 30)}.{advice if fits else ''}"
    )


def _undated_name(band: Band) -> str:
    name = without_dates(band.label)
    return name if band.wavelength else " ".join(re.sub(r"\b(19|20)\d\d\b", "", name).split())


def _by_key(
    wanted: Sequence[Band],
    available: Sequence[Band],
    positional: list[Band],
    key: Callable[[Band], str],
) -> list[Band]:
    """The bands with the wanted keys, or an empty list. Repeated keys are matched in order."""
    keys = [key(band) for band in wanted]
    if not all(keys):
        return []
    if keys == [key(band) for band in positional]:
        return positional
    offered = {value: [band for band in available if key(band) == value] for value in set(keys)}
    if any(len(offered[value]) != count for value, count in Counter(keys).items()):
        return []
    return [offered[value].pop(0) for value in keys]


def _by_wavelength(
    wanted: Sequence[Band], available: Sequence[Band], positional: list[Band]
) -> list[Band]:
    known = [(band.wavelength, band) for band in available if band.wavelength]
    lengths = [band.wavelength for band in wanted if band.wavelength]
    if not known or len(lengths) < len(wanted):
        return []
    nearest = [min(known, key=lambda pair: abs(pair[0] - length))[1] for length in lengths]
    if len({band.number for band in nearest}) == len(wanted):
        return nearest
    # Several dates repeat their wavelengths.
    return positional if all(band.wavelength for band in positional) else []


def _by_colour(wanted: Sequence[Band], available: Sequence[Band], fits: bool) -> list[Band]:
    """By colour tags, or by names that are colours. A band with neither keeps its position."""

    def key(band: Band) -> str:
        colour = normalised_name(band.label) if band.label else band.colour
        return colour if colour in _COLOURS else f"{band.number}" if fits else ""

    coloured = [band for band in wanted if key(band) in _COLOURS]
    matched = _by_key(wanted, available, [], key) if coloured else []
    labels = [(a.label, b.label) for a, b in zip(wanted, matched) if key(a) not in _COLOURS]
    names_differ = any(a and b and normalised_name(a) != normalised_name(b) for a, b in labels)
    return [] if names_differ else matched


def wavelengths_differ(first: Band, second: Band) -> bool:
    if not (first.wavelength and second.wavelength):
        return False
    return abs(first.wavelength / second.wavelength - 1) > _WAVELENGTH_TOLERANCE


def _described(band: Band) -> str:
    return f"{band.name} ({band.wavelength:.0f} nm)" if band.wavelength else band.name
