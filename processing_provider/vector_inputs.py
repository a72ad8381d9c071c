"""Opens a tool's vector inputs, and copies their features as sites."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..algorithms.errors import CanopyError
from ..algorithms.raster.gdal_errors import gdal_errors
from ..algorithms.samples.containers import choose_layers, union_of_layers
from ..algorithms.samples.sites import SiteLayer, require_readable, site_fields, typed_texts
from . import layers

UNCHECKED = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
_ONE_LAYER = (".shp", ".csv", ".geojson")
# Formats that need not say how their text is encoded.
_ANY_ENCODING = (".csv", ".tsv", ".txt", ".shp", ".dbf", ".tab", ".mif", ".zip")


class VectorInput:
    """The features of one parameter. `note` is for the log, if the file has several layers.

    `value` is the parameter's value, and `field` a field that the tool needs from the layer.
    """

    def __init__(
        self,
        tool: QgsProcessingAlgorithm,
        name: str,
        value: Any,
        context: QgsProcessingContext,
        field: str,
        needs_geometry: bool,
    ) -> None:
        self._context, self.note = context, ""
        defined = isinstance(value, QgsProcessingFeatureSourceDefinition)
        address = value.source.valueAsString(context.expressionContext())[0] if defined else value
        self.layer = self._load(address)
        if self.layer is None:
            raise CanopyError(why_not_vector(address, tool.parameterDefinition(name), context))
        self.title = layers.title_of(self.layer) or layers.name_of(self.layer)
        self.files = layers.layer_files(self.layer)
        if chosen := self._chosen_layer(address, field, needs_geometry):
            self.layer = self._load(chosen)
            if defined:
                value = QgsProcessingFeatureSourceDefinition(value)
                value.source = QgsProperty.fromValue(chosen)
            else:
                value = chosen
        source = tool.parameterAsSource({name: value}, name, context)
        if source is None:
            raise CanopyError(tool.invalidSourceError({name: value}, name))
        self.source = source
        self.fields: list[str] = self.source.fields().names()

    def require_on(self, crs: QgsCoordinateReferenceSystem, extent: QgsRectangle) -> None:
        """Stops if the features cannot be placed on an image with this CRS and extent."""
        if self.source.wkbType() == QgsWkbTypes.Type.NoGeometry:
            raise CanopyError(
                f"'{self.title}' is a table with no geometry. If it has coordinates, load it with "
                "Layer ▸ Add Layer ▸ Add Delimited Text Layer and choose its X and Y fields and its "
                "CRS, or use 'Create points layer from table'."
            )
        if self.source.sourceCrs().isValid() == crs.isValid():
            return
        shapes = (feature.geometry() for feature in self._features())
        inside = (extent.intersects(shape.boundingBox()) for shape in shapes if not shape.isEmpty())
        if not next(inside, True) and not any(inside):
            lacking = f"The layer '{self.title}'" if crs.isValid() else "The image"
            raise CanopyError(
                f"{lacking} has no CRS, and the coordinates of '{self.title}' lie outside the "
                "image. Set the missing CRS in the layer's properties, under Source, or with "
                "'Assign projection'."
            )

    def require_readable_text(self) -> None:
        """Stops if any field has text in the wrong encoding. For tools that copy all fields."""
        if not any(Path(path).suffix.lower() in _ANY_ENCODING for path in self.files):
            return
        require_readable(self.fields, self.title)
        fields = self.source.fields().toList()
        texts = [index for index, field in enumerate(fields) if not field.isNumeric()]
        if texts:
            request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
            rows = self.source.getFeatures(request.setSubsetOfAttributes(texts), UNCHECKED)
            require_readable((value for row in rows for value in row.attributes()), self.title)

    def sites(
        self, chosen: Sequence[str], crs: QgsCoordinateReferenceSystem, styled: bool
    ) -> SiteLayer:
        """Copies the sites. `chosen` names the fields of the class, the class name and the group."""
        fields = site_fields(chosen, self.fields, self.title)
        transforms = self._context.transformContext()
        sites = layers.sites(self._features(), fields, self.source.sourceCrs(), crs, transforms)
        require_readable(typed_texts(sites), self.title)
        styles = layers.class_styles(self.layer, fields[0]) if styled else []
        return SiteLayer(sites, fields[0], self.title, styles, self.files, fields[2])

    def _features(self) -> Any:
        return self.source.getFeatures(QgsFeatureRequest(), UNCHECKED)

    def _load(self, address: Any) -> Any:
        if not isinstance(address, QgsMapLayer):
            hint = QgsProcessingUtils.LayerHint.Vector
            address = QgsProcessingUtils.mapLayerFromString(str(address), self._context, True, hint)
        return address if isinstance(address, QgsVectorLayer) and address.isValid() else None

    def _chosen_layer(self, address: Any, field: str, needs_geometry: bool) -> str:
        """The layer to read if a path names none, or ''. QGIS would take the file's first layer."""
        if self.layer.providerType() != "ogr" or not isinstance(address, str):
            return ""
        path, bar, options = self.layer.source().partition("|")
        in_project = address in (self.layer.id(), self.layer.name())
        if in_project and not Path(address).exists():
            return ""
        if re.search(r"(^|\|)layer(name|id)=", options) or path.lower().endswith(_ONE_LAYER):
            return ""
        with gdal_errors(f"read the layer '{self.title}'"):
            gdal_path = layers.connected_path(self.layer).partition("|")[0]
            choice = choose_layers(gdal_path, field, needs_geometry)
            if choice is None:
                return ""
            self.note = choice.note
            if len(choice.names) == 1:
                return f"{path}|layername={choice.names[0]}{bar}{options}"
            merged = QgsProcessingUtils.generateTempFilename("folders.gpkg")
            gdal.VectorTranslate(merged, union_of_layers(path, choice.names), layerName="folders")
        return f"{merged}|layername=folders{bar}{options}"


def why_not_vector(address: Any, parameter: Any, context: QgsProcessingContext) -> str:
    """The error message for a value that is not a vector layer."""
    layer = layers.any_layer(address, context)
    if isinstance(layer, QgsRasterLayer):
        return (
            f"'{parameter.description()}' needs a vector layer, but '{layers.name_of(layer)}' is a "
            "raster. To make sites from a class map, use 'Stratified random sample'."
        )
    source = address.source() if isinstance(address, QgsMapLayer) else address
    return f"Could not open '{source}' as a vector layer for '{parameter.description()}'."
