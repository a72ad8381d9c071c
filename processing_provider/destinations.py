"""Where a vector output goes: a file, a layer of a GeoPackage, or somewhere that QGIS opens."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsVectorFileWriter,
)

from ..algorithms.errors import CanopyError
from ..algorithms.outputs.target import Target

if TYPE_CHECKING:
    from .call import ToolCall

_DATABASES = ("GPKG", "SQLite")


@dataclass(frozen=True)
class Destination:
    """The destination of a vector output.

    `path` is empty for a scratch layer or a database server. It is also empty when features are
    appended to a file, which is then `appended`. `named` is true if the user chose the `layer` as
    well as the file.
    """

    path: str = ""
    driver: str = ""
    layer: str = ""
    named: bool = False
    appended: str = ""

    @property
    def target(self) -> Target:
        return Target.of(self.path or self.appended, self.layer if self.named else "", vector=True)

    def verify(self, draft: str, count: int) -> None:
        """Checks that the file is complete. QGIS's writer does not report errors on closing it."""
        if not os.path.exists(draft):
            raise CanopyError(f"'{self.path}' cannot hold this result. Save it as .gpkg or .csv.")
        if self.driver not in (*_DATABASES, "CSV", "ESRI Shapefile", "GeoJSON") or not count:
            return
        sizes = _layer_sizes(draft)
        if sizes.get(self.layer.lower(), sum(sizes.values())) < count:
            raise CanopyError(
                f"Could not write all of '{self.path}'. Check that the disk has room."
            )

    def announce(self, call: ToolCall, name: str, address: str) -> None:
        """Records the finished output, and has QGIS load it if the user asked for that."""
        call.written[name] = address
        asked = call.parameters.get(name)
        if isinstance(asked, QgsProcessingOutputLayerDefinition) and asked.destinationProject:
            title = asked.destinationName or call.tool.parameterDefinition(name).description()
            details = QgsProcessingContext.LayerDetails(
                title, asked.destinationProject, name, QgsProcessingUtils.LayerHint.Vector
            )
            call.context.addLayerToLoadOnCompletion(address, details)


def typed_output(value: Any, context: QgsProcessingContext) -> str:
    """The text that was given for an output."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    return str(value or "")


def find_destination(value: Any, context: QgsProcessingContext) -> Destination:
    """Interprets the value of a vector output parameter."""
    layer, appends = "", False
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        layer, appends = value.createOptions.get("layerName", ""), value.useRemapping()
    text = typed_output(value, context)
    if text.startswith("ogr:"):
        address = QgsDataSourceUri(text[4:])
        text, layer = address.database() or text[4:], address.table()
    elif text in ("", "TEMPORARY_OUTPUT") or re.match(r"\w{2,}:", text):
        return Destination()
    path, _, options = text.partition("|")
    if appends:
        return Destination(appended=path)
    layer = next(iter(re.findall(r"layername=([^|]+)", options)), layer)
    driver = QgsVectorFileWriter.driverForExtension(Path(path).suffix) if Path(path).suffix else ""
    if not driver:
        path, driver = path + ".gpkg", "GPKG"
    named = bool(layer) and driver in _DATABASES
    return Destination(os.path.abspath(path), driver, layer if named else Path(path).stem, named)


def _layer_sizes(path: str) -> dict[str, int]:
    """Feature counts by layer name in lower case, as SQLite compares names."""
    from osgeo import gdal

    from ..algorithms.raster.gdal_errors import gdal_errors

    with gdal_errors(f"open '{Path(path).name}'"):
        dataset = gdal.OpenEx(path, gdal.OF_VERBOSE_ERROR | gdal.OF_VECTOR | gdal.OF_RASTER)
        layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
        return {layer.GetName().lower(): layer.GetFeatureCount() for layer in layers}
