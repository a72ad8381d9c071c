"""Copies what the jobs need out of live layers. Call these on the thread that owns the layer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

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
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

from ..algorithms.errors import CanopyError
from ..algorithms.raster.source import Source
from ..algorithms.samples.sites import Site

_NOWHERE = QgsPointXY(1e300, 1e300)
# For the temporary results of a model's steps, whose files are all called OUTPUT.
_titles: dict[str, str] = {}


def give_title(path: str, title: str) -> None:
    if path.startswith(QgsProcessingUtils.tempFolder()):
        _titles[path] = title


def title_of(layer: QgsMapLayer) -> str:
    """Empty, unless the layer is a step's result that has only its temporary file's name."""
    path = next(iter(layer_files(layer)), "")
    return _titles.get(path, "") if layer.name() == Path(path).stem else ""


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED_GDAL)


def raster_source(layer: QgsRasterLayer, fill: str = "automatic") -> Source:
    if layer.providerType() != "gdal":
        raise CanopyError(
            f"'{layer.name()}' is a virtual or web layer. Export it first: right-click the "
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
    path = layer.source().split("|option:")[0]
    return Source(path, layer.name(), crs, ranges, ignored, title_of(layer), fill)


def _bound(value: float, open_end: float) -> float:
    return open_end if math.isnan(value) else value


def layer_files(layer: QgsMapLayer | None) -> list[str]:
    parts = (
        QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        if layer
        else {}
    )
    return [parts["path"]] if parts.get("path") else []


def plain(value: Any) -> Any:
    """An attribute as a Python value. A null is `NULL` on Qt 5 and None on Qt 6."""
    if isinstance(value, QVariant):
        return None if value.isNull() else value.value()
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate)
    return value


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
    """`fields` hold a site's values, from its label on; an empty one is skipped."""
    transform = QgsCoordinateTransform(source_crs, image_crs, context)
    moves = not transform.isShortCircuited()
    found = []
    for feature in features:
        geometry = feature.geometry()
        if moves and not geometry.isNull():
            geometry.convertToStraightSegment()  # an arc is no arc in another CRS
            try:
                geometry.transform(transform)
            except QgsCsException:
                geometry = QgsGeometry.fromPointXY(_NOWHERE)
        values = (plain(feature[name]) if name else None for name in fields)
        found.append(Site(feature.id(), geometry.asWkb().data(), *values))
    return sorted(found, key=lambda site: feature_order(site.id))


def is_styled_by(layer: QgsVectorLayer, field: str) -> bool:
    renderer = layer.renderer()
    categorised = isinstance(renderer, QgsCategorizedSymbolRenderer)
    return categorised and renderer.classAttribute().strip('"') == field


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
