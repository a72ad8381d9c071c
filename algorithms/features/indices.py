"""Spectral indices, and the names that formulas and rules may use."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..errors import CanopyError, listed
from ..options import choose, folded
from ..raster.bands import pick_bands
from ..sensors import FROM_THE_FILE, INDICES, NEED_REFLECTANCE, ROLES, VISIBLE_ONLY
from .builder import RecipeBuilder
from .formula import Formula
from .roles import band_code, find_roles

_ROLE_WORDS = {"n": "nir", "r": "red", "g": "green", "b": "blue", "s": "swir1", "swir": "swir1"}
_ROLE_WORDS.update({f"{stem}{n}": f"rededge{n}" for stem in ("e", "re") for n in (1, 2, 3)})
_ROLE_WORDS.update({"rededge": "rededge1", **{role: role for role in ROLES}})


@dataclass(frozen=True)
class Radiometry:
    """What the user says of the bands. Reflectance is value × `scale` + `offset`.

    `roles` holds a typed band for each role that the file does not settle.
    """

    sensor: str = FROM_THE_FILE
    roles: Mapping[str, str] = field(default_factory=dict)
    scale: float | None = None
    offset: float = 0.0


class Vocabulary:
    """Turns the words of a formula into bands of a recipe, adding the steps that they need."""

    def __init__(self, builder: RecipeBuilder, radiometry: Radiometry | None = None) -> None:
        self._builder, self._radiometry = builder, radiometry or Radiometry()
        self._bands = {name: builder.scene.bands[name].band for name in builder.image_bands}
        self._defined: dict[str, str] = {}
        if self._radiometry.scale is not None and self._radiometry.scale <= 0:
            raise CanopyError("The reflectance scale must be above 0, such as 0.0001.")

    @cached_property
    def roles(self) -> dict[str, str]:
        numbered = self._builder.scene.numbered
        typed = {
            role: pick_bands(text, numbered, f"The {role} band")[0]
            for role, text in self._radiometry.roles.items()
        }
        found = find_roles(self._bands, self._radiometry.sensor)
        return {
            **{role: name for role, name in found.items() if name not in typed.values()},
            **typed,
        }

    def role(self, role: str) -> str:
        if role not in self.roles:
            raise CanopyError(
                f"Which band is {role}? Nothing in the names, wavelengths or colour tags of "
                f"{listed(self._bands)} says so. Choose a sensor, or set that band."
            )
        return self._scaled(self.roles[role])

    def index(self, name: str) -> str:
        name = choose(name, INDICES, "Index")
        if name in NEED_REFLECTANCE and not self._is_reflectance:
            raise CanopyError(
                f"{name} needs reflectance from 0 to 1, and this image holds other numbers. Run "
                "'Convert to reflectance' first, or set the reflectance scale and offset "
                "(0.0001 and -0.1 for Sentinel-2 since 2022)."
            )
        return self._add(Formula.read(self._unused(name), INDICES[name], self.role))

    def possible_indices(self) -> list[str]:
        """All that this image's bands allow."""
        names = [
            name
            for name, text in INDICES.items()
            if self.roles.keys() >= set(re.findall(r"[a-z]\w+", text))
            and not (name in VISIBLE_ONLY and "nir" in self.roles)
        ]
        if NEED_REFLECTANCE.intersection(names) and not self._is_reflectance:
            skipped = listed(name for name in names if name in NEED_REFLECTANCE)
            self._builder.progress.warn(f"Left out, as the image is not reflectance: {skipped}.")
            names = [name for name in names if name not in NEED_REFLECTANCE]
        return [self.index(name) for name in names or ["NDVI"]]

    def formula(self, name: str, text: str) -> str:
        """Later formulas may use `name`."""
        if folded(name) in self._defined:
            raise CanopyError(f"Two formulas are called '{name}'.")
        made = self._add(Formula.read(self._unused(name), text, self.resolve))
        self._defined[folded(name)] = made
        return made

    def formulas(self, text: str) -> list[str]:
        """One a line, each as `name = formula` or just the formula."""
        made = []
        for line in filter(None, map(str.strip, re.split(r"[\n;]", text))):
            named = re.fullmatch(r"(\w[\w ]*?)\s*=(?!=)(.*)", line)
            made.append(self.formula(*named.groups()) if named else self.formula(line, line))
        return made

    def resolve(self, word: str) -> str:
        """A band's own name comes before any other meaning."""
        key, scene = folded(word), self._builder.scene
        own = {folded(name): name for name in scene.bands}
        codes = {band_code(band.label): name for name, band in reversed(self._bands.items())}
        codes.pop(None, None)
        if key in self._defined:
            return self._defined[key]
        if key in own:
            return self._scaled(own[key])
        if key in _ROLE_WORDS:
            return self.role(_ROLE_WORDS[key])
        if key in map(folded, INDICES):
            return self.index(word)
        if re.fullmatch(r"b\d+a?", key) and band_code(key) in codes:
            return self._scaled(codes[band_code(key)])
        # Where bands are named like B4, b1 could mean either, so only band1 is a number.
        if number := re.fullmatch(r"band ?(\d+)" if codes else r"(?:b|band ?)(\d+)", key):
            return self._scaled(pick_bands(number[1], scene.numbered, word)[0])
        if re.fullmatch(r"pc\d+", key):
            return self._builder.pick(word, word, self._builder.image_bands)[0]
        raise CanopyError(
            f"'{word}' is no band, role or index. Use a band's name in quotes "
            f"({listed(scene.bands)}), its number as band1, a role such as nir, or an index."
        )

    def _add(self, step: Formula) -> str:
        return self._builder.add(step)[0]

    def _unused(self, name: str) -> str:
        """A layer may already bring a band called NDVI, and a user may define their own."""
        taken = {*map(folded, self._builder.scene.bands), *self._defined}
        return f"{name} (computed)" if folded(name) in taken else name

    def _scaled(self, band: str) -> str:
        scale, offset = self._radiometry.scale or 1.0, self._radiometry.offset
        if (scale, offset) == (1, 0) or band not in self._bands:
            return band
        return self._add(Formula((band,), f"{band} as reflectance", f"v0 * {scale!r} + {offset!r}"))

    @cached_property
    def _is_reflectance(self) -> bool:
        bands = list(dict.fromkeys(self.roles.values())) or list(self._bands)
        return self._radiometry.scale is not None or looks_like_reflectance(self._builder, bands)


def looks_like_reflectance(builder: RecipeBuilder, bands: Sequence[str]) -> bool:
    """Nearly all values lie from a little under 0 to a little over 1."""
    counts = builder.scan(bands, lambda v: (((v < -0.2) | (v > 1.6)).sum(), v.size))
    return sum(int(outside) for outside, _ in counts) < 0.02 * sum(size for _, size in counts)
