"""The tool that classifies whole polygons."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING, Any

from ...algorithms.errors import CanopyError
from ...algorithms.registry import CLASSIFIERS
from .. import families, sinks
from .. import parameters as p
from ..tool import Tool

if TYPE_CHECKING:
    from ...algorithms.jobs.objects import ObjectJob
    from ..call import ToolCall
    from ..object_layer import ObjectLayer


class ClassifyObjectsTool(Tool):
    """Gives each crown, segment, stand or parcel one class, from its spectrum, texture, height and shape.

    Objects may overlap. A training point labels the object that it lies in or, failing that, the
    only one within 3 m. A training polygon labels the objects that it mostly covers. If some
    objects already have a class in a field, choose that layer as the training sites too. Add a
    height model as an extra layer.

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
    method_choices = {"LEARNER": CLASSIFIERS}  # noqa: RUF012
    model_input = "SAVED_MODEL"

    def parameters(self) -> list[p.Parameter]:
        features_help = (
            "Each object gets the mean and standard deviation of these. Leave it empty for the "
            "normalised spectrum, brightness, texture and statistics of the extra layers."
        )
        learner_help = (
            "The default combines linear discriminants and extra trees, and suits few objects."
        )
        saved_help = "The Model output of an earlier run is used instead of training sites."
        shape_help = "Untick it if the objects on the next image will be outlined in another way."
        return [
            p.image(),
            p.vector("OBJECTS", "Objects", "These polygons are classified.", kind=p.POLYGONS),
            *map(p.optional, families.training_parameters()),
            p.extra(),
            p.dem(),
            families.validation_parameter(),
            p.file("SAVED_MODEL", "Saved model", saved_help, p.MODEL_FILES, optional=True),
            p.mask(),
            *p.advanced(
                *families.site_field_parameters(),
                p.choice("LEARNER", "Classifier", learner_help, ["automatic", *CLASSIFIERS]),
                *families.feature_parameters((), features_help),
                p.flag("SHAPE", "Use size and shape", shape_help, True),
                p.bands(),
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
        super().prepareAlgorithm(parameters, context, feedback)
        if not isinstance(self._call, CanopyError):
            from ..object_layer import ObjectLayer

            self._objects = ObjectLayer(self._call, "OBJECTS")
        return True

    def run_job(self, call: ToolCall) -> dict[str, Any]:
        from ...algorithms.objects.prediction import COLUMNS
        from ..vector_styles import by_class

        with closing(vars(self).pop("_objects")) as layer, sinks.outputs(call) as out:
            job = _saved(call) if call.has("SAVED_MODEL") else _trained(layer, call)
            context = call.run_context.part(0 if call.has("SAVED_MODEL") else 0.4, 1)
            layer.write(out, COLUMNS, job.classify, by_class("value", job.legend.entries), context)
            job.finish(out.path("MODEL"), out.path("REPORT"), call.settings, context)
        return families.accuracy_figures(job.accuracy)


def _trained(layer: ObjectLayer, call: ToolCall) -> ObjectJob:
    from ...algorithms.jobs.objects import train_on_objects
    from ...algorithms.objects.labelling import GPS_ERROR
    from ...algorithms.objects.object_features import ObjectMethod
    from ...algorithms.stands.circles import plot_shapes

    named, features = CLASSIFIERS.get(call.choice("LEARNER")), families.feature_choice(call)
    method = ObjectMethod(features, named.create() if named else None, call.flag("SHAPE"))
    sites, validation = call.sites("TRAINING"), call.optional_sites("VALIDATION")
    shapes = [site.wkb for each in (sites, validation) if each for site in each.sites]
    scene = call.scene()
    objects = layer.near(plot_shapes(shapes, scene.grid, GPS_ERROR), call.run_context.part(0, 0.1))
    seed, context = call.integer("SEED"), call.run_context.part(0.1, 0.4)
    return train_on_objects(scene, objects, sites, method, validation, seed, context, GPS_ERROR)


def _saved(call: ToolCall) -> ObjectJob:
    from ...algorithms.jobs.objects import ObjectJob
    from ...algorithms.objects.prediction import load_object_model
    from ...algorithms.stands.measuring import stand_reader

    if call.has("TRAINING") or call.has("VALIDATION"):
        raise CanopyError(
            "A saved model is not trained or tested again. Leave either the saved model or the "
            "training and validation sites empty."
        )
    model = load_object_model(call.file("SAVED_MODEL"))
    flags = call.flag("BY_POSITION"), call.flag("ALLOW_UNLIKE")
    return ObjectJob(model, stand_reader(model, call.scene(), *flags, call.run_context))
