"""Short ways to declare QGIS's stock parameters, each with its help."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMatrix,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..algorithms.declarations import Setting

Parameter = QgsProcessingParameterDefinition
AnyParameter = TypeVar("AnyParameter", bound=Parameter)
POLYGONS = QgsProcessing.SourceType.TypeVectorPolygon
ANY_GEOMETRY = QgsProcessing.SourceType.TypeVectorAnyGeometry
MODEL_FILES = "CanopyMap models (*.canopymodel)"


def explained(parameter: AnyParameter, help_text: str) -> AnyParameter:
    parameter.setHelp(help_text)
    return parameter


def advanced(*parameters: Parameter) -> list[Parameter]:
    for parameter in parameters:
        parameter.setFlags(parameter.flags() | Parameter.Flag.FlagAdvanced)
    return list(parameters)


def optional(parameter: Parameter) -> Parameter:
    parameter.setFlags(parameter.flags() | Parameter.Flag.FlagOptional)
    return parameter


def raster(name: str, title: str, help_text: str, optional: bool = False) -> Parameter:
    return explained(QgsProcessingParameterRasterLayer(name, title, optional=optional), help_text)


def rasters(name: str, title: str, help_text: str, optional: bool = False) -> Parameter:
    kind = QgsProcessing.SourceType.TypeRaster
    layers = QgsProcessingParameterMultipleLayers(name, title, kind, optional=optional)
    return explained(layers, help_text)


def vector(
    name: str, title: str, help_text: str, optional: bool = False, kind: int = ANY_GEOMETRY
) -> Parameter:
    source = QgsProcessingParameterFeatureSource(name, title, [kind], optional=optional)
    return explained(source, help_text)


def field(name: str, title: str, help_text: str, layer: str, optional: bool = False) -> Parameter:
    default = "class" if name == "FIELD" and not optional else None
    chooser = QgsProcessingParameterField(name, title, default, layer, optional=optional)
    return explained(chooser, help_text)


def text(
    name: str,
    title: str,
    help_text: str,
    default: str = "",
    lines: bool = False,
    required: bool = False,
) -> Parameter:
    """Optional unless it has a default, or is `required`."""
    typed = QgsProcessingParameterString(
        name, title, default or None, lines, not (default or required)
    )
    return explained(typed, help_text)


def integer(name: str, title: str, help_text: str, default: int | None) -> Parameter:
    """Jobs check the limits, since QGIS's own refusal does not name them."""
    kind = QgsProcessingParameterNumber.Type.Integer
    whole = QgsProcessingParameterNumber(name, title, kind, default, default is None, minValue=0)
    return explained(whole, help_text)


def number(name: str, title: str, help_text: str, default: float | None = None) -> Parameter:
    kind = QgsProcessingParameterNumber.Type.Double
    decimal = QgsProcessingParameterNumber(name, title, kind, default, default is None)
    decimal.setMetadata({"widget_wrapper": {"decimals": 7}})  # Landsat's scale is 0.0000275
    return explained(decimal, help_text)


def flag(name: str, title: str, help_text: str, default: bool = False) -> Parameter:
    return explained(QgsProcessingParameterBoolean(name, title, default), help_text)


def choice(name: str, title: str, help_text: str, options: Iterable[str]) -> Parameter:
    """The first option is the default."""
    offered = list(options)
    one = QgsProcessingParameterEnum(
        name, title, offered, False, offered[0], usesStaticStrings=True
    )
    return explained(one, help_text)


def choices(
    name: str, title: str, help_text: str, options: Iterable[str], default: Sequence[str]
) -> Parameter:
    several = QgsProcessingParameterEnum(
        name, title, list(options), True, list(default) or None, not default, usesStaticStrings=True
    )
    return explained(several, help_text)


def declared(setting: Setting) -> Parameter:
    """The parameter for a setting from the registry."""
    described = setting.name, setting.label, setting.help
    if setting.type == "choice":
        parameter = choice(*described, setting.options)
    elif setting.type == "choices":
        parameter = choices(*described, setting.options, setting.default)
    else:
        makers: dict[str, Any] = {"integer": integer, "number": number, "flag": flag}
        parameter = makers.get(setting.type, text)(*described, setting.default)
    return advanced(parameter)[0] if setting.advanced else parameter


