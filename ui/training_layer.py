"""Creates, reads and edits the layers that the user draws in. Every edit can be undone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Callable

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
    QgsVectorLayerUtils,
)

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from ..algorithms.samples.labels import Key, label_key, read_labels
from ..algorithms.samples.sites import SiteLayer
from ..processing_provider import layers
from .class_style import ClassEntry, style_by_class
from .likely import FIELD

_MADE_HERE = "canopymap/training"
# The signals of every way in which the features that QGIS shows can change.
EDITS = (
    *("featureAdded", "featureDeleted", "geometryChanged", "attributeValueChanged"),
    *("afterCommitChanges", "afterRollBack", "subsetStringChanged", "dataChanged", "crsChanged"),
)


def write_new_file(layer: QgsVectorLayer, stem: str) -> Path:
    """Writes a GeoPackage beside the project, or in the profile while the project has no file."""
    project = QgsProject.instance()
    profile = Path(QgsApplication.qgisSettingsDirPath(), "canopymap", "training")
    folder = Path(project.homePath() or profile)
    names = (f"{stem}.gpkg" if n == 1 else f"{stem}_{n}.gpkg" for n in count(1))
    path = next(folder / name for name in names if not (folder / name).exists())
    profile.mkdir(parents=True, exist_ok=True)
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    write = QgsVectorFileWriter.writeAsVectorFormatV3
    error, reason, *_ = write(layer, str(path), project.transformContext(), options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise CanopyError(f"Could not write '{path}': {reason}")
    return path


def create_layer(
    image: QgsRasterLayer, stem: str = "training", field: str = FIELD
) -> QgsVectorLayer:
    """Adds an empty layer to the project, in a new GeoPackage."""
    template = QgsVectorLayer(f"MultiPolygon?field={field}:string(0)", "", "memory")
    template.setCrs(image.crs())
    path = write_new_file(template, stem)
    layer = QgsVectorLayer(str(path), path.stem.replace("_", " ").capitalize(), "ogr")
    layer.setCrs(image.crs())
    layer.setCustomProperty(_MADE_HERE, True)
    style_by_class(layer, field, [])
    add_on_top(layer)
    return layer


def add_on_top(layer: QgsMapLayer) -> None:
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)


def transform_between(source: QgsMapLayer, target: QgsMapLayer) -> QgsCoordinateTransform:
    return QgsCoordinateTransform(source.crs(), target.crs(), QgsProject.instance())


def made_here(layer: QgsVectorLayer) -> bool:
    """Whether the panel created this layer. Only such layers are saved automatically."""
    return bool(layer.customProperty(_MADE_HERE))


def save(layer: QgsVectorLayer) -> None:
    if layer.isModified() and not layer.commitChanges(False):
        raise CanopyError(f"Could not save '{layer.name()}': {' '.join(layer.commitErrors())}")


def snapshot(
    layer: QgsVectorLayer, field: str, crs: QgsCoordinateReferenceSystem
) -> Callable[[], SiteLayer]:
    """Returns a function that reads the sites as they are now. Any thread may call it later."""
    source, layer_crs = QgsVectorLayerFeatureSource(layer), layer.crs()
    context, name = QgsProject.instance().transformContext(), layer.name()
    styles = layers.class_styles(layer, field)

    def read() -> SiteLayer:
        sites = layers.sites(source.getFeatures(), [field], layer_crs, crs, context)
        return SiteLayer(sites, field, name, styles)

    return read


def area_snapshot(
    layer: QgsVectorLayer | None, crs: QgsCoordinateReferenceSystem
) -> Callable[[], list[bytes] | None]:
    """Like `snapshot`, for the shapes of a study area, if there is one."""
    read = None if layer is None else snapshot(layer, "", crs)
    return lambda: [site.wkb for site in read().sites] if read else None


def drawn_classes(sites: SiteLayer) -> list[ClassEntry]:
    """The classes that have sites, named and coloured as the map will have them."""
    if all(label_key(site.label) == "" for site in sites.sites):
        return []
    labels = read_labels(sites, RunContext())
    sizes = Counter(labels.indices.tolist())
    spelling = dict(zip(labels.indices.tolist(), (site.label for site in sites.sites)))
    return [
        ClassEntry(spelling[index], entry.name, entry.colour, sizes[index], entry.value)
        for index, entry in enumerate(labels.legend.classes)
    ]


def start_editing(layer: QgsVectorLayer) -> None:
    if not layer.isEditable() and not layer.startEditing():
        raise CanopyError(
            f"'{layer.name()}' cannot be edited. Export it as a GeoPackage, or press New."
        )


@contextmanager
def undoable(layer: QgsVectorLayer, title: str) -> Iterator[None]:
    """One step in QGIS's undo list, or nothing if the block fails."""
    start_editing(layer)
    layer.beginEditCommand(title)
    try:
        yield
    except Exception:
        layer.destroyEditCommand()
        raise
    layer.endEditCommand()
    layer.triggerRepaint()


def add_site(layer: QgsVectorLayer, field: str, entry: ClassEntry, shape: QgsGeometry) -> None:
    """Adds a site of the class `entry`. `shape` is in the layer's CRS."""
    attributes = {layer.fields().lookupField(field): entry.label}
    with undoable(layer, f"Draw {entry.name}"):
        for part in shape.coerceToType(layer.wkbType()):
            context = layer.createExpressionContext()
            feature = QgsVectorLayerUtils.createFeature(layer, part, attributes, context)
            _require(layer.addFeature(feature), layer)


def sites_of(layer: QgsVectorLayer, field: str, key: Key) -> list[int]:
    request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry)
    features = layer.getFeatures(request.setSubsetOfAttributes([field], layer.fields()))
    return [each.id() for each in features if label_key(layers.plain(each[field])) == key]


def relabel(layer: QgsVectorLayer, field: str, ids: Sequence[int], label: object) -> None:
    index = layer.fields().lookupField(field)
    for site in ids:
        _require(layer.changeAttributeValue(site, index, label), layer)


def delete(layer: QgsVectorLayer, ids: Sequence[int]) -> None:
    _require(layer.deleteFeatures(list(ids)), layer)


def _require(done: bool, layer: QgsVectorLayer) -> None:
    if not done:
        raise CanopyError(f"'{layer.name()}' does not allow this edit. Export it as a GeoPackage.")
