"""Sets up a validation sample for labelling, with the map's own class out of sight."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsEditorWidgetSetup, QgsMarkerSymbol, QgsSingleSymbolRenderer, QgsVectorLayer

from ..algorithms.options import UNSURE, normalised_name

# The custom property that holds the source of the map that was sampled.
SAMPLED_MAP = "canopymap/sampled_map"
# Each of these fields tells which class the map has at a point.
_REVEALING = ("class", "name", "stratum", "weight", "area_share")


def prepare_for_labelling(names: Sequence[str], source: str, layer: QgsVectorLayer) -> None:
    """Gives all points one colour, hides the map's class, and offers `names` in 'reference'."""
    look = {"color": "#ffee00", "outline_color": "black", "size": "2"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsMarkerSymbol.createSimple(look)))
    layer.setDisplayExpression("$id")  # QGIS would show the field 'name'
    layer.setCustomProperty(SAMPLED_MAP, source)
    table = layer.attributeTableConfig()
    table.update(layer.fields())
    for position, column in enumerate(table.columns()):
        if column.name.lower() in _REVEALING:
            table.setColumnHidden(position, True)
            index = layer.fields().lookupField(column.name)
            layer.setEditorWidgetSetup(index, QgsEditorWidgetSetup("Hidden", {}))
    layer.setAttributeTableConfig(table)
    offer_classes(layer, names)
    layer.triggerRepaint()


def offer_classes(layer: QgsVectorLayer, names: Sequence[str]) -> None:
    """Makes the field 'reference' a list to pick from."""
    null = {"(not labelled)": "{2839923C-8B7D-419E-B84B-CA2FE9B80EC7}"}  # QGIS's code for NULL
    entries = [null, *({name: name} for name in (*names, UNSURE))]
    setup = QgsEditorWidgetSetup("ValueMap", {"map": entries})
    layer.setEditorWidgetSetup(layer.fields().lookupField("reference"), setup)


def offered_classes(layer: QgsVectorLayer) -> list[str]:
    """The classes in the list of the field 'reference'."""
    entries = layer.editorWidgetSetup(layer.fields().lookupField("reference")).config().get("map")
    pairs = [pair for entry in entries for pair in entry.items()] if type(entries) is list else []
    return [name for name, value in pairs if name == value and normalised_name(name) != UNSURE]
