"""Explains why an input layer cannot be used, where QGIS's own message is only 'not found'."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ..algorithms.errors import CanopyError, comma_list, without_secrets
from ..algorithms.products.download import is_product
from ..algorithms.raster.gdal_errors import gdal_errors
from .layers import any_layer, name_of
from .vector_inputs import why_not_vector


def with_opened_rasters(
    tool: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> dict[str, Any]:
    """The parameters with layers for the names of rasters, as QGIS 3.22 refuses a subdataset's."""

    def opened(value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            return [*map(opened, value)]
        layer = any_layer(value, context) if value and isinstance(value, str) else None
        return layer if isinstance(layer, QgsRasterLayer) else value

    names = {d.name() for d in tool.parameterDefinitions() if d.type() in ("raster", "multilayer")}
    return {name: opened(value) if name in names else value for name, value in parameters.items()}


def explain_refusal(
    tool: QgsProcessingAlgorithm,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
    message: str,
) -> str:
    """The cause of QGIS's `message` if a layer is at fault, else the message without secrets."""
    for definition in tool.parameterDefinitions():
        name, values = definition.name(), parameters.get(definition.name())
        if definition.checkValueIsAcceptable(values, context):
            continue
        for value in values if isinstance(values, (list, tuple)) else [values]:
            if not isinstance(value, (str, QgsMapLayer)) or value == "":
                continue
            if definition.type() == "source":
                return without_secrets(why_not_vector(value, definition, context))
            if definition.type() in ("raster", "multilayer"):
                try:
                    require_raster(tool, name, value, any_layer(value, context))
                except CanopyError as error:
                    return str(error)
        break
    return without_secrets(message)


def require_raster(tool: Any, name: str, value: Any, layer: Any) -> None:
    """Stops unless the `layer` that QGIS made of a parameter's `value` is one whole raster."""
    if isinstance(layer, QgsRasterLayer) and layer.isValid():
        # QGIS opens the first page of a TIFF that has several. Smaller pages are only previews.
        by_path = isinstance(value, str) and value == layer.source()
        if by_path and layer.providerType() == "gdal" and layer.dataProvider().subLayers():
            _refuse_container(value, (layer.width(), layer.height()))
        return
    source = str(value) if layer is None else layer.source()
    title = tool.parameterDefinition(name).description()
    study_area = tool.parameterDefinition("AREA")
    _refuse_product(source, title)
    _refuse_container(source)
    if isinstance(layer, QgsVectorLayer):
        advice = ""
        if study_area and name == "MASK":
            advice = f"To limit the result to polygons, give them as '{study_area.description()}'. "
        raise CanopyError(
            f"'{title}' needs a raster, but '{name_of(layer)}' is a vector layer. {advice}To make a "
            "raster from a vector layer, use Raster ▸ Conversion ▸ Rasterize."
        )
    raise CanopyError(f"Could not open '{source}' as a raster for '{title}'.")


def _refuse_product(source: str, title: str) -> None:
    path = source.partition("|")[0]
    if is_product(path):
        raise CanopyError(
            f"'{Path(path).name}' is a Sentinel-2 or Landsat product, not a single raster. Run "
            "'Import Sentinel-2 or Landsat product' (canopymap:importproduct) on it, and give the "
            f"result as '{title}'."
        )


def _refuse_container(source: str, size: tuple[int, int] | None = None) -> None:
    """Stops if the file holds several rasters, or several of this `size`."""
    parts = []
    with suppress(CanopyError), gdal_errors("open a raster"):
        dataset = gdal.OpenEx(source, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR)
        parts = [name for name, _ in dataset.GetSubDatasets()]
        del dataset  # the error below must not keep the file open
        if size:
            opened = zip(parts, map(gdal.Open, parts))
            parts = [name for name, part in opened if (part.RasterXSize, part.RasterYSize) == size]
    if len(parts) > 1:
        raise CanopyError(
            f"'{Path(source).name}' holds several rasters (subdatasets). Pick one: load it in QGIS, "
            f"or give its full name: {comma_list(parts, 6)}. To use several as the bands of one image, "
            "join them with 'Stack bands'."
        )
