"""A site layer's whole features, for tools that pass them on or read more of their fields."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsFeatureRequest

from ..algorithms.samples.labels import Labels
from .given import UNCHECKED, Given
from .layers import plain
from .vector_styles import by_values

if TYPE_CHECKING:
    from ..algorithms.samples.sites import SiteLayer


class SiteFeatures:
    """`features` are in the order of `layer.sites`. A field called 'group' is the default group."""

    def __init__(self, given: Given, name: str) -> None:
        self.source, layer = given.sources[name], given.sites(name)
        self.fields = self.source.fields()
        self.kind, self.crs = self.source.wkbType(), self.source.sourceCrs()
        by_id = {
            each.id(): each for each in self.source.getFeatures(QgsFeatureRequest(), UNCHECKED)
        }
        self.features = [by_id[site.id] for site in layer.sites]
        groups = [] if given.has("GROUP") else self.column("group")
        sites = [site._replace(group=group) for site, group in zip(layer.sites, groups)]
        self.layer: SiteLayer = replace(layer, sites=sites or layer.sites)

    def column(self, field: str) -> list[Any]:
        """Each site's value, or nothing if there is no such field."""
        index = self.fields.lookupField(field) if field else -1
        return [plain(feature[index]) for feature in self.features] if index >= 0 else []

    def style(self, labels: Labels) -> Callable[[Any], None]:
        """Colours a layer that has this one's class field, however each class is spelt there."""
        spellings: list[dict[object, None]] = [{} for _ in labels.legend.classes]
        for site, index in zip(self.layer.sites, labels.indices.tolist()):
            if index >= 0:
                spellings[index][site.label] = None
        return by_values(self.layer.class_field, labels.legend.classes, [[*s] for s in spellings])
