"""Classifies objects with a model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from ..context import RunContext
from ..errors import CanopyError, comma_list, counted
from ..features.reader import FeatureReader
from ..learning.decision import NODATA, Prediction, decide
from ..legend import Legend
from ..model.file import load_model
from ..model.model import Classifier, Model, filled, without_features
from ..raster.tally import MapTally
from .object_features import measure

COLUMNS: dict[str, type] = {"class": str, "value": int, "confidence": float, "outside": int}


class ObjectClasses(NamedTuple):
    """For each object: its index in the legend, or `NODATA`; the score of that class; whether it
    is unlike the training objects; and whether it lacks an extra layer.
    """

    classes: np.ndarray
    confidence: np.ndarray
    outside: np.ndarray
    incomplete: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[ObjectClasses]) -> ObjectClasses:
        empty = cls(*(np.zeros(0, kind) for kind in (np.int16, np.float32, bool, bool)))
        return cls(*map(np.concatenate, zip(empty, *parts)))

    def rows(self, legend: Legend) -> list[tuple[object, ...]]:
        """Each object's values of the `COLUMNS`."""
        entries = (*legend.classes, legend.unclassified)
        return [
            (entries[index].name, entries[index].value, round(confidence, 3), int(outside))
            if index != NODATA
            else (None,) * len(COLUMNS)
            for index, confidence, outside in zip(*(column.tolist() for column in self[:3]))
        ]


def load_object_model(path: str) -> Model:
    """Load a model, and refuse one that does not classify objects."""
    model = load_model(path)
    if not (model.aggregation and model.classifier):
        raise CanopyError(
            f"'{Path(path).name}' is not a model of 'Classify objects'. Give it to 'Apply model' "
            "or, for stands, to 'Apply regression'."
        )
    return model


def _features_by_layer(model: Model) -> dict[str, list[int]]:
    """For each layer but the first, the positions of the features that come from it."""
    bands = [field.bands[0] for field in model.polygon_fields]
    return {
        layer: model.recipe.features_from([layer], bands)
        for layer in [*model.recipe.input_rows][1:]
    }


def extra_features(model: Model) -> list[int]:
    """The positions of the features that need a layer other than the image."""
    return sorted({row for rows in _features_by_layer(model).values() for row in rows})


def lacking_layers(model: Model, values: np.ndarray) -> dict[str, np.ndarray]:
    """For each layer but the first, the objects that have no value in it."""
    return {
        layer: np.isnan(values[rows]).all(axis=0)
        for layer, rows in _features_by_layer(model).items()
    }


def predict(model: Model, values: np.ndarray) -> Prediction:
    """Classify objects from their float32 `values` (features, objects)."""
    classifier = cast(Classifier, model.estimator)
    scores = classifier.predictor.decision_function(filled(values, classifier.fills))
    lacking = np.any([*lacking_layers(model, values).values()], axis=0)
    if classifier.fallbacks and lacking.any():
        fallback, fills = classifier.fallbacks[-1], classifier.fills
        rest = without_features(values.compress(lacking, axis=1), fallback.ignored, fills)
        scores[:, lacking] = fallback.predictor.decision_function(filled(rest, fills))
    return decide(scores)


def classify_objects(
    model: Model,
    reader: FeatureReader,
    shapes: Sequence[bytes],
    context: RunContext,
    tally: MapTally | None = None,
    scores: list[np.ndarray] | None = None,
) -> ObjectClasses:
    """Measure and classify `shapes`, which are WKB in the image's CRS.

    The objects are added to `tally`, and each batch's class scores to `scores`.
    """
    area, found = model.domain and model.domain.applicability, []
    for values, pixels, _, runs in measure(model, reader, shapes, context):
        valid, predicted = pixels > 0, predict(model, values)
        classes = np.where(valid, predicted.classes, np.int16(NODATA))
        confidence = np.where(valid, predicted.confidence, np.float32("nan"))
        outside = valid & ~area.contains(values) if area else valid & False
        lacking = np.any([*lacking_layers(model, values).values()], axis=0)
        found.append(ObjectClasses(classes, confidence, outside, valid & lacking))
        if tally:
            tally.add_objects(classes, pixels, runs)
        if scores is not None:
            scores.append(np.where(valid, predicted.scores, np.float32("nan")))
    return ObjectClasses.joined(found)


def log_objects(parts: Sequence[ObjectClasses], reader: FeatureReader, context: RunContext) -> None:
    """Say which objects got no class, and which got a less reliable one."""
    found = ObjectClasses.joined(parts)
    missing = found.classes == NODATA
    if missing.all():
        raise CanopyError(
            f"No object lies on data of '{reader.scene.image.name}'. Check the layers' CRS, the "
            "mask, and the objects' filter or selection."
        )
    if missing.any():
        context.warn(
            f"{counted(int(missing.sum()), 'object')} had no geometry or no pixel with data, and "
            f"got no class (rows {comma_list(np.flatnonzero(missing) + 1, 8)})."
        )
    if found.incomplete.any():
        context.warn(
            f"{counted(int(found.incomplete.sum()), 'object')} had no value in an extra layer or "
            "the elevation model. They were classified from the image alone."
        )
    context.info(
        f"{found.outside.sum() / np.count_nonzero(~missing):.0%} of the objects are unlike the "
        "training objects, so the model's accuracy does not hold for them."
    )
