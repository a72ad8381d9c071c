"""Classes with their map values, names and colours."""

from __future__ import annotations

import colorsys
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from . import limits
from .errors import CanopyError, comma_list
from .options import normalised_name, whole_number
from .stored import Stored, expect

METADATA_KEY = "CANOPYMAP_LEGEND"

_PALETTE = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#7f3c8d"),
    *("#a6d854", "#8c564b", "#17becf", "#f4a6a0", "#3b3b98", "#bcbd22", "#00563f", "#c7b3e5"),
)
_LEVELS = {
    3: ("#fde725", "#21918c", "#440154"),
    4: ("#fde725", "#35b779", "#31688e", "#440154"),
    5: ("#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"),
}
# A map whose water is orange misleads at a glance.
_CUSTOMARY = {
    r"water|lakes?|rivers?|sea|eau|agua|wasser|水体?": "#2f74c0",
    r"forests?|woodland|trees?|forêt|bosque|wald|森林": "#1b6b35",
    r"urban|developed|built[- ]?up|buildings?|urbain": "#c8403a",
    r"grass|grassland|herbaceous|pasture|meadow|prairie": "#b5d96a",
    r"agriculture|crops?|cropland|farmland": "#f0cd4f",
    r"shrubs?|shrubland|scrub": "#8f8a3c",
    r"bare|bare soil|soil|sand|sediment": "#cfb08c",
}


@dataclass(frozen=True)
class MapClass(Stored):
    """One class: its pixel value in the map, its name, and its colour as #rrggbb."""

    kind = "class"
    value: int
    name: str
    colour: str

    def __post_init__(self) -> None:
        expect(re.fullmatch(r"#[0-9a-f]{6}", self.colour), "colour")
        limits.require_range("A class's value", self.value, -limits.VALUE, limits.VALUE)

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))


@dataclass(frozen=True)
class Legend(Stored):
    """The classes of a map. `rejects` adds *Unclassified*, which is not nodata."""

    kind = "legend"
    classes: tuple[MapClass, ...]
    rejects: bool = False

    def __post_init__(self) -> None:
        limits.require_range("The number of classes", len(self), 1, limits.CLASSES)
        expect(len({c.value for c in self.classes}) == len(self), "legend")

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.classes]

    @cached_property
    def dtype(self) -> np.dtype:
        values = [entry.value for entry in self.classes]
        if min(values) < 0 or max(values) > 65535:
            return np.dtype(np.int32)
        return np.dtype(np.uint8 if max(values) <= 255 else np.uint16)

    @cached_property
    def _spare_values(self) -> list[int]:
        top = int(np.iinfo(self.dtype).max)
        used = {entry.value for entry in self.classes}
        return [value for value in (0, *range(top, top - len(self) - 2, -1)) if value not in used]

    @property
    def nodata(self) -> int:
        return self._spare_values[0]

    @property
    def unclassified(self) -> MapClass:
        return MapClass(self._spare_values[1], "Unclassified", "#bdbdbd")

    @property
    def entries(self) -> tuple[MapClass, ...]:
        """Everything that the map can show."""
        return (*self.classes, self.unclassified) if self.rejects else self.classes

    @property
    def has_names(self) -> bool:
        return any(entry.name != str(entry.value) for entry in self.classes)

    def with_class(self, name: str) -> Legend:
        """One more class, at the end. A whole number is taken as its value."""
        typed = whole_number(name)
        value = max(c.value for c in self.classes) + 1 if typed is None else typed
        colour = default_colours([*self.names, name])[-1]
        return Legend((*self.classes, MapClass(value, name, colour)), self.rejects)

    def find(self, text: str) -> int | None:
        """The index of the class that a user means by this name or value."""
        key = normalised_name(text)
        named = (i for i, name in enumerate(self.names) if normalised_name(name) == key)
        value = whole_number(text)
        valued = (i for i, entry in enumerate(self.classes) if entry.value == value)
        return next(named, next(valued, None))

    def index(self, text: str) -> int:
        """Like `find`, but raise if there is no such class."""
        index = self.find(text)
        if index is None:
            known = comma_list((f"{entry.name} ({entry.value})" for entry in self.classes), 30)
            raise CanopyError(f"There is no class '{text.strip()}'. The classes are {known}.")
        return index

    def indices(self, text: str) -> list[int]:
        """Indices for one class, or for several separated by semicolons, or a range of values."""
        if self.find(text) is not None:
            return [self.index(text)]
        if normalised_name(text) == "unclassified":
            return [len(self)]
        if span := re.fullmatch(r"\s*([0-9]{1,10})\s*[-–]\s*([0-9]{1,10})\s*", text):
            low, high = int(span[1]), int(span[2])
            inside = [i for i, entry in enumerate(self.classes) if low <= entry.value <= high]
            return inside or [self.index(text)]
        parts = [part for part in text.split(";" if ";" in text else ",") if part.strip()]
        several = parts and parts != [text]
        return [i for part in parts for i in self.indices(part)] if several else [self.index(text)]

    def to_values(self, indices: np.ndarray) -> np.ndarray:
        """Map values for class indices, where `len(self)` is unclassified and -1 is nodata."""
        values = [entry.value for entry in self.classes] + [self.unclassified.value, self.nodata]
        return np.array(values, self.dtype).take(indices, mode="wrap")

    def to_json(self) -> str:
        unclassified = self.unclassified.value if self.rejects else None
        return json.dumps({"classes": [*map(asdict, self.classes)], "unclassified": unclassified})

    @classmethod
    def from_json(cls, text: str) -> Legend:
        data = json.loads(text)
        classes = tuple(MapClass(**entry) for entry in data["classes"])
        return cls(classes, data["unclassified"] is not None)


def default_colours(names: Sequence[str]) -> list[str]:
    """Customary colours for common land covers, and distinct ones for the rest."""
    customary = dict(_CUSTOMARY)
    colours = []
    for index, name in enumerate(names):
        pattern = next((p for p in customary if re.fullmatch(p, normalised_name(name))), None)
        colours.append(customary.pop(pattern) if pattern else series_colour(index))
    return colours


def map_colours(names: Sequence[str]) -> Sequence[str]:
    """For a whole legend. A short run of bare numbers may be levels, so it goes from light to dark."""
    runs = ([str(first + n) for n in range(len(names))] for first in (0, 1))
    levels = _LEVELS.get(len(names)) if list(names) in runs else None
    return levels or default_colours(names)


def series_colour(index: int) -> str:
    if index < len(_PALETTE):
        return _PALETTE[index]
    rgb = colorsys.hls_to_rgb(index * 0.618034 % 1, 0.35 + 0.15 * (index % 3), 0.65)
    return "#" + bytes(round(255 * part) for part in rgb).hex()
