"""Functions that declare QGIS's standard parameters, each with its help text."""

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
from ..algorithms.options import DECIMAL_MARKS

ANY_TABLE = QgsProcessing.SourceType.TypeVector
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
    """A text parameter. It is optional unless it has a default or is `required`."""
    is_optional = not (default or required)
    typed = QgsProcessingParameterString(name, title, default or None, lines, is_optional)
    return explained(typed, help_text)


def integer(name: str, title: str, help_text: str, default: int | None) -> Parameter:
    """An integer parameter. Jobs check its range, since QGIS's own message does not state it."""
    kind = QgsProcessingParameterNumber.Type.Integer
    whole = QgsProcessingParameterNumber(name, title, kind, default, default is None, minValue=0)
    return explained(whole, help_text)


def number(name: str, title: str, help_text: str, default: float | None = None) -> Parameter:
    kind = QgsProcessingParameterNumber.Type.Double
    decimal = QgsProcessingParameterNumber(name, title, kind, default, default is None)
    decimal.setMetadata({"widget_wrapper": {"decimals": 7}})  # Landsat's scale is 0.0000275
    return explained(decimal, help_text)


def object_size() -> Parameter:
    help_text = (
        "The width of the smallest objects to map, such as a crown. Lower it to keep lone plants, "
        "and raise it for a cleaner map. Leave it empty to have it learned from the sites. For an "
        "image with no CRS, it is in pixels."
    )
    return number("OBJECT_SIZE", "Object size in metres", help_text)


def flag(name: str, title: str, help_text: str, default: bool = False) -> Parameter:
    return explained(QgsProcessingParameterBoolean(name, title, default), help_text)


def choice(name: str, title: str, help_text: str, options: Iterable[str]) -> Parameter:
    """A parameter with one choice. The first option is the default."""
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
    if setting.optional:
        optional(parameter)
    return advanced(parameter)[0] if setting.advanced else parameter


def file(name: str, title: str, help_text: str, kinds: str, optional: bool = False) -> Parameter:
    chooser = QgsProcessingParameterFile(name, title, optional=optional)
    chooser.setFileFilter(f"{kinds};;All files (*)")
    return explained(chooser, help_text)


def folder(name: str, title: str, help_text: str) -> Parameter:
    behaviour = QgsProcessingParameterFile.Behavior.Folder
    return explained(QgsProcessingParameterFile(name, title, behaviour, optional=True), help_text)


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
    return raster("INPUT", title, "Use a raster of classes from any program.")


def class_map_output(title: str) -> list[Parameter]:
    return [*region(), raster_output("OUTPUT", title, "It has class names and colours.")]


def table(name: str, title: str, help_text: str, headers: Sequence[str]) -> Parameter:
    return explained(QgsProcessingParameterMatrix(name, title, 3, False, list(headers)), help_text)


def image() -> Parameter:
    return raster("INPUT", "Image", "Use a satellite, aerial or drone image that GDAL can read.")


def fill() -> Parameter:
    help_text = (
        "This is the value of an empty border that the file does not declare as nodata. Type "
        "automatic to detect it, or none to keep every pixel. Type a stored value, such as 255, to "
        "treat every pixel that has it in all bands as nodata."
    )
    return advanced(optional(text("FILL", "Fill value", help_text, "automatic")))[0]


def bands(help_text: str = "These bands are used.") -> Parameter:
    how = " Type numbers, ranges or names, such as 2-4, 8 or red, NIR. The default is all."
    return text("BANDS", "Bands", help_text + how)


def band(name: str, title: str, help_text: str) -> Parameter:
    return explained(QgsProcessingParameterBand(name, title, None, "INPUT", True), help_text)


def mask() -> Parameter:
    help_text = "Pixels where this raster is 0 or nodata are left out. It may have any grid or CRS."
    return raster("MASK", "Mask", help_text, optional=True)


def extra() -> Parameter:
    help_text = "Add rasters on any grid, such as other dates, a panchromatic band or textures."
    return rasters("EXTRA", "Extra layers", help_text, optional=True)


def dem() -> Parameter:
    return raster("DEM", "Elevation model", "It adds terrain features.", optional=True)


def by_position() -> Parameter:
    help_text = "Tick this if the image has the model's bands in order, but with other names."
    return flag("BY_POSITION", "Match bands by position", help_text)


def allow_unlike() -> Parameter:
    help_text = (
        "The tool then continues even if the image has other units, another pixel size or clearly "
        "different values. The model's accuracy is not valid for such an image."
    )
    return flag("ALLOW_UNLIKE", "Allow an image unlike the training image", help_text)


def seed() -> Parameter:
    return integer("SEED", "Random seed", "The same inputs and seed give the same result.", 0)


def region() -> list[Parameter]:
    extent = QgsProcessingParameterExtent("EXTENT", "Extent", optional=True)
    area_help = "The result is clipped to these polygons. Pixels outside them are nodata."
    return [
        *advanced(explained(extent, "The result is clipped to it. Pixel values do not change.")),
        vector("AREA", "Study area", area_help, optional=True, kind=POLYGONS),
    ]


def table_source(name: str, title: str, help_text: str, optional: bool = False) -> Parameter:
    return vector(name, title, help_text, optional, ANY_TABLE)


def fields(name: str, title: str, help_text: str) -> Parameter:
    chooser = QgsProcessingParameterField(
        name, title, None, "INPUT", allowMultiple=True, optional=True
    )
    return explained(chooser, help_text)


def decimal_mark() -> Parameter:
    help_text = "Choose it only if numbers stored as text, such as 1,234, are ambiguous."
    return choice("DECIMAL_MARK", "Decimal mark", help_text, DECIMAL_MARKS)
