"""The tool that classifies whole polygons."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...algorithms.registry import CLASSIFIERS
from .. import families, sinks
from .. import parameters as p
from ..tables import LayerRows, TableTool

if TYPE_CHECKING:
    from ...algorithms.jobs.objects import ObjectClassification
    from ..call import ToolCall


class ClassifyObjectsTool(TableTool):
    """Gives each crown, segment, stand or parcel one class, from its spectrum, texture, height and shape.

    Objects may overlap. A training point labels the object that it lies in, and a training polygon
    labels the objects that it mostly covers. If some objects already have a class in a field,
    choose that layer as the training sites too. Add a height model as an extra layer.

    It adds the fields 'class', 'value', 'confidence' and 'outside', which is 1 for an object unlike
    the training objects. An existing field 'class' is kept as 'old_class'. The accuracy is measured
    on held-out objects, and each counts once.

    For the next image, give the Model output as the saved model, with no training sites.
    """

    key = "classifyobjects"
    title = "Classify objects"
    section = "Objects"
    keywords = "obia, geobia, object-based, tree species, crowns, segments, parcels, crop type"
    figures = families.ACCURACY_FIGURES
    tables = ("OBJECTS",)

    def parameters(self) -> list[p.Parameter]:
        features_help = (
            "Each object gets the mean and standard deviation of these. Leave it empty for the "
            "normalised spectrum, brightness, texture and statistics of the extra layers."
        )
        learner_help = (
            "The default joins linear discriminants and extra trees, and suits few objects."
        )
        saved_help = "The Model output of an earlier run is used instead of training sites."
        shape_help = "Untick it if the objects on the next image will be outlined in another way."
        return [
            p.image(),
            p.vector("OBJECTS", "Objects", "These polygons are classified.", kind=p.POLYGONS),
            *map(p.optional, families.training_parameters()),
            p.extra(),
            families.validation_parameter(),
            p.file("SAVED_MODEL", "Saved model", saved_help, p.MODEL_FILES, optional=True),
            p.mask(),
            *p.advanced(
                *families.site_field_parameters(),
                p.choice("LEARNER", "Classifier", learner_help, ["automatic", *CLASSIFIERS]),
                *families.feature_parameters((), features_help),
                p.flag("SHAPE", "Use size and shape", shape_help, True),
                p.bands(),
                p.dem(),
                p.seed(),
                p.by_position(),
                p.allow_unlike(),
            ),
            p.fill(),
            sinks.vector_output("OUTPUT", "Classified objects", "They keep their own fields."),
            p.model_output("It holds the features, classifier and legend for another image."),
            p.report_output("It shows accuracy, counts, feature importance and excluded sites."),
        ]

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        if not any(parameters.get(name) not in (None, "") for name in ("TRAINING", "SAVED_MODEL")):
            parameters = {**parameters, "TRAINING": parameters.get("OBJECTS")}
        return super().prepareAlgorithm(parameters, context, feedback)

    def run_on(
        self, rows: dict[str, LayerRows], out: sinks.StagedOutputs, call: ToolCall
    ) -> dict[str, Any]:
        from ...algorithms.model.file import save_model
        from ...algorithms.reports.classification import classification_report, map_report
        from ...algorithms.reports.html import save_page
        from ..vector_styles import by_class

        found = (_apply if call.has("SAVED_MODEL") else _train)(rows["OBJECTS"], call)
        style = by_class("value", found.legend.entries)
        rows["OBJECTS"].write(out, found.objects.columns(found.legend), style)
        if path := out.path("MODEL"):
            save_model(found.model, path)
        if path := out.path("REPORT"):
            notes = call.run_context.warnings, call.settings
            if found.results:
                save_page(classification_report(found.results, *notes), path)
            else:
                name = call.rasters("INPUT")[0].name
                save_page(map_report(name, found.legend, found.tally, *notes), path)
        return families.accuracy_figures(found.accuracy)


def _train(layer: LayerRows, call: ToolCall) -> ObjectClassification:
    from ...algorithms.jobs.objects import train_on_objects
    from ...algorithms.objects.object_features import ObjectMethod

    named, sites = CLASSIFIERS.get(call.choice("LEARNER")), call.sites("TRAINING")
    method = ObjectMethod(
        families.feature_choice(call), named.create() if named else None, call.flag("SHAPE")
    )
    # Empty training sites have a message of their own, also when they are the objects.
    objects = layer.shapes(call.crs) if sites.sites else []
    validation, seed = call.optional_sites("VALIDATION"), call.integer("SEED")
    return train_on_objects(
        call.scene(), objects, sites, method, validation, seed, call.run_context
    )


def _apply(layer: LayerRows, call: ToolCall) -> ObjectClassification:
    from ...algorithms.errors import CanopyError
    from ...algorithms.jobs.objects import apply_to_objects
    from ...algorithms.objects.prediction import load_object_model

    if call.has("TRAINING") or call.has("VALIDATION"):
        raise CanopyError(
            "A saved model is not trained or tested again. Leave either the saved model or the "
            "training and validation sites empty."
        )
    model = load_object_model(call.file("SAVED_MODEL"))
    flags = call.flag("BY_POSITION"), call.flag("ALLOW_UNLIKE")
    return apply_to_objects(call.scene(), layer.shapes(call.crs), model, *flags, call.run_context)
