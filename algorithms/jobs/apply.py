"""Apply a saved model to an image."""

from __future__ import annotations

from dataclasses import replace

from ..context import RunContext
from ..crowns.methods import saved_search
from ..errors import CanopyError, comma_list
from ..mapping.writing import MapPaths, write_class_map, write_features
from ..model.domain_check import require_like_training
from ..model.model import Model
from ..objects.object_map import write_object_map
from ..raster.scene import Scene
from ..samples.labels import NOT_FOUND
from ..samples.region import Region
from ..staging import staged
from ..stands.stand_map import write_stand_map
from .trees import TreeJob


def with_threshold(model: Model, threshold: float | None) -> Model:
    """A detection model that finds its target where the score is above `threshold`, if one is given."""
    if threshold is None:
        return model
    classifier = model.classifier
    if not classifier or len(classifier.legend) != 2 or classifier.legend.names[0] != NOT_FOUND:
        raise CanopyError("A threshold needs a model from 'Detect one species'. Leave it empty.")
    return replace(model, estimator=replace(classifier, threshold=threshold))


def apply_model(
    scene: Scene,
    model: Model,
    paths: MapPaths,
    region: Region | None = None,
    by_position: bool = False,
    context: RunContext | None = None,
    allow_unlike: bool = False,
    model_path: str = "",
) -> int | None:
    """Write the model's class map, its regression's map or, with neither, its features.

    An image that is clearly unlike the training image is refused, unless `allow_unlike` is set.
    A model of tree crowns returns the number of trees.
    """
    context, region = context or RunContext(), region or Region()
    lacking = [name for name, path in vars(paths).items() if path and name not in model.outputs]
    if lacking:
        message = f"This model cannot give the {comma_list(lacking)}. Skip that output."
        if "applicability" in lacking and model.classifier:
            message += (
                " Models saved by CanopyMap 0.2 have no summary of their training data. Train it "
                "again to get one."
            )
        raise CanopyError(message)
    with staged(vars(paths).values(), [*scene.files, *region.files, model_path]) as drafts:
        paths = MapPaths(*drafts)
        if model.crowns:
            search = saved_search(scene, model, region, None, by_position, allow_unlike, context)
            return TreeJob(scene, search, region, None, context).write_map(str(paths.map))
        if model.regression or (model.aggregation and not model.classifier):
            write_stand_map(model, scene, paths, region, by_position, allow_unlike, context)
            return None
        reader = model.recipe.reader(scene, context, by_position)
        crop = region.on(scene.grid, context)
        require_like_training(model, reader.scene, crop.window, allow_unlike, context)
        if model.aggregation:
            write_object_map(model, reader, paths, region, context)
        elif model.classifier:
            legend = model.classifier.legend
            write_class_map(
                model, legend, reader, paths, crop, context, anywhere=True, test_applicability=True
            )
        else:
            write_features(model.recipe, reader, str(paths.map), crop, context, anywhere=True)
    return None
