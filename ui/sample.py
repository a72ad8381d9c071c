"""Loads the built-in North Carolina scene."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsCategorizedSymbolRenderer,
    QgsContrastEnhancement,
    QgsMultiBandColorRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsRendererCategory,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.legend import default_colours
from ..processing_provider.resources import SAMPLE


def load_sample(iface: Any) -> None:
    # A copy, so that the user's edits survive an update of the plugin.
    folder = Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "sample")
    folder.mkdir(parents=True, exist_ok=True)
    for file in SAMPLE.iterdir():
        if not (folder / file.name).exists():
            shutil.copyfile(file, folder / file.name)
    image = QgsRasterLayer(str(folder / "landsat7.tif"), "Landsat 7, North Carolina")
    image.setRenderer(QgsMultiBandColorRenderer(image.dataProvider(), 3, 2, 1))
    image.setContrastEnhancement(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum,
        QgsRasterMinMaxOrigin.Limits.CumulativeCut,
    )
    points = _sites(folder / "points.gpkg", "Validation points")
    polygons = _sites(folder / "polygons.gpkg", "Training polygons")
    project = QgsProject.instance()
    for layer in (image, points, polygons):
        project.addMapLayer(layer)
    project.layerTreeRoot().findLayer(points.id()).setItemVisibilityChecked(False)
    project.layerTreeRoot().findLayer(points.id()).setExpanded(False)
    iface.setActiveLayer(image)
    iface.zoomToActiveLayer()
    iface.setActiveLayer(polygons)


def _sites(path: Path, name: str) -> QgsVectorLayer:
    layer = QgsVectorLayer(str(path), name, "ogr")
    classes = sorted(filter(None, layer.uniqueValues(layer.fields().indexOf("class"))))
    categories = []
    for value, colour in zip(classes, default_colours(classes)):
        symbol = QgsSymbol.defaultSymbol(layer.geometryType())
        symbol.setColor(QColor(colour))
        categories.append(QgsRendererCategory(value, symbol, value))
    layer.setRenderer(QgsCategorizedSymbolRenderer("class", categories))
    return layer
