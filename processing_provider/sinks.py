"""The one way in which a tool declares and writes a vector or table output.

    with sinks.outputs(call) as out:
        rows = job(..., report=out.path("REPORT"))
        out.write_table("OUTPUT", [("class", str), ("hectares", float)], rows)

Conflicting outputs are refused on entry. Nothing reaches its destination if the block fails.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Callable, Union

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingParameterFeatureSink,
    QgsVectorFileWriter,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType, QVariant

from ..algorithms.errors import CanopyError
from ..algorithms.options import unique_names
from .destinations import Destination, find_destination
from .parameters import ANY_GEOMETRY, Parameter, explained, optional

if TYPE_CHECKING:
    from .call import ToolCall

# A source layer's own field, or a name with int, float, str or bool.
Column = Union[QgsField, tuple[str, type]]
# WKB or a QGIS geometry, and a value for each column. None and NaN are written as null.
Feature = tuple[Union[bytes, QgsGeometry, None], Sequence[Any]]
POINTS = QgsProcessing.SourceType.TypeVectorPoint
_TYPES: dict[type, Any] = (
    {
        int: QMetaType.Type.LongLong,
        float: QMetaType.Type.Double,
        str: QMetaType.Type.QString,
        bool: QMetaType.Type.Bool,
    }
    if Qgis.QGIS_VERSION_INT >= 33800
    else {int: QVariant.LongLong, float: QVariant.Double, str: QVariant.String, bool: QVariant.Bool}
)
_PLAIN = {*_TYPES, type(None)}
_BATCH = 2000
# A longer layer gets a new key, since checking its own would hold every feature in memory.
_CHECKED_KEYS = 50_000
_FORMULA = re.compile(r"(?![+-][\d.,]*$)\s*[=+\-@]")


def vector_output(
    name: str, title: str, help_text: str, kind: Any = ANY_GEOMETRY, optional: bool = False
) -> Parameter:
    sink = QgsProcessingParameterFeatureSink(name, title, kind, None, optional)
    return explained(sink, help_text)


def table_output(name: str, title: str, help_text: str, optional: bool = False) -> Parameter:
    return vector_output(name, title, help_text, QgsProcessing.SourceType.TypeVector, optional)


def scratch_by_default(output: Parameter) -> Parameter:
    """Makes an output optional, with a temporary layer as its default."""
    output.setDefaultValue(QgsProcessing.TEMPORARY_OUTPUT)
    return optional(output)


@contextmanager
def outputs(call: ToolCall) -> Iterator[StagedOutputs]:
    """Stages every output of the tool, reports and models too, so that they appear together."""
    from ..algorithms.staging import current_host, refuse_inputs, staged

    host, definitions = current_host(), call.tool.destinationParameterDefinitions()
    names = {d.name(): d.type() == "sink" for d in definitions}
    sinks = {
        name: find_destination(call.parameters.get(name), call.context)
        for name, is_sink in names.items()
        if is_sink and call.has(name)
    }
    refuse_inputs([each.target.path for each in sinks.values() if each.appended], call.files)
    targets = {name: each.target for name, each in sinks.items() if each.path}
    files = {name: call.output(name) for name, is_sink in names.items() if not is_sink}
    waiting: list[Callable[[], None]] = []

    def write_sinks() -> None:
        for step in waiting:
            step()

    with staged([*targets.values(), *files.values()], call.files, write_sinks) as drafts:
        yield StagedOutputs(call, sinks, dict(zip([*targets, *files], drafts)), waiting)
        host.styles.update({targets[n]: call.styles[n] for n in targets if n in call.styles})
    for name, target in targets.items():
        if target in host.addresses:
            sinks[name].announce(call, name, host.addresses[target])


class StagedOutputs:
    """Writes a tool's outputs. Write each one once; writing a skipped output does nothing."""

    def __init__(
        self,
        call: ToolCall,
        sinks: dict[str, Destination],
        drafts: dict[str, str | None],
        waiting: list[Callable[[], None]],
    ) -> None:
        self._call, self._sinks, self._drafts, self._waiting = call, sinks, drafts, waiting

    def path(self, name: str) -> str | None:
        """Where to write a report, a model or a raster. None if it was skipped."""
        return self._drafts.get(name)

    def write_table(
        self, name: str, columns: Iterable[Column], rows: Iterable[Sequence[Any]]
    ) -> None:
        features, no_crs = ((None, row) for row in rows), QgsCoordinateReferenceSystem()
        self.write(name, columns, features, QgsWkbTypes.Type.NoGeometry, no_crs)

    def write(
        self,
        name: str,
        columns: Iterable[Column],
        features: Iterable[Feature],
        geometry: Any,
        crs: QgsCoordinateReferenceSystem | None = None,
        style: Callable[[Any], None] | None = None,
    ) -> None:
        """Writes a vector output.

        `geometry` is a WKB type or its name, such as 'Point'. `crs` defaults to the image's.
        `features` may be a generator. Repeated column names get the suffixes (2), (3) and so on.
        """
        if name not in self._sinks:
            return
        if style:
            self._call.styles[name] = style
        destination = self._sinks[name]
        kind = QgsWkbTypes.parseType(geometry) if isinstance(geometry, str) else geometry
        crs = self._call.crs if crs is None else crs
        fields = _fields(columns, destination.driver == "CSV")
        if destination.path:
            self._write_file(name, fields, features, kind, crs)
        else:
            batches = list(self._batches(features, kind, False))
            self._waiting.append(partial(self._write_sink, name, fields, batches, kind, crs))

    def _batches(
        self, features: Iterable[Feature], kind: Any, spreadsheet: bool
    ) -> Iterator[list[QgsFeature]]:
        from numpy import generic

        from .layers import geometry_from_wkb

        multipart, rest = QgsWkbTypes.isMultiType(kind), iter(features)

        def build(shape: Any, values: Sequence[Any]) -> QgsFeature:
            feature = QgsFeature()
            if shape:
                geometry = (
                    shape if isinstance(shape, QgsGeometry) else geometry_from_wkb(bytes(shape))
                )
                if multipart and not geometry.isMultipart():
                    geometry = QgsGeometry(geometry)
                    geometry.convertToMultiType()
                feature.setGeometry(geometry)
            cells = [None if value != value else value for value in values]
            if not _PLAIN.issuperset(map(type, cells)):
                cells = [cell.item() if isinstance(cell, generic) else cell for cell in cells]
            feature.setAttributes([*map(_escape_formula, cells)] if spreadsheet else cells)
            return feature

        while batch := [build(*feature) for feature in islice(rest, _BATCH)]:
            self._call.run_context.check()
            yield batch

    def _write_sink(
        self, name: str, fields: QgsFields, batches: list[list[QgsFeature]], kind: Any, crs: Any
    ) -> None:
        """Writes to a scratch layer or a database server, which QGIS itself opens."""
        call = self._call
        sink, identifier = call.tool.parameterAsSink(
            call.parameters, name, call.context, fields, kind, crs
        )
        if sink is None:
            raise CanopyError(call.tool.invalidSinkError(call.parameters, name))
        _add_batches(batches, sink, identifier)
        call.written[name] = identifier

    def _write_file(
        self, name: str, fields: QgsFields, features: Iterable[Feature], kind: Any, crs: Any
    ) -> None:
        output, draft, writers = self._sinks[name], str(self._drafts[name]), QgsVectorFileWriter
        options = writers.SaveVectorOptions()
        options.driverName, options.layerName = output.driver, output.layer
        options.fileEncoding = "UTF-8"
        options.datasourceOptions = writers.defaultDatasetOptions(output.driver)
        settings = writers.defaultLayerOptions(output.driver)
        if output.driver == "SQLite":  # the defaults lose the CRS in QGIS 3.22, and rename columns
            options.datasourceOptions, settings = [], ["LAUNDER=NO"]
        if output.driver == "CSV":
            # Excel needs the BOM to read UTF-8. QGIS needs the .csvt to tell numbers from text.
            settings = ["WRITE_BOM=YES", "CREATE_CSVT=YES"]
            if kind != QgsWkbTypes.Type.NoGeometry:
                is_point = kind == QgsWkbTypes.Type.Point
                settings.append("GEOMETRY=AS_XY" if is_point else "GEOMETRY=AS_WKT")
        if output.driver == "GPKG" and "fid" in map(str.lower, fields.names()):
            rest, at = iter(features), fields.lookupField("fid")
            first = list(islice(rest, _CHECKED_KEYS))
            features = chain(first, rest)
            if len(first) == _CHECKED_KEYS or not _is_primary_key([row[at] for _, row in first]):
                settings = [s for s in settings if not s.startswith("FID=")] + ["FID=row_number"]
        options.layerOptions = settings
        transforms = self._call.context.transformContext()
        # A list, so that no traceback can keep the file open.
        opened = [writers.create(draft, fields, kind, crs, transforms, options)]
        try:
            if opened[0].hasError() != writers.WriterError.NoError:
                raise CanopyError(f"Could not write '{output.path}': {opened[0].errorMessage()}")
            count = 0
            for batch in self._batches(features, kind, output.driver == "CSV"):
                if not opened[0].addFeatures(batch):
                    raise CanopyError(
                        f"Could not write '{output.path}': {opened[0].errorMessage()}"
                    )
                count += len(batch)
        finally:
            opened.clear()
        output.verify(draft, count)


def _add_batches(batches: Iterable[list[QgsFeature]], sink: QgsFeatureSink, where: str) -> None:
    for batch in batches:
        if not sink.addFeatures(batch, QgsFeatureSink.Flag.FastInsert):
            raise CanopyError(f"Could not write '{where}': {sink.lastError()}")
    sink.flushBuffer()


def _fields(columns: Iterable[Column], spreadsheet: bool) -> QgsFields:
    originals = [
        QgsField(c) if isinstance(c, QgsField) else QgsField(c[0], _TYPES[c[1]]) for c in columns
    ]
    fields = QgsFields()
    for field, name in zip(originals, unique_names(field.name() for field in originals)):
        field.setName(_escape_formula(name) if spreadsheet else name)
        fields.append(field)
    return fields


def _escape_formula(value: Any) -> Any:
    """Puts an apostrophe before text such as =1+1, which a spreadsheet would run as a formula."""
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else value


def _is_primary_key(values: Sequence[Any]) -> bool:
    """Whether a column called fid can be the GeoPackage's key. That of a merged layer cannot."""
    return all(isinstance(value, int) for value in values) and len(set(values)) == len(values)
