"""The classes of a training layer: those with sites, and those that only its style has so far."""

from __future__ import annotations

from functools import partial
from typing import Callable

from qgis.core import QgsVectorLayer
from qgis.PyQt import QtGui, QtWidgets, sip

from ..algorithms import limits
from ..algorithms.errors import CanopyError
from ..algorithms.legend import next_colour
from ..algorithms.samples.labels import Key, label_key, label_text
from ..processing_provider.layers import class_styles, is_styled_by
from . import training_layer
from .class_style import EARLIER_STYLE, ClassEntry, replace_category, style_by_class

Undo = Callable[[], None]
Follow = Callable[[Key, object], Undo]
# Qt 6 moved QUndoCommand from QtWidgets to QtGui.
_UndoCommand = getattr(QtGui, "QUndoCommand", None) or QtWidgets.QUndoCommand  # type: ignore[attr-defined]


class Classes:
    """Edits a layer's classes. `drawn` lists those that had sites when the layer was last read.

    `follow` gives a class's corrections a new label, or None. It returns a function that undoes it.
    """

    def __init__(self, layer: QgsVectorLayer, field: str, follow: Follow) -> None:
        self.layer, self.field, self._follow = layer, field, follow
        self.drawn: list[ClassEntry] = []

    def entries(self) -> list[ClassEntry]:
        """All classes, in the style's order so that each keeps its number key."""
        drawn = {entry.key: entry for entry in self.drawn}
        styled: dict[Key, ClassEntry] = {}
        for label, text, colour in class_styles(self.layer, self.field):
            key = label_key(label)
            name = (isinstance(key, int) and text.strip()) or label_text(label)
            if key != "":
                known = drawn.get(key, ClassEntry(label, name, colour))
                styled.setdefault(key, known._replace(label=label, name=name, colour=colour))
        return [*styled.values(), *(entry for key, entry in drawn.items() if key not in styled)]

    def add(self, name: str) -> ClassEntry:
        entries = self.entries()
        limits.require_range("The number of classes", len(entries) + 1, 1, limits.CLASSES)
        name = self._valid_name(name, entries)
        colour = next_colour(name, [entry.colour for entry in entries])
        entry = ClassEntry(
            self._new_code(name) if self._has_numeric_codes() else name, name, colour
        )
        self._restyle(entry.key, entry)
        return entry

    def recolour(self, entry: ClassEntry, colour: str) -> None:
        self._restyle(entry.key, entry._replace(colour=colour))

    def rename(self, entry: ClassEntry, name: str) -> ClassEntry:
        """A class with a numeric code keeps it, and only its legend text changes."""
        name = self._valid_name(name, [other for other in self.entries() if other.key != entry.key])
        if self._has_numeric_codes():
            self._restyle(entry.key, entry._replace(name=name))
            return entry
        renamed = entry._replace(label=name, name=name)
        self._move(f"Rename {entry.name}", entry, renamed, renamed)
        return renamed

    def merge(self, entry: ClassEntry, into: ClassEntry) -> ClassEntry:
        self._move(f"Merge {entry.name} into {into.name}", entry, into, None)
        return into

    def delete(self, entry: ClassEntry) -> None:
        self._move(f"Delete {entry.name}", entry, None, None)

    def _move(
        self, title: str, entry: ClassEntry, target: ClassEntry | None, styled: ClassEntry | None
    ) -> None:
        """Moves a class's sites to `target`, and replaces its category with `styled`. None deletes."""
        layer, field = self.layer, self.field
        ids = training_layer.sites_of(layer, field, entry.key)
        with training_layer.undoable(layer, title):
            if target:
                training_layer.relabel(layer, field, ids, target.label)
            else:
                training_layer.delete(layer, ids)
            follow = partial(self._follow, entry.key, target.label if target else None)
            restyle = _Restyle(layer, field, entry, styled, follow)
            layer.undoStack().push(restyle)
            sip.transferto(restyle, restyle)  # or Python frees it before Undo calls it
        self.drawn = [other for other in self.drawn if other.key != entry.key]

    def _restyle(self, key: Key, entry: ClassEntry) -> None:
        if not is_styled_by(self.layer, self.field):
            if self.layer.renderer().type() != "singleSymbol":
                self.layer.styleManager().addStyleFromLayer(EARLIER_STYLE)
            style_by_class(self.layer, self.field, self.entries())
        replace_category(self.layer, key, entry)

    def _has_numeric_codes(self) -> bool:
        keys = [entry.key for entry in self.entries()]
        numeric = self.layer.fields().field(self.field).isNumeric()
        return numeric or (bool(keys) and all(isinstance(key, int) for key in keys))

    def _new_code(self, name: str) -> object:
        codes = [entry.key for entry in self.entries() if isinstance(entry.key, int)]
        typed = label_key(name)
        code = typed if isinstance(typed, int) and typed not in codes else max(codes, default=0) + 1
        return code if self.layer.fields().field(self.field).isNumeric() else str(code)

    def _valid_name(self, typed: str, others: list[ClassEntry]) -> str:
        name, width = label_text(typed), self.layer.fields().field(self.field).length()
        if not name:
            raise CanopyError("Type a name for the class.")
        if any(label_key(name) == label_key(other.name) for other in others):
            raise CanopyError(
                f"There is already a class '{name}'. To join two classes, merge them."
            )
        if not self._has_numeric_codes() and 0 < width < len(name.encode()):
            raise CanopyError(f"'{name}' is too long for the field '{self.field}' (width {width}).")
        return name


class _Restyle(_UndoCommand):  # type: ignore[misc, valid-type]
    """Undo brings a class's category and corrections back along with its sites."""

    def __init__(
        self,
        layer: QgsVectorLayer,
        field: str,
        old: ClassEntry,
        new: ClassEntry | None,
        follow: Callable[[], Undo],
    ) -> None:
        super().__init__()
        self._follow = follow
        self._layer, self._field, self._old, self._new = layer, field, old, new
        self._position: int | None = None

    def redo(self) -> None:
        self._unfollow = self._follow()
        if is_styled_by(self._layer, self._field):
            self._position = replace_category(self._layer, self._old.key, self._new)

    def undo(self) -> None:
        self._unfollow()
        if is_styled_by(self._layer, self._field):
            key = (self._new or self._old).key
            replace_category(self._layer, key, self._old, self._position)
