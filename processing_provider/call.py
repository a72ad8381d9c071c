"""Converts a tool's parameter values to plain inputs for a job."""

from __future__ import annotations

import re
from itertools import zip_longest
from pathlib import Path
from typing import Any, Callable

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProperty,
    QgsRasterLayer,
    QgsRectangle,
)

from ..algorithms.context import RunContext
from ..algorithms.declarations import Method
from ..algorithms.errors import CanopyError, without_secrets
from ..algorithms.options import (
    ARROW,
    SCALINGS,
    choose,
    decimal_numbers,
    named_numbers,
    split_list,
    whole_numbers,
)
from ..algorithms.raster.scene import Scene
from ..algorithms.raster.source import Source
from ..algorithms.registry import STANDARDISE
from ..algorithms.samples.labels import label_text
from ..algorithms.samples.region import Region
from ..algorithms.samples.sites import SiteLayer, is_sample
from ..algorithms.samples.strata import as_reference
from . import layers
from .input_sources import FILE_INPUTS
from .refusals import require_raster
from .styling import style_when_loaded
from .vector_inputs import VectorInput

_MAXIMUM_NUMBER = 1e30
_SITE_FIELDS = ("FIELD", "NAME_FIELD", "GROUP")

if gdal.__version__.startswith("3.10.") and Qgis.versionInt() >= 33400:
    # QGIS's own task threads must not end either; see algorithms/threads.py.
    QgsApplication.taskManager().threadPool().setExpiryTimeout(-1)


