"""Copies data out of QGIS layers. Call these functions on the thread that owns the layer."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeature,
    QgsGeometry,
    QgsMapLayer,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

from ..algorithms.errors import CanopyError, without_secrets
from ..algorithms.raster.gdal_errors import gdal_errors
from ..algorithms.raster.source import Source
from ..algorithms.samples.sites import Site
from .input_sources import decoded

_NOWHERE = QgsPointXY(1e300, 1e300)
# For the temporary results of a model's steps, whose files are all called OUTPUT.
# Its keys are paths, not text: on Windows, QGIS separates folders with / and Python with \.
_titles: dict[Path, str] = {}


def give_title(path: str, title: str) -> None:
    if Path(path).is_relative_to(QgsProcessingUtils.tempFolder()):
        _titles[Path(path)] = title


def title_of(layer: QgsMapLayer) -> str:
    """The title of a model step's temporary result, or '' for any other layer."""
    path = Path(next(iter(layer_files(layer)), ""))
    return _titles.get(path, "") if layer.name() == path.stem else ""


def any_layer(value: Any, context: QgsProcessingContext) -> QgsMapLayer | None:
    """The raster or vector layer that a parameter's value names."""
    if isinstance(value, QgsMapLayer):
        return value
    hints = QgsProcessingUtils.LayerHint
    found = (
        QgsProcessingUtils.mapLayerFromString(str(value), context, True, hint)
        for hint in (hints.Raster, hints.Vector)
    )
    layer = next((layer for layer in found if layer is not None), None)
    # Processing in QGIS 3.22 opens only paths, and no subdataset such as NETCDF:"cube.nc":red.
    if layer is None and re.match(r"[A-Z][A-Z\d_]+:(?!//)", str(value)):
        subdataset = QgsRasterLayer(str(value), str(value).rpartition(":")[2], "gdal")
        return subdataset if subdataset.isValid() else None
    return layer


def name_of(layer: QgsMapLayer) -> str:
    """The layer's name without secrets. QGIS's default name can include part of a password."""
    name, source = layer.name(), layer.source()
    public = without_secrets(source)
    if public != source and name in source:
        return Path(public.split("|")[0]).stem
    return without_secrets(name)


def connected_path(layer: QgsMapLayer) -> str:
    """The path for GDAL. Credentials go to GDAL separately, so that no message can quote them."""
    source = re.sub(r" authcfg='?\w+'?", "", layer.source())
    path = re.split(r"\|(?:credential|option):", source)[0]
    options = dict(re.findall(r"\|credential:([^=|]+)=([^|]*)", source))
    # QGIS puts the user name and password of an authentication configuration into the URL.
    expanded = source if source == layer.source() else layer.dataProvider().dataSourceUri(True)
    if login := re.search(r"://([^/\s]+)@", expanded):
        options["GDAL_HTTP_USERPWD"] = unquote(login[1])
        # Older versions of GDAL take a login only from the URL. Messages are cleared of it.
        scheme = "://" if int(gdal.VersionInfo()) >= 3_080_000 else login[0]
        path = path.replace(login[0], "://").replace("://", scheme, 1)
    # They apply to the file on the server, which may be an archive or a container.
    remote = re.search(r'/vsi(?!zip|tar|gzip)\w+/[^"}]*?(\.zip|\.tar|\.gz|(?=["}])|$)', path)
    if hasattr(gdal, "SetPathSpecificOption"):  # since GDAL 3.6
        for key, value in options.items():
            gdal.SetPathSpecificOption(remote[0] if remote else path, key, value)
    return path


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)


def raster_source(layer: QgsRasterLayer, fill: str = "automatic") -> Source:
    """Describes a raster layer, with the nodata values and CRS that were set in QGIS."""
    if layer.providerType() != "gdal":
        raise CanopyError(
            f"'{name_of(layer)}' is a virtual or web layer. Export it first: right-click the "
            "layer, then Export ▸ Save As, as a GeoTIFF."
        )
    provider, numbers = layer.dataProvider(), range(1, layer.bandCount() + 1)
    ranges = {
        number: [(_bound(r.min(), -math.inf), _bound(r.max(), math.inf)) for r in found]
        for number in numbers
        if (found := provider.userNoDataValues(number))
    }
    declared = (number for number in numbers if provider.sourceHasNoDataValue(number))
    ignored = frozenset(number for number in declared if not provider.useSourceNoDataValue(number))
    crs = crs_text(layer.crs()) if layer.crs() != provider.crs() else ""
    path, name = connected_path(layer), name_of(layer)
    if options := re.findall(r"\|option:([^|]*?)(?= authcfg=|\||$)", layer.source()):
        path = _with_open_options(path, options, name)
    return Source(path, name, crs, ranges, ignored, title_of(layer), fill)


def _with_open_options(path: str, options: list[str], name: str) -> str:
    """A virtual raster that opens the file as QGIS did, since options can change what is read."""
    virtual = QgsProcessingUtils.generateTempFilename("opened.vrt")
    with gdal_errors(f"read the raster '{name}'"):
        dataset = gdal.OpenEx(path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, open_options=options)
        gdal.Translate(virtual, dataset, format="VRT")
    return virtual


def _bound(value: float, open_end: float) -> float:
    return open_end if math.isnan(value) else value


def layer_files(layer: QgsMapLayer | None) -> list[str]:
    path = decoded(layer)[0] if layer else ""
    return [path] if path else []


def plain(value: Any) -> Any:
    """An attribute as a Python value. A null is `NULL` on Qt 5 and None on Qt 6."""
    if isinstance(value, QVariant):
        return None if value.isNull() else value.value()
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return value


def geometry_from_wkb(wkb: bytes) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(wkb)
    return geometry


def feature_order(feature_id: int) -> tuple[bool, int]:
    """Saved features by id, then unsaved ones as they were drawn.

    QGIS gives a selection in another order in each session, which would change splits and folds.
    """
    return feature_id < 0, abs(feature_id)


def sites(
    features: Iterator[QgsFeature],
    fields: Sequence[str],
    source_crs: QgsCoordinateReferenceSystem,
    image_crs: QgsCoordinateReferenceSystem,
    context: QgsCoordinateTransformContext,
) -> list[Site]:
    """Copies features as sites in the image's CRS.

    `fields` names the fields of the class, the class name and the group. An empty name gives None.
    """
    transform = QgsCoordinateTransform(source_crs, image_crs, context)
    reprojects = not transform.isShortCircuited()
    found = []
    for feature in features:
        geometry = feature.geometry()
        if reprojects and not geometry.isNull():
            geometry.convertToStraightSegment()  # reprojection does not preserve arcs
            try:
                geometry.transform(transform)
            except QgsCsException:
                geometry = QgsGeometry.fromPointXY(_NOWHERE)
        values = (plain(feature[name]) if name else None for name in fields)
        found.append(Site(feature.id(), geometry.asWkb().data(), *values))
    return sorted(found, key=lambda site: feature_order(site.id))


def is_styled_by(layer: QgsVectorLayer, field: str) -> bool:
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return False
    return renderer.classAttribute().strip('"') == field


def class_styles(layer: QgsVectorLayer | None, field: str) -> list[tuple[object, str, str]]:
    """(label, legend text, colour) for each category, if the layer is styled by this field."""
    if layer is None or not is_styled_by(layer, field):
        return []
    styles = []
    renderer: Any = layer.renderer()
    for category in renderer.categories():
        merged = isinstance(category.value(), list)
        for value in category.value() if merged else [category.value()]:
            colour = category.symbol().color().name()
            styles.append((plain(value), "" if merged else category.label(), colour))
    return styles
