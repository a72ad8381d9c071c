"""Layers that a tool reads whole, and writes again with more fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsWkbTypes,
)

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError, comma_list
from ..algorithms.options import normalised_name
from . import parameters as p
from .tool import Tool

if TYPE_CHECKING:
    import numpy as np

    from ..algorithms.regression.table import AttributeTable
    from .call import ToolCall
    from .sinks import Column, StagedOutputs

_BATCH = 2000


class TableTool(Tool):
    """A tool that adds fields to a layer. `run_on` gets the rows of each input in `tables`."""

    section = "Stands"

    def prepareAlgorithm(
        self, parameters: Any, context: QgsProcessingContext, feedback: Any
    ) -> bool:
        super().prepareAlgorithm(parameters, context, feedback)
        call, transforms = self._call, context.transformContext()
        self._rows = {}
        if not isinstance(call, CanopyError):
            for name, vector in call.vectors.items():
                self._rows[name] = LayerRows(vector.title, vector.source, transforms)
        return True

    def run_job(self, call: ToolCall) -> dict[str, Any] | None:
        from .sinks import outputs

        rows, self._rows = self._rows, {}
        for layer in rows.values():
            layer.run_context = call.run_context
        try:
            with outputs(call) as out:
                return self.run_on(rows, out, call)
        finally:
            for layer in rows.values():
                layer.close()

    def run_on(
        self, rows: dict[str, LayerRows], out: StagedOutputs, call: ToolCall
    ) -> dict[str, Any] | None:
        raise NotImplementedError


class LayerRows:
    """A layer's rows. Create it on the main thread; it can be read after the layer is deleted."""

    def __init__(
        self,
        name: str,
        source: QgsProcessingFeatureSource,
        transforms: QgsCoordinateTransformContext,
    ) -> None:
        from .vector_inputs import UNCHECKED

        self.name, self.fields, self.crs = name, source.fields(), source.sourceCrs()
        self.run_context = RunContext()
        self._kind, self._transforms = source.wkbType(), transforms
        self._unread = source.getFeatures(QgsFeatureRequest(), UNCHECKED)

    def close(self) -> None:
        self._unread.close()

    @cached_property
    def features(self) -> list[QgsFeature]:
        from .layers import feature_order

        rows = sorted(self._checked(self._unread), key=lambda row: feature_order(row.id()))
        if not rows:
            raise CanopyError(f"'{self.name}' has no rows, or its filter or selection hides them.")
        return rows

    @cached_property
    def _attributes(self) -> list[list[Any]]:
        return [feature.attributes() for feature in self._checked(self.features)]

    def shapes(self, crs: QgsCoordinateReferenceSystem) -> list[bytes]:
        from .layers import sites

        copied = sites(self._checked(self.features), [""], self.crs, crs, self._transforms)
        return [site.wkb for site in copied]

    def table(
        self,
        decimal_mark: str,
        more: Mapping[str, np.ndarray] | None = None,
        positions: bool = False,
    ) -> AttributeTable:
        """The attribute table. Columns in `more` replace fields of the same name."""
        import numpy as np

        from ..algorithms.regression.table import AttributeTable
        from .layers import plain

        columns: dict[str, Sequence[object]] = {}
        for name, column in zip(self.fields.names(), zip(*self._attributes)):
            self.run_context.check()
            is_plain = set(map(type, column)) <= {int, float, str}
            columns[name] = column if is_plain else [*map(plain, column)]
        columns.update({name: column.tolist() for name, column in (more or {}).items()})
        spatial = positions and self._kind != QgsWkbTypes.Type.NoGeometry
        centres = np.array([*map(_centre, self._checked(self.features))]).T if spatial else None
        return AttributeTable(self.name, columns, centres, decimal_mark)

    def write(
        self,
        out: StagedOutputs,
        new: Mapping[str, np.ndarray],
        style: Callable[[Any], None] | None = None,
    ) -> None:
        """Writes the layer with the `new` fields. Existing fields with those names are renamed."""
        columns: list[Column] = [
            *renamed_for(self.fields.toList(), new, self.run_context),
            *typed_columns(new),
        ]

        def features() -> Iterator[tuple[Any, list[Any]]]:
            for first in range(0, len(self.features), _BATCH):
                added = zip(*(column[first : first + _BATCH].tolist() for column in new.values()))
                for feature, values in zip(self.features[first : first + _BATCH], added):
                    yield feature.geometry(), [*feature.attributes(), *values]

        out.write("OUTPUT", columns, features(), self._kind, self.crs, style)

    def _checked(self, features: Any) -> Iterator[QgsFeature]:
        for number, feature in enumerate(features):
            if not number % _BATCH:
                self.run_context.check()
            yield feature


def measured_field(name: str, title: str, help_text: str, layer: str) -> p.Parameter:
    """A required field. The dialog offers 'volume' or nothing, and not the layer's first field."""
    chooser = p.field(name, title, help_text, layer)
    chooser.setDefaultValue(None)
    chooser.setGuiDefaultValueOverride("volume")
    return chooser


def plot_radius(more_help: str = "") -> p.Parameter:
    help_text = (
        "A plot given as a point is measured as a circle of this radius. It is required if pixels "
        "are under 5 m wide. With 0, only the pixel under the point is used."
    )
    return p.number("PLOT_RADIUS", "Plot radius in metres", help_text + more_help)


def typed_columns(columns: Mapping[str, np.ndarray]) -> list[Column]:
    kinds = {"f": float, "i": int, "O": str}
    return [(name, kinds[values.dtype.kind]) for name, values in columns.items()]


def renamed_for(
    existing: Iterable[QgsField], new: Iterable[str], run_context: RunContext
) -> list[QgsField]:
    """Copies fields, and adds the prefix old_ to those whose names are in `new`."""
    fields, taken = [QgsField(field) for field in existing], set(map(normalised_name, new))
    clashing = [field for field in fields if normalised_name(field.name()) in taken]
    if clashing:
        names = comma_list(field.name() for field in clashing)
        run_context.info(
            f"The layer already has {names}. Those fields are kept with the prefix 'old_'."
        )
    for field in clashing:
        field.setName("old_" + field.name())
    return fields


def _centre(feature: QgsFeature) -> tuple[float, float]:
    geometry = feature.geometry()
    if geometry.isEmpty():
        return float("nan"), float("nan")
    centre = geometry.boundingBox().center()
    return centre.x(), centre.y()
