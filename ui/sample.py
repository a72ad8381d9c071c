"""Loads the built-in North Carolina scene."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsContrastEnhancement,
    QgsMultiBandColorRenderer,
    QgsProject,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QTimer

from ..algorithms.legend import default_colours
from ..processing_provider.resources import SAMPLE
from .class_style import ClassEntry, style_by_class

_LAYERS = {
    "landsat7.tif": "Landsat 7, North Carolina",
    "points.gpkg": "Validation points",
    "polygons.gpkg": "Training polygons",
}


def load_sample(iface: Any) -> None:
    """Adds the sample layers that the project lacks, and zooms to the image."""
    # A copy, so that the user's edits survive an update of the plugin.
    folder = Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "sample")
    folder.mkdir(parents=True, exist_ok=True)
    for original in SAMPLE.iterdir():
        if not (folder / original.name).exists():
            shutil.copyfile(original, folder / original.name)
    project = QgsProject.instance()
    loaded = {Path(layer.source()): layer for layer in project.mapLayers().values()}
    for file, name in _LAYERS.items():
        path = folder / file
        if path not in loaded:
            loaded[path] = (_image if path.suffix == ".tif" else _sites)(path, name)
            project.addMapLayer(loaded[path], False)
            node = project.layerTreeRoot().insertLayer(0, loaded[path])
            node.setItemVisibilityChecked(file != "points.gpkg")
            node.setExpanded(file == "polygons.gpkg")
    iface.setActiveLayer(loaded[folder / "polygons.gpkg"])
    canvas, image = iface.mapCanvas(), loaded[folder / "landsat7.tif"].id()
    # After QGIS has laid out a new project's canvas, and zoomed it to every layer.
    QTimer.singleShot(100, partial(_zoom, canvas, image))


def _zoom(canvas: Any, layer_id: str) -> None:
    layer = QgsProject.instance().mapLayer(layer_id)
    if layer is not None:
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent()))
        canvas.refresh()


def _image(path: Path, name: str) -> QgsRasterLayer:
    image = QgsRasterLayer(str(path), name)
    # In true colour, this scene's lakes and forests are equally dark.
    image.setRenderer(QgsMultiBandColorRenderer(image.dataProvider(), 5, 4, 3))
    image.setContrastEnhancement(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum,
        QgsRasterMinMaxOrigin.Limits.CumulativeCut,
    )
    return image


def _sites(path: Path, name: str) -> QgsVectorLayer:
    layer = QgsVectorLayer(str(path), name, "ogr")
    names = sorted(filter(None, layer.uniqueValues(layer.fields().indexOf("class"))))
    style_by_class(layer, "class", [*map(ClassEntry, names, names, default_colours(names))])
    return layer
