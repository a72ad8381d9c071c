"""Classes with their map values, names and colours."""

from __future__ import annotations

import colorsys
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, count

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
# The customary colours of common land covers. Each has several shades, for similar classes.
_CUSTOMARY = {
    r"water|lake|river|sea|ocean|pond|stream|reservoir|eau|agua|água|wasser|水体?": (
        "#2f74c0 #7fb8e6 #173f7a"
    ),
    r"forest|woodland|wood|tree|canopy|conifer(ous)?|broadlea(f|ved)|deciduous|evergreen|plantation"
    r"|mangrove|forêt|bosque|floresta|wald|森林": "#1b6b35 #4fa35a #0b3d24 #6b8e23",
    r"urban|developed|built|builtup|building|roof|house|settlement|town|city|village|residential"
    r"|industrial|artificial|impervious|urbain|urbano|bâti|siedlung": "#c8403a #f08a7e #7d1f1c",
    r"road|street|track|path|highway|railway|asphalt|pavement|paved|concrete|parking|route"
    r"|carretera|strasse|道路": "#6e6e6e #a3a3a3 #484848",
    r"grass|grassland|herbaceous|pasture|meadow|lawn|prairie|vegetation": "#b5d96a #7fc241 #dcedaa",
    r"agriculture|agricultural|crop|cropland|farmland|arable|field": "#f0cd4f #d9a520 #f8e9a1",
    r"shrub|shrubland|scrub|bush|heath": "#8f8a3c #b8b25f",
    r"bare|barren|soil|ground|sand|sediment|beach|rock|gravel": "#cfb08c #9c7a54 #e8d8bf",
    r"wetland|marsh|swamp|bog": "#4fb3a5 #2b7f78",
    r"snow|ice|cloud": "#f7f7f7 #dde3ea",
    r"shadow|shade|burn|burnt|burned": "#262626 #4a3030",
}
# For any other name. None is blue or green, which would suggest water or vegetation.
_NEUTRAL = (
    *("#e69f00", "#7f3c8d", "#f4a6c8", "#8c564b", "#f0e442", "#d81b60", "#c7b3e5", "#d55e00"),
    *("#4d1a45", "#ffd0a0", "#b565d8", "#8a6d00"),
)
_GENERAL_WORDS = r"\b(land|areas?|cover|bod(y|ies)|surfaces?|zones?|up|\d+)\b"
_NEGATIONS = r"\b(non?|not|dead|cleared|felled|dry|burnt|burned)\b."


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


# The first class of a change map, and of a map of one species. QGIS shows the image through them.
NO_CHANGE, NO_TARGET = MapClass(0, "Unchanged", "#ececec"), MapClass(0, "Not found", "#e8e8e0")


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
        """Values that no class has. The first is for nodata, and the second for Unclassified."""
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
        """The classes, followed by Unclassified if the map can hold it."""
        return (*self.classes, self.unclassified) if self.rejects else self.classes

    @property
    def has_names(self) -> bool:
        return any(entry.name != str(entry.value) for entry in self.classes)

    def with_class(self, name: str) -> Legend:
        """Return the legend with a new last class. A name that is a whole number is also its value."""
        typed = whole_number(name)
        value = max(c.value for c in self.classes) + 1 if typed is None else typed
        colour = next_colour(name, [entry.colour for entry in self.classes])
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
    """Distinct colours, which are the customary ones for common land covers."""
    colours: list[str] = []
    for name in names:
        colours.append(next_colour(name, colours))
    return colours


def next_colour(name: str, taken: Sequence[str]) -> str:
    """The default colour for one more class, which is not among those `taken`."""
    preferred = [*_customary(name), *_NEUTRAL] if whole_number(name) is None else []
    used = set(taken)
    return next(own for own in chain(preferred, map(series_colour, count())) if own not in used)


def _customary(name: str) -> list[str]:
    """The customary colours for a class name. The last word decides, so a forest road is a road."""
    text = re.sub(_GENERAL_WORDS, " ", re.sub(r"[\W_]+", " ", name.casefold())).strip()
    if not text or re.search(_NEGATIONS, text):
        return []
    word = text.split()[-1]
    found = (own for words, own in _CUSTOMARY.items() if re.fullmatch(f"({words})(e?s)?", word))
    return next(found, "").split()


def map_colours(names: Sequence[str]) -> Sequence[str]:
    """Colours for a whole legend. A few consecutive numbers may be ordinal, so they get a ramp."""
    runs = ([str(first + n) for n in range(len(names))] for first in (0, 1))
    levels = _LEVELS.get(len(names)) if list(names) in runs else None
    return levels or default_colours(names)


def series_colour(index: int) -> str:
    """The colour at `index` in an endless sequence of distinct colours."""
    if index < len(_PALETTE):
        return _PALETTE[index]
    rgb = colorsys.hls_to_rgb(index * 0.618034 % 1, 0.35 + 0.15 * (index % 3), 0.65)
    return "#" + bytes(round(255 * part) for part in rgb).hex()