class ToolCall:
    """The parameter values of one run of a tool.

    It is created on the main thread and copies the layers there, so closing the project does not
    affect the run. `crs` is the image's CRS, and `files` lists the input layers' files. `written`
    maps each output to its path or layer id. `styles` maps an output to a function that styles its
    layer. `origin` names the results, if the first input layer should not.
    """

    def __init__(
        self,
        tool: Any,  # a `Tool`, whose module imports this one
        parameters: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self.tool, self.parameters, self.context = tool, parameters, context
        self.run_context = RunContext()
        self.written: dict[str, str] = {}
        self.styles: dict[str, Callable[[Any], None]] = {}
        self.vectors: dict[str, VectorInput] = {}
        self._notes: list[str] = []
        self._extent: QgsRectangle | None = None
        self.files: list[str] = []
        self.origin = ""
        self.settings = {"Tool": f"canopymap:{tool.name()}", "QGIS": Qgis.version()}
        self._rasters: dict[str, list[Source]] = {}
        self._sites: dict[str, SiteLayer] = {}
        self.crs = QgsCoordinateReferenceSystem()
        inputs = [d for d in tool.parameterDefinitions() if not d.isDestination()]
        kinds = {d.name(): d.type() for d in inputs if self.has(d.name())}
        for definition in inputs:  # QGIS checks a tool's inputs, but not those of a model's step
            needed = not definition.flags() & definition.Flag.FlagOptional
            if needed and definition.type() in FILE_INPUTS and definition.name() not in kinds:
                raise CanopyError(
                    f"'{definition.description()}' is missing. In a model, the output that it "
                    "comes from must not be skipped."
                )
        if kinds.keys() & {"EXTENT", "AREA"} and (grid := tool.file_grid(self)):
            self.crs = QgsCoordinateReferenceSystem.fromWkt(grid.crs)
            self._extent = QgsRectangle(*grid.to_world(0, 0), *grid.to_world(*grid.window.shape))
        # Rasters first: sites are brought into the CRS of the grid that is written.
        order = sorted(kinds, key=lambda name: kinds[name] == "source")
        shown = {name: self._copy(name, kinds[name]) for name in order}
        for definition in inputs:
            if shown.get(definition.name()) and not self._is_advanced_default(definition):
                title = f"{definition.description()} ({definition.name()})"
                self.settings[title] = without_secrets(shown[definition.name()])
        self.region = self._region()

    def attach(self, context: QgsProcessingContext, run_context: RunContext) -> None:
        """Switches to the worker thread's context, which collects the layers to load."""
        self.context, self.run_context = context, run_context
        for note in filter(None, self._notes):
            run_context.warn(note)

    def finish(self) -> None:
        """Names and styles the results, for the project and for later steps of a model."""
        names = [each.title or each.name for found in self._rasters.values() for each in found]
        names += [vector.title for vector in self.vectors.values()]
        origin = self.origin or re.sub(r" \(.*\)$", "", next(iter(names), ""))
        for name, path in self.written.items():
            layers.give_title(path, f"{origin} ({self._title(name)})")
            on_top = name == self.tool.top_output
            style_when_loaded(path, self.context, self.styles.get(name), on_top)

    def has(self, name: str) -> bool:
        return self._raw(name) not in (None, "", [])

    def text(self, name: str) -> str:
        """The value as text. A list from a script is joined with commas."""
        value = self._raw(name)
        if isinstance(value, (list, tuple)):
            return ", ".join(map(str, value))
        return "" if value is None else str(value)

    def numbers(self, name: str) -> tuple[int, ...]:
        return whole_numbers(self.text(name), self._title(name))

    def cells(self, name: str) -> list[str]:
        """A table's cells, row by row. Text that contains arrows is not split."""
        value = self._raw(name) or []
        if isinstance(value, str):
            value = [value] if ARROW.search(value) else value.split(",")
        cells = (
            cell for row in value for cell in (row if isinstance(row, (list, tuple)) else [row])
        )
        return [str(c) if "\n" in str(c) else label_text(layers.plain(c)) for c in cells]

    def path(self, name: str) -> str:
        """The path of an output that cannot be skipped."""
        path = self.output(name)
        if not path:
            raise CanopyError(f"Give a file for '{self._title(name)}'.")
        return path

    def decimals(self, name: str) -> tuple[float, ...]:
        return decimal_numbers(self.text(name), self._title(name))

    def band(self, name: str) -> str:
        """A band number, or '' if it is unset. QGIS would give 0 or -1 for an unset band."""
        return self.text(name) if self.text(name) not in ("0", "-1") else ""

    def integer(self, name: str) -> int:
        return self.tool.parameterAsInt(self.parameters, name, self.context)

    def number(self, name: str) -> float:
        value = self.tool.parameterAsDouble(self.parameters, name, self.context)
        if not abs(value) <= _MAXIMUM_NUMBER:  # QGIS lets NaN through
            raise CanopyError(
                f"{self._title(name)} is {value}. Give a number within ±{_MAXIMUM_NUMBER}."
            )
        return value

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self.has(name) else None

    def flag(self, name: str) -> bool:
        return self.tool.parameterAsBoolean(self.parameters, name, self.context)

    def choices(self, name: str) -> list[str]:
        """The selected options. QGIS's own reader would replace a misspelt one with the default."""
        options = self._definition(name).options() if self._definition(name) else ()
        picked = (choose(item, options, self._title(name)) for item in split_list(self.text(name)))
        return list(dict.fromkeys(picked))

    def choice(self, name: str) -> str:
        return choose(self.text(name), self._definition(name).options(), self._title(name))

    def arguments(self, method: Method) -> dict[str, Any]:
        """The values of a declared method's settings, without those that were left empty."""
        readers: dict[str, Callable[[str], Any]] = {
            "integers": self.numbers,
            "named numbers": lambda name: named_numbers(self.text(name), self._title(name)),
        }
        values = {}
        for setting in method.settings:
            if setting.default is not None or self.has(setting.name):
                value = (readers.get(setting.type) or getattr(self, setting.type))(setting.name)
                values[setting.argument] = SCALINGS[value] if setting is STANDARDISE else value
        return values

    def file(self, name: str) -> str:
        return self.tool.parameterAsFile(self.parameters, name, self.context)

    def rasters(self, name: str) -> list[Source]:
        return self._rasters.get(name, [])

    def raster(self, name: str) -> Source | None:
        return next(iter(self.rasters(name)), None)

    def scene(self, name: str = "INPUT") -> Scene:
        image = self.rasters(name)[0]
        return Scene(image, self.rasters("EXTRA"), self.raster("DEM"), self.raster("MASK"))

    def sites(self, name: str) -> SiteLayer:
        return self._sites[name]

    def optional_sites(self, name: str) -> SiteLayer | None:
        return self._sites.get(name)

    def output(self, name: str) -> str | None:
        """The path to write, or None if the tool lacks this output or it was skipped."""
        if not self._definition(name):
            return None
        is_file = self._definition(name).type() == "fileDestination"
        read = self.tool.parameterAsFileOutput if is_file else self.tool.parameterAsOutputLayer
        path = read(self.parameters, name, self.context)
        if path:
            self.written[name] = path
        elif self.context.willLoadLayerOnCompletion(""):  # batch mode, for an output left empty
            waiting = self.context.layersToLoadOnCompletion()
            self.context.setLayersToLoadOnCompletion({key: waiting[key] for key in waiting if key})
        return path or None

    def _definition(self, name: str) -> Any:
        return self.tool.parameterDefinition(name)

    def _title(self, name: str) -> str:
        return self._definition(name).description()

    def _raw(self, name: str) -> Any:
        definition = self._definition(name)
        if not definition:
            return None
        value = self.parameters.get(name)
        if isinstance(value, QgsProperty):
            value = value.value(self.context.expressionContext())[0]
        value = layers.plain(value)
        return layers.plain(definition.defaultValue()) if value is None else value

    def _is_advanced_default(self, definition: Any) -> bool:
        """Whether this is an advanced parameter at its default value, which reports omit."""
        advanced = definition.flags() & definition.Flag.FlagAdvanced and definition.name() != "SEED"
        return bool(advanced) and self._raw(definition.name()) == definition.defaultValue()

    def _copy(self, name: str, kind: str) -> str:
        """Copies a layer parameter. Returns how the report shows this parameter's value."""
        if kind in ("raster", "multilayer"):
            return self._copy_rasters(name, kind == "multilayer")
        if kind == "source":
            return self._copy_sites(name)
        if kind == "boolean":
            return "yes" if self.flag(name) else "no"
        return Path(self.file(name)).name if kind == "file" else self.text(name)

    def _copy_rasters(self, name: str, several: bool) -> str:
        arguments, raw = (self.parameters, name, self.context), self._raw(name)
        opened: list[Any] = (
            self.tool.parameterAsLayerList(*arguments)
            if several
            else [self.tool.parameterAsRasterLayer(*arguments)]
        )
        values = list(raw) if isinstance(raw, (list, tuple)) else [raw]
        # QGIS drops from a list what it cannot open, and opens a netCDF variable as a vector layer.
        if sum(isinstance(each, QgsRasterLayer) for each in opened) < len(values):
            opened = [layers.any_layer(value, self.context) for value in values]
        for value, layer in zip_longest(values, opened):
            require_raster(self.tool, name, value, layer)
        self._rasters[name] = [layers.raster_source(layer, self._fill(name)) for layer in opened]
        self.files += [path for layer in opened for path in layers.layer_files(layer)]
        if name == next((each for each in self.tool.grid_inputs if self.has(each)), None):
            self.crs, self._extent = opened[0].crs(), opened[0].extent()
        return ", ".join(source.title or source.name for source in self._rasters[name])

    def _fill(self, name: str) -> str:
        """The fill setting of a raster. A typed value applies only to the image, and 'none' to all."""
        typed = self.text("FILL").strip() or "automatic"
        is_image = name in ("INPUT", "IMAGE", "LAYERS", "BEFORE", "AFTER")
        return typed if is_image or typed.lower() == "none" else "automatic"

    def _copy_sites(self, name: str) -> str:
        is_table = name in self.tool.tables
        fields = [self.text(field) if name != "AREA" else "" for field in _SITE_FIELDS]
        needed = self.text("TARGET") if is_table and name != "PLOTS" else fields[0]
        needs_geometry = self._extent is not None
        vector = VectorInput(self.tool, name, self._raw(name), self.context, needed, needs_geometry)
        self.vectors[name] = vector
        self.files += vector.files
        self._notes.append(vector.note)
        if self._extent is not None:
            vector.require_on(self.crs, self._extent)
        if is_table:
            vector.require_readable_text()
            return vector.title
        if name != "TRAINING":
            fields[1:] = [field if field in vector.fields else "" for field in fields[1:]]
        by_lower_name = {field.lower(): field for field in vector.fields}
        if name == "VALIDATION" and is_sample(by_lower_name) and fields[0] not in vector.fields:
            fields[0] = by_lower_name["reference"]
        if name != "AREA" and not fields[0] and self.tool.implies_class_field:
            fields[0] = by_lower_name.get("class", "")
        sites = vector.sites(fields, self.crs, styled=name in ("TRAINING", "CORRECTIONS"))
        if name == "VALIDATION":
            sites = as_reference(sites, self._sites.get("TRAINING"))
            if is_sample(by_lower_name) and sites.class_field != fields[0]:
                self._notes.append(
                    f"'{sites.name}' is a stratified sample, so its field 'reference' is used. Its "
                    f"field '{fields[0]}' holds the class on the map that was sampled."
                )
        self._sites[name] = sites
        return f"{vector.title} ({len(sites.sites):,} features)"

    def _region(self) -> Region:
        extent = None
        if self.has("EXTENT"):
            box = self.tool.parameterAsExtent(self.parameters, "EXTENT", self.context, self.crs)
            extent = (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
        area = self._sites.get("AREA")
        return Region(extent, [s.wkb for s in area.sites], area.files) if area else Region(extent)
