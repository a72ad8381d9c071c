"""The points of a validation sample: their order, their classes, and saving their labels."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
from qgis.core import QgsPointXY, QgsProcessingUtils, QgsProject, QgsVectorLayer

from ..algorithms.assessment.stratified import adjust
from ..algorithms.errors import CanopyError, counted
from ..algorithms.options import UNSURE
from ..algorithms.samples.labels import label_key, label_text
from ..algorithms.samples.sites import SiteLayer, site_fields
from ..algorithms.samples.spelling import intended_name
from ..algorithms.samples.strata import listed_strata
from ..processing_provider import layers
from ..processing_provider.sample_style import offer_classes, offered_classes
from . import training_layer


class SamplePoints:
    """`position` indexes `sites`, and equals their number after the last point."""

    def __init__(self, layer: QgsVectorLayer) -> None:
        self.layer, crs = layer, layer.crs()
        self._field, self._count = layer.fields().lookupField("reference"), layer.featureCount()
        fields = site_fields(
            [layer.fields().at(self._field).name(), "", ""], layer.fields().names(), ""
        )
        context = QgsProject.instance().transformContext()
        sites = layers.sites(layer.getFeatures(), fields, crs, crs, context)
        # A file may have been sorted by class. This order is random, and the same every time.
        self.sites = sorted(
            (site for site in sites if site.wkb),
            key=lambda site: hashlib.sha256(str(site.id).encode()).digest(),
        )
        self.classes = self._list_classes()
        self.position = self._next_unlabelled(0)
        self._visited: list[int] = []

    @property
    def finished(self) -> bool:
        return self.position >= len(self.sites)

    @property
    def label(self) -> str:
        return "" if self.finished else label_text(self.sites[self.position].label)

    @property
    def unlabelled(self) -> int:
        return sum(not label_text(site.label) for site in self.sites)

    def is_current(self) -> bool:
        """Whether the layer still has these points, with their labels in the same field."""
        same_field = self.layer.fields().lookupField("reference") == self._field
        return same_field and self.layer.featureCount() == self._count

    def location(self) -> QgsPointXY:
        """The current point, in the layer's CRS."""
        return self.layer.getFeature(self.sites[self.position].id).geometry().boundingBox().center()

    def add_class(self, name: str) -> None:
        if name and label_key(name) not in map(label_key, (*self.classes, UNSURE)):
            if intended := intended_name(name, self.classes):
                raise CanopyError(f"'{name}' is too like the class '{intended}'.")
            self.classes.append(name)
            offer_classes(self.layer, self.classes)

    def set_label(self, label: str) -> None:
        """Saves the label of the current point, and goes on to the next point that has none."""
        layer, site = self.layer, self.sites[self.position]
        _require_saved(layer)
        was_editing = layer.isEditable()
        if not was_editing and not layer.startEditing():
            raise CanopyError(f"'{layer.name()}' cannot be edited. Export it as a GeoPackage.")
        changed = layer.changeAttributeValue(site.id, self._field, label)
        if not (changed and layer.commitChanges(not was_editing)):
            reason = " ".join(layer.commitErrors())
            layer.rollBack()
            raise CanopyError(f"Could not save the label in '{layer.name()}'. {reason}")
        self.note_label(site.id, self._field, label)
        self.skip()

    def note_label(self, site_id: int, field: int, label: object) -> None:
        """Follows an edit of the layer, also one in the attribute table."""
        for index, site in enumerate(self.sites if field == self._field else ()):
            if site.id == site_id:
                self.sites[index] = site._replace(label=layers.plain(label))

    def skip(self) -> None:
        """After the last point, the skipped ones come again."""
        if not self.finished:
            self._visited.append(self.position)
        self.position = self._next_unlabelled(0 if self.finished else self.position + 1)

    def back(self) -> None:
        self.position = self._visited.pop() if self._visited else max(self.position - 1, 0)

    def progress(self) -> str:
        """The count of labels, and the area-weighted accuracy of the map that was sampled."""
        keys = [label_key(site.label) for site in self.sites]
        used = [index for index, key in enumerate(keys) if key not in ("", UNSURE)]
        text = f"Labelled: {len(used):,} of {counted(len(keys), 'point')}."
        if UNSURE in keys:
            text += f" Unsure: {keys.count(UNSURE):,}."
        strata = listed_strata(SiteLayer(self.sites, "reference", self.layer.name()))
        if not used or not strata:
            return text
        mapped = [(label_key(site.stratum_name), label_key(site.stratum)) for site in self.sites]
        wrong = np.array([keys[index] not in mapped[index] for index in used], int)
        accuracy = adjust(
            ["right", "wrong"], np.zeros_like(wrong), wrong, strata.of_site[used], strata.sizes
        ).overall
        low, high = accuracy.interval
        return (
            f"{text} Overall accuracy so far: {accuracy.value:.0%} "
            f"(95 % interval {low:.0%} to {high:.0%})."
        )

    def _next_unlabelled(self, start: int) -> int:
        indices = range(start, len(self.sites))
        return next((n for n in indices if not label_text(self.sites[n].label)), len(self.sites))

    def _list_classes(self) -> list[str]:
        """The classes of the map in its own order, then those that the analyst has added."""
        strata = {label_key(site.stratum): label_text(site.stratum_name) for site in self.sites}
        order = sorted(strata, key=lambda key: (isinstance(key, str), key))
        names = [*offered_classes(self.layer), *(strata[key] for key in order)]
        typed = sorted({label_text(site.label) for site in self.sites})
        names += [t for t in typed if label_key(t) not in strata and not intended_name(t, names)]
        firsts: dict[object, str] = {}
        for name in names:
            firsts.setdefault(label_key(name), name)
        return [name for key, name in firsts.items() if key not in ("", UNSURE, "unclassified")]


def keep_in_file(layer: QgsVectorLayer) -> Path | None:
    """Moves a temporary layer into a GeoPackage, whose path it returns, so that labels last."""
    _require_saved(layer)
    temporary = Path(QgsProcessingUtils.tempFolder()) in Path(layer.source()).parents
    if layer.providerType() != "memory" and not temporary:
        return None
    layer.rollBack()  # ends the editing
    path = training_layer.write_new_file(layer, "validation_sample")
    crs = layer.crs()
    layer.setDataSource(str(path), layer.name(), "ogr", layer.dataProvider().ProviderOptions())
    layer.setCrs(crs)
    return path


def _require_saved(layer: QgsVectorLayer) -> None:
    if layer.isModified():
        raise CanopyError(f"'{layer.name()}' has unsaved edits. Save or discard them first.")
