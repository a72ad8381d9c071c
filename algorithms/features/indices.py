"""Spectral indices, and the names that formulas and rules may use."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from ..errors import CanopyError, comma_list
from ..options import choose, normalised_name, unique_names
from ..raster.bands import UNCHANGED, band_code, pick_bands
from ..sensors import INDICES, NEED_REFLECTANCE, NORMALISED, ON_REQUEST, ROLES, VISIBLE_ONLY
from .builder import RecipeBuilder
from .formula import Formula
from .radiometry import Calibrator, Radiometry
from .roles import identity, roles_by_date
from .spectra import Reflectance

_NORMALISED_DIFFERENCE = re.compile(
    r"\( v0 - v1 \) / \( (v0 \+ v1|v1 \+ v0) \)( [<>]=? [- \d.e]+)?"
)
_ROLE_WORDS = {"n": "nir", "r": "red", "g": "green", "b": "blue", "s": "swir1", "swir": "swir1"}
_ROLE_WORDS.update({f"{stem}{n}": f"rededge{n}" for stem in ("e", "re") for n in (1, 2, 3)})
_ROLE_WORDS.update({"rededge": "rededge1", **{role: role for role in ROLES}})


class Vocabulary:
    """Turns the words of a formula into bands of a recipe, adding the steps that they need."""

    def __init__(self, builder: RecipeBuilder, radiometry: Radiometry | None = None) -> None:
        self._builder, self._radiometry = builder, radiometry or Radiometry()
        self._bands = {name: builder.scene.bands[name].band for name in builder.image_bands}
        self._calibrator = Calibrator(builder, self._radiometry)
        self._defined: dict[str, str] = {}
        # The names of the user's formulas, which no built-in step may take.
        self._reserved: set[str] = set()
        self._as_reflectance: dict[str, str] = {}
        self._checked_dates: set[str] = set()

    @cached_property
    def dates(self) -> dict[str, dict[str, str]]:
        """Each date's bands by role. One image, or a date chosen by its bands, is called ''."""
        numbered = self._builder.scene.numbered
        typed = {
            role: self._only(pick_bands(text, numbered, f"The {role} band"), text)
            for role, text in self._radiometry.roles.items()
        }
        dates = roles_by_date(self._bands, self._radiometry.sensor)
        if not typed:
            return dates
        chosen = [r for r in dates.values() if len(dates) == 1 or {*typed.values()} & {*r.values()}]
        detected = chosen[0] if len(chosen) == 1 else {}
        return {"": {**{r: n for r, n in detected.items() if n not in typed.values()}, **typed}}

    def role(self, role: str, date: str | None = None) -> str:
        """The band with this role. Without a `date`, only one date may have such a band."""
        dates = list(self.dates.values()) if date is None else [self.dates[date]]
        names = [roles[role] for roles in dates if role in roles]
        if not names:
            raise CanopyError(
                f"Which band is {role}? Nothing in the names, wavelengths or colour tags of "
                f"{comma_list(self._bands)} says so. Choose a sensor, or set that band."
            )
        return self.reflectance(self._only(names, role))

    def indices(self, names: Sequence[str]) -> list[str]:
        """These indices, for each date that has their bands."""
        dates = {index: self._dates_with(index) for index in map(_index_name, names)}
        return [self._index(index, d) for d in self.dates for index in dates if d in dates[index]]

    def possible_indices(self) -> list[str]:
        """The default indices that this image's bands allow, for each date."""
        made, skipped = [], []
        for date, roles in self.dates.items():
            self._calibrator.sample(list(roles.values()) if "nir" in roles else [])
            for name in (name for name in INDICES if name not in ON_REQUEST):
                if not roles.keys() >= _roles_of(name) or (name in VISIBLE_ONLY and "nir" in roles):
                    continue
                if name in NEED_REFLECTANCE and not self._is_reflectance(name, date):
                    skipped.append(name)
                else:
                    made.append(self._index(name, date))
        if skipped:
            left_out = comma_list(dict.fromkeys(skipped))
            self._builder.context.warn(f"Skipped because the image is not reflectance: {left_out}.")
        return made or self.indices(["NDVI"])

    def formula(self, name: str, text: str) -> str:
        """Add a formula and return its band's name. Later formulas may use `name`."""
        key = normalised_name(name)
        if key in self._defined:
            raise CanopyError(f"Two formulas are called '{name}'.")
        self._reserved.add(key)
        step = Formula.read(name, text, self.resolve)
        is_difference = _NORMALISED_DIFFERENCE.fullmatch(step.expression)
        if is_difference and all(map(self._is_optical_band, step.inputs)):
            step = replace(step, non_negative=True)
        self._defined[key] = self._add(step, self._reserved - {key})
        return self._defined[key]

    def formulas(self, text: str) -> list[str]:
        """Add one formula for each line, written as `name = formula` or as the formula alone."""
        pairs = []
        for line in filter(None, map(str.strip, re.split(r"[\n;]", text))):
            named = re.fullmatch(r"(\w[\w ]*?)\s*=(?!=)(.*)", line)
            pairs.append((named[1], named[2]) if named else (line, line))
        self._reserved.update(normalised_name(name) for name, _ in pairs)
        return [self.formula(*pair) for pair in pairs]

    def resolve(self, word: str) -> str:
        """Return the band that a word means. Earlier formulas come first, then band names."""
        key, scene = normalised_name(word), self._builder.scene
        band_names = {normalised_name(name): name for name in scene.bands}
        if key in self._defined:
            return self._defined[key]
        if key in band_names:
            return self.reflectance(band_names[key])
        if key in _ROLE_WORDS:
            return self.role(_ROLE_WORDS[key])
        date, _, last = key.rpartition(": ")
        if last in map(normalised_name, INDICES):
            name = _index_name(last)
            dates = [each for each in self._dates_with(name) if date in ("", normalised_name(each))]
            if dates:
                self._only([_dated(name, each) for each in dates], word)
                return self._index(name, dates[0])
        if band := self._by_code_or_number(key):
            return self.reflectance(band)
        if re.fullmatch(r"pc\d+", key):
            return self._builder.pick(word, word, self._builder.image_bands)[0]
        raise CanopyError(
            f"'{word}' is not a band, role or index. Use a band's name in quotes "
            f"({comma_list(scene.bands)}), its number as band1, a role such as nir, or an index."
        )

    def reflectance(self, band: str) -> str:
        """The band after its scale and offset, or the band itself if it has none."""
        if band not in self._as_reflectance:
            scaling, made = self._calibrator.scaling(band), band
            self._require_no_hidden_offset(band)
            if scaling != UNCHANGED:
                product = self._builder.scene.bands[band].band.calibration
                follows_product = product in (None, scaling)
                step = Reflectance((band,), f"{band} as reflectance", *scaling, follows_product)
                made = self._add(step, self._reserved)
            self._as_reflectance[band] = made
        return self._as_reflectance[band]

    def _require_no_hidden_offset(self, band: str) -> None:
        dates = {}
        with suppress(CanopyError):  # a formula on band names needs no roles
            dates = self.dates
        for date, roles in dates.items():
            if band in roles.values() and date not in self._checked_dates:
                self._checked_dates.add(date)
                self._calibrator.require_no_hidden_offset(roles)

    def _by_code_or_number(self, key: str) -> str | None:
        numbered = self._builder.scene.numbered
        if number := re.fullmatch(r"band ?(\d+)", key):
            return pick_bands(number[1], numbered, key)[0]
        if not re.fullmatch(r"b\d+a?", key):
            return None
        code = band_code(key)
        names = [name for name, band in self._bands.items() if identity(band)[1] == code]
        if len(names) > 1 and len(self.dates) == 1:  # one band at two resolutions, or a chosen date
            names = [name for name in names if name in self.dates[""].values()] or names
        # Where bands are named like B4, b1 could mean either, so only band1 is a number.
        is_number = key[1:].isdigit() and not any(band_code(b.label) for b in self._bands.values())
        if is_number and (not names or int(key[1:]) in numbered):
            names += pick_bands(key[1:], numbered, key)
        return self._only(list(dict.fromkeys(names)), key) if names else None

    @staticmethod
    def _only(names: Sequence[str], word: str) -> str:
        """The one band that `word` means. Raise if it could mean several."""
        if len(names) > 1:
            raise CanopyError(
                f"'{word}' could mean any of {comma_list(names)}. In a formula or a rule, write one of "
                f'these names in quotes, such as "{names[-1]}". Otherwise set the bands of one '
                "date, or give an image of one date."
            )
        return names[0]

    def _dates_with(self, index: str) -> list[str]:
        """The dates that have the index's bands, or else the first, so that `role` can raise."""
        dates = [date for date, roles in self.dates.items() if roles.keys() >= _roles_of(index)]
        return dates or list(self.dates)[:1]

    def _index(self, name: str, date: str) -> str:
        step = Formula.read(_dated(name, date), INDICES[name], partial(self.role, date=date))
        if name in NEED_REFLECTANCE and not self._is_reflectance(name, date):
            raise CanopyError(
                f"{name} needs reflectance from 0 to 1, and this image holds other numbers. Run "
                "'Convert to reflectance' first, or set the reflectance scale, such as 0.0001."
            )
        return self._add(replace(step, non_negative=name in NORMALISED), self._reserved)

    def _add(self, step: Formula | Reflectance, reserved: Collection[str]) -> str:
        """Add a step, or reuse an equal one. It is renamed if its name is taken or `reserved`."""
        steps = self._builder.reader.steps
        names = [step.name, f"{step.name} (computed)"]
        for earlier in steps:
            if type(earlier) is type(step) and earlier.inputs == step.inputs:
                (name,) = earlier.names
                same = _settings(earlier) == _settings(step)
                if same and name in names and normalised_name(name) not in reserved:
                    return name
        taken = [*self._builder.scene.bands, *reserved, *(n for s in steps for n in s.names)]
        name = step.name
        # Principal components take their names only when a formula first asks for them.
        if normalised_name(name) in map(normalised_name, taken) or re.fullmatch(r"PC\d+", name):
            name = unique_names([*taken, names[1]])[-1]
        return self._builder.add(replace(step, name=name))[0]

    def _is_optical_band(self, name: str) -> bool:
        """Whether a step's input is a reflectance band, and not a signed one such as decibels."""
        if name not in self._builder.scene.bands:
            return name in self._as_reflectance.values()
        with suppress(CanopyError):
            return any(name in roles.values() for roles in self.dates.values())
        return False

    def _is_reflectance(self, index: str, date: str) -> bool:
        calibrator, bands = self._calibrator, [self.dates[date][r] for r in _roles_of(index)]
        return self._radiometry.scale is not None or all(
            calibrator.product_calibration(name) not in (None, UNCHANGED)
            or calibrator.is_fraction(name)
            for name in bands
        )


def _index_name(typed: str) -> str:
    return choose(typed, INDICES, "Index")


def _roles_of(index: str) -> set[str]:
    return set(re.findall(r"[a-z]\w+", INDICES[index]))


def _dated(index: str, date: str) -> str:
    return f"{date}: {index}" if date else index


def _settings(step: object) -> dict[str, object]:
    return {key: value for key, value in vars(step).items() if key not in ("name", "_evaluate")}
