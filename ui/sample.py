"""Loads the built-in samples, which the manual's guides use."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Any, Callable, NamedTuple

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

from ..algorithms.features.display import Channel
from ..algorithms.legend import default_colours
from ..processing_provider.resources import SAMPLE
from ..processing_provider.styling import composite_renderer
from ..processing_provider.vector_styles import outlines_only
from .class_style import ClassEntry, style_by_class
from .likely import TREE_EXAMPLES


class SampleLayer(NamedTuple):
    """Without a `style`, the layer keeps the one that QGIS gives it."""

    file: str
    name: str
    style: Callable[[Any], None] | None = None
    visible: bool = False


def _show_false_colour(image: QgsRasterLayer) -> None:
    """In natural colour, the Landsat scene's lakes and forests are equally dark."""
    image.setRenderer(QgsMultiBandColorRenderer(image.dataProvider(), 5, 4, 3))
    image.setContrastEnhancement(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum,
        QgsRasterMinMaxOrigin.Limits.CumulativeCut,
    )


def _show_natural_colour(image: QgsRasterLayer) -> None:
    """All dates get one stretch, so that they can be compared."""
    image.setRenderer(composite_renderer(image, [Channel(band, 0, 0.11) for band in (3, 2, 1)]))


def _show_classes(layer: QgsVectorLayer) -> None:
    names = sorted(filter(None, layer.uniqueValues(layer.fields().indexOf("class"))))
    style_by_class(layer, "class", [*map(ClassEntry, names, names, default_colours(names))])


def _show_example_trees(layer: QgsVectorLayer) -> None:
    layer.setCustomProperty(TREE_EXAMPLES, True)
    _show_classes(layer)


def _sentinel2(date: str, visible: bool = False) -> SampleLayer:
    return SampleLayer(
        f"sentinel2_{date}.tif", f"Sentinel-2, {date}", _show_natural_colour, visible
    )


# From the bottom of the layer tree to its top: the main image is first, and the training sites last.
SAMPLES = {
    "landsat": [
        SampleLayer("landsat7.tif", "Landsat 7, North Carolina", _show_false_colour, True),
        SampleLayer("points.gpkg", "Validation points", _show_classes),
        SampleLayer("polygons.gpkg", "Training polygons", _show_classes, True),
    ],
    "aerial": [
        SampleLayer("aerial.tif", "Aerial image, Yellowstone", visible=True),
        SampleLayer("aerial_trees.gpkg", "Example trees", _show_example_trees),
        SampleLayer("aerial_polygons.gpkg", "Aerial training polygons", _show_classes, True),
    ],
    "sentinel2": [
        _sentinel2("2019-07-01", visible=True),
        *map(_sentinel2, ("2019-10-19", "2019-08-10", "2019-07-16", "2019-04-07", "2018-07-01")),
        SampleLayer("sentinel2_compartments.gpkg", "Compartments", outlines_only),
        SampleLayer("sentinel2_plots.gpkg", "Simulated plots"),
        SampleLayer("sentinel2_polygons.gpkg", "Sentinel-2 training polygons", _show_classes, True),
    ],
}


def load_sample(iface: Any, name: str = "landsat") -> tuple[QgsRasterLayer, QgsVectorLayer]:
    """Adds the sample's layers that the project lacks, and zooms to it. Returns its image and sites."""
    folder = Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "sample")
    folder.mkdir(parents=True, exist_ok=True)
    image, *_, sites = (_add_layer(entry, folder) for entry in SAMPLES[name])
    iface.setActiveLayer(sites)
    # After QGIS has laid out a new project's canvas, and zoomed it to every layer.
    QTimer.singleShot(100, partial(_zoom, iface.mapCanvas(), image.id()))
    return image, sites


def _add_layer(entry: SampleLayer, folder: Path) -> Any:
    path, project = folder / entry.file, QgsProject.instance()
    if not path.exists():  # a copy, so that the user's edits survive an update of the plugin
        shutil.copyfile(SAMPLE / entry.file, path)
    for layer in project.mapLayers().values():
        if Path(layer.source()) == path:
            return layer
    is_image = path.suffix == ".tif"
    layer = (QgsRasterLayer if is_image else QgsVectorLayer)(str(path), entry.name)
    if entry.style:
        entry.style(layer)
    project.addMapLayer(layer, False)
    node = project.layerTreeRoot().insertLayer(0, layer)
    node.setItemVisibilityChecked(entry.visible)
    node.setExpanded(entry.visible and not is_image)
    return layer


def _zoom(canvas: Any, layer_id: str) -> None:
    layer = QgsProject.instance().mapLayer(layer_id)
    if layer is not None:
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent()))
        canvas.refresh()
