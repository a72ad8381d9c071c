"""The complete features of a site layer, for tools that copy them to an output."""

from __future__ import annotations

from typing import Any, Callable

from qgis.core import QgsFeatureRequest

from ..algorithms.samples.labels import Labels
from .call import ToolCall
from .vector_inputs import UNCHECKED
from .vector_styles import by_values


class SiteFeatures:
    """The features of a site parameter, in the order of `layer.sites`."""

    def __init__(self, call: ToolCall, name: str) -> None:
        call.vectors[name].require_readable_text()
        self.source, self.layer = call.vectors[name].source, call.sites(name)
        self.fields = self.source.fields()
        self.kind, self.crs = self.source.wkbType(), self.source.sourceCrs()
        by_id = {
            each.id(): each for each in self.source.getFeatures(QgsFeatureRequest(), UNCHECKED)
        }
        self.features = [by_id[site.id] for site in self.layer.sites]

    def style(self, labels: Labels) -> Callable[[Any], None]:
        """Colours a layer that has this one's class field, however each class is spelt there."""
        spellings: list[dict[object, None]] = [{} for _ in labels.legend.classes]
        for site, index in zip(self.layer.sites, labels.indices.tolist()):
            if index >= 0:
                spellings[index][site.label] = None
        return by_values(self.layer.class_field, labels.legend.classes, [[*s] for s in spellings])