def file(name: str, title: str, help_text: str, kinds: str, optional: bool = False) -> Parameter:
    chooser = QgsProcessingParameterFile(name, title, optional=optional)
    chooser.setFileFilter(f"{kinds};;All files (*.*)")
    return explained(chooser, help_text)


def raster_output(
    name: str, title: str, help_text: str, optional: bool = False, by_default: bool = True
) -> Parameter:
    output = QgsProcessingParameterRasterDestination(name, title, None, optional, by_default)
    return explained(output, help_text)


def model_output(help_text: str, by_default: bool = True) -> Parameter:
    output = QgsProcessingParameterFileDestination(
        "MODEL", "Model", MODEL_FILES, None, True, by_default
    )
    return explained(output, help_text)


def report_output(help_text: str) -> Parameter:
    output = QgsProcessingParameterFileDestination(
        "REPORT", "Report", "HTML files (*.html)", None, True
    )
    return explained(output, help_text)


def class_map(title: str = "Class map") -> Parameter:
    return raster("INPUT", title, "Any raster of classes, from any tool.")


def class_map_output(title: str) -> list[Parameter]:
    return [*region(), raster_output("OUTPUT", title, "With the classes' names and colours.")]


def table(name: str, title: str, help_text: str, headers: Sequence[str]) -> Parameter:
    return explained(QgsProcessingParameterMatrix(name, title, 3, False, list(headers)), help_text)


def image() -> Parameter:
    return raster(
        "INPUT", "Image", "A satellite, aerial or drone image, in any format that GDAL reads."
    )


def fill() -> Parameter:
    help_text = (
        "The value of an empty border that the file does not declare as nodata. Type automatic to "
        "detect it, or none to keep every pixel. Type a stored value, such as 255, to treat every "
        "pixel that has it in all bands as nodata."
    )
    return advanced(optional(text("FILL", "Fill value", help_text, "automatic")))[0]


def bands(help_text: str = "The bands to use.") -> Parameter:
    how = " Type numbers, ranges or names, such as 2-4, 8 or red, NIR. Empty means all."
    return text("BANDS", "Bands", help_text + how)


def band(name: str, title: str, help_text: str) -> Parameter:
    return explained(QgsProcessingParameterBand(name, title, None, "INPUT", True), help_text)


def texture_bands() -> Parameter:
    return bands("The bands to measure; PC1, PC2... are the image's principal components.")


def mask() -> Parameter:
    help_text = "Pixels where this raster is 0 or nodata are treated as nodata. Any grid or CRS."
    return raster("MASK", "Mask", help_text, optional=True)


def extra() -> Parameter:
    help_text = "More rasters, on any grid: other dates, a panchromatic band, ready-made textures."
    return rasters("EXTRA", "Extra layers", help_text, optional=True)


def dem() -> Parameter:
    return raster(
        "DEM", "Elevation model", "Adds the terrain as features. Any grid.", optional=True
    )


def by_position() -> Parameter:
    help_text = "For an image with the model's bands, in the same order, under other names."
    return flag("BY_POSITION", "Match bands by position", help_text)


def allow_unlike() -> Parameter:
    help_text = (
        "Goes on although the image has other units, another pixel size or plainly different "
        "values. The model's accuracy does not hold for such an image."
    )
    return flag("ALLOW_UNLIKE", "Allow an image unlike the training image", help_text)


def seed() -> Parameter:
    return integer("SEED", "Random seed", "The same inputs and seed give the same result.", 0)


def region() -> list[Parameter]:
    extent = QgsProcessingParameterExtent("EXTENT", "Extent", optional=True)
    area_help = "Crops the result to these polygons; pixels outside them are nodata."
    return advanced(
        explained(
            extent, "Crops the result. Its pixels are the same as in a run on the whole image."
        ),
        vector("AREA", "Study area", area_help, optional=True, kind=POLYGONS),
    )
