"""Where a vector output goes: a file, a layer of a GeoPackage, or somewhere that QGIS opens."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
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
from ..algorithms.progress import Progress

if TYPE_CHECKING:
    from .given import Given

_DATABASES = ("GPKG", "SQLite")


@dataclass(frozen=True)
class Destination:
    """`path` is empty for a scratch layer, a database server, or the file `appended` to.

    `named` means that the user chose the `layer`, and not just the file.
    """

    path: str = ""
    driver: str = ""
    layer: str = ""
    named: bool = False
    appended: str = ""

    @property
    def joins_database(self) -> bool:
        """Whether the file is a database already, whose other layers must stay."""
        if self.driver not in _DATABASES or not os.path.isfile(self.path):
            return False
        try:
            with open(self.path, "rb") as file:
                return file.read(15) == b"SQLite format 3"
        except OSError as error:
            raise CanopyError(f"Could not write '{self.path}': {error}.") from error

    def verify(self, draft: str, count: int) -> None:
        """QGIS's writer does not tell of a failure as it closes the file, as on a full disk."""
        if not os.path.exists(draft):
            raise CanopyError(f"'{self.path}' cannot hold this result. Save it as .gpkg or .csv.")
        if self.driver not in (*_DATABASES, "CSV", "ESRI Shapefile", "GeoJSON") or not count:
            return
        sizes = _layer_sizes(draft)
        if sizes.get(self.layer.lower(), sum(sizes.values())) < count:
            raise CanopyError(
                f"Could not write all of '{self.path}'. Check that the disk has room."
            )

    def announce(self, given: Given, name: str) -> None:
        """Records the finished output, and has QGIS load it if the user asked for that."""
        shared = self.driver in _DATABASES and (self.named or len(_layer_sizes(self.path)) > 1)
        address = f"{self.path}|layername={self.layer}" if shared else self.path
        given.written[name] = address
        asked = given.parameters.get(name)
        if isinstance(asked, QgsProcessingOutputLayerDefinition) and asked.destinationProject:
            title = asked.destinationName or given.tool.parameterDefinition(name).description()
            details = QgsProcessingContext.LayerDetails(
                title, asked.destinationProject, name, QgsProcessingUtils.LayerHint.Vector
            )
            given.context.addLayerToLoadOnCompletion(address, details)


def find_destination(given: Given, name: str) -> Destination:
    value: Any = given.parameters.get(name)
    layer, appends = "", False
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        layer, appends = value.createOptions.get("layerName", ""), value.useRemapping()
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(given.context.expressionContext())[0]
    text = str(value or "")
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


def refuse_clashes(destinations: Sequence[Destination], inputs: Sequence[str]) -> None:
    """A new layer may join an input's GeoPackage, since it cannot be that input."""
    taken = set()
    for each in destinations:
        path = each.path or each.appended
        if not path:
            continue
        place = os.path.realpath(path), each.layer.lower()
        if place in taken:
            raise CanopyError(f"Two outputs would both be written to '{path}'.")
        taken.add(place)
        read = os.path.exists(path) and any(
            os.path.exists(source) and os.path.samefile(path, source) for source in inputs
        )
        if read and not (each.named and each.layer.lower() not in _layer_sizes(path)):
            raise CanopyError(f"The output '{path}' is also an input. Choose another name.")


def add_layers(draft: str, database: str, progress: Progress) -> None:
    """Copies the draft's layers in, in one transaction. Other layers may be open in QGIS."""
    from osgeo import gdal

    from ..algorithms.raster.gdal_errors import gdal_errors

    names = list(_layer_sizes(draft))
    opened = []
    try:
        with gdal_errors(f"write to '{database}'"):
            flags = gdal.OF_VECTOR | gdal.OF_UPDATE | gdal.OF_VERBOSE_ERROR
            opened.append(gdal.OpenEx(database, flags))
            opened[0].StartTransaction()
            source = gdal.OpenEx(draft, gdal.OF_VECTOR)
            for index in range(source.GetLayerCount()):
                _copy_layer(source.GetLayer(index), opened[0], progress)
            _drop_styles(opened[0], names)
            progress.check()
            opened[0].CommitTransaction()
    finally:
        opened.clear()  # closing rolls back what was not committed


def _copy_layer(layer: Any, database: Any, progress: Progress) -> None:
    """By hand, since gdal.VectorTranslate commits a cancelled copy in GDAL 3.6."""
    from osgeo import ogr

    options = ["OVERWRITE=YES", f"FID={layer.GetFIDColumn()}"]
    if database.GetDriver().ShortName == "SQLite":
        options.append("LAUNDER=NO")
    if layer.GetGeometryColumn():
        options.append(f"GEOMETRY_NAME={layer.GetGeometryColumn()}")
    copy = database.CreateLayer(
        layer.GetName(), layer.GetSpatialRef(), layer.GetGeomType(), options
    )
    copy.CreateFields(layer.schema)
    row = ogr.Feature(copy.GetLayerDefn())
    for number, feature in enumerate(layer):
        if not number % 2000:
            progress.check()
        row.SetFrom(feature)
        row.SetFID(feature.GetFID())
        copy.CreateFeature(row)


def _drop_styles(database: Any, names: Sequence[str]) -> None:
    """A style saved for the earlier layer of that name would hide the new one's classes."""
    styles = database.GetLayerByName("layer_styles")
    stale = [row.GetFID() for row in styles or () if str(row["f_table_name"]).lower() in names]
    for number in stale:
        styles.DeleteFeature(number)


def _layer_sizes(path: str) -> dict[str, int]:
    """Feature counts by layer name in lower case, as SQLite compares names."""
    from osgeo import gdal

    from ..algorithms.raster.gdal_errors import gdal_errors

    with gdal_errors(f"open '{Path(path).name}'"):
        dataset = gdal.OpenEx(path, gdal.OF_VERBOSE_ERROR | gdal.OF_VECTOR | gdal.OF_RASTER)
        layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
        return {layer.GetName().lower(): layer.GetFeatureCount() for layer in layers}
