"""Reads and writes a layer of objects in batches, since it may hold millions of polygons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Callable

from qgis.core import QgsFeature, QgsFeatureRequest, QgsRectangle, QgsSpatialIndex

from ..algorithms.context import RunContext
from ..algorithms.errors import CanopyError
from . import layers
from .tables import renamed_for
from .vector_inputs import UNCHECKED

if TYPE_CHECKING:
    from .call import ToolCall
    from .sinks import Column, Feature, StagedOutputs

_BATCH, _SAMPLED_PER_BATCH = 10_000, 200


class ObjectLayer:
    """Create it on the main thread. It can be read twice: by `near`, and by `write`."""

    def __init__(self, call: ToolCall, name: str) -> None:
        vector = call.vectors[name]
        self._title, self._crs = vector.title, call.crs
        self._transforms = call.context.transformContext()
        self._passes = [vector.source.getFeatures(QgsFeatureRequest(), UNCHECKED) for _ in range(2)]
        self._fields, self._own_crs = vector.source.fields(), vector.source.sourceCrs()
        self._kind, self._count = vector.source.wkbType(), vector.source.featureCount()

    def close(self) -> None:
        for features in self._passes:
            features.close()

    def near(self, sites: Sequence[bytes], context: RunContext) -> list[bytes]:
        """The objects that may intersect a site, and a sample of the rest to show their sizes."""
        index, kept = QgsSpatialIndex(), []
        for number, box in enumerate(map(_box, sites)):
            if box is not None:
                index.addFeature(number, box)
        for _, shapes, _ in self._batches(0, context):
            step = len(shapes) // _SAMPLED_PER_BATCH + 1
            for number, (shape, box) in enumerate(zip(shapes, map(_box, shapes))):
                if number % step == 0 or (box is not None and index.intersects(box)):
                    kept.append(shape)
        return kept

    def write(
        self,
        out: StagedOutputs,
        columns: dict[str, type],
        compute: Callable[[list[bytes], RunContext], Sequence[Sequence[Any]]],
        style: Callable[[Any], None],
        context: RunContext,
    ) -> None:
        """Writes the layer with more `columns`, whose values `compute` gives for each object."""

        def features() -> Iterator[Feature]:
            count = 0
            for rows, shapes, part in self._batches(1, context):
                for row, values in zip(rows, compute(shapes, part)):
                    yield row.geometry(), [*row.attributes(), *values]
                count += len(rows)
            if not count:
                raise CanopyError(
                    f"'{self._title}' has no features, or its filter or selection hides them."
                )

        fields: list[Column] = [
            *renamed_for(self._fields.toList(), columns, context),
            *columns.items(),
        ]
        out.write("OUTPUT", fields, features(), self._kind, self._own_crs, style)

    def _batches(
        self, number: int, context: RunContext
    ) -> Iterator[tuple[list[QgsFeature], list[bytes], RunContext]]:
        """Features, their shapes in the image's CRS, and their part of the progress."""
        done = 0
        while rows := list(islice(self._passes[number], _BATCH)):
            rows.sort(key=lambda row: layers.feature_order(row.id()))
            total = max(self._count, done + len(rows))
            context.advance(done / total)
            copied = layers.sites(iter(rows), [""], self._own_crs, self._crs, self._transforms)
            part = context.part(done / total, (done + len(rows)) / total)
            yield rows, [each.wkb for each in copied], part
            done += len(rows)


def _box(wkb: bytes) -> QgsRectangle | None:
    geometry = layers.geometry_from_wkb(wkb)
    return None if geometry.isEmpty() else geometry.boundingBox()
