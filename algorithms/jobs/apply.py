"""Apply a saved model to an image."""

from __future__ import annotations

from ..errors import CanopyError
from ..model.file import load_model
from ..model.stands import StandModel
from ..progress import Progress
from ..raster.scene import Scene
from ..samples.region import Region
from ..staging import staged
from .domain import require_like_training
from .mapping import MapPaths, write_class_map, write_features
from .stand_map import write_stand_map


def apply_model(
    scene: Scene,
    model_path: str,
    paths: MapPaths,
    region: Region | None = None,
    by_position: bool = False,
    progress: Progress | None = None,
    allow_unlike: bool = False,
) -> None:
    """Write the model's class map, its regression's map or, with neither, its features.

    An image that is plainly unlike the training image is refused, unless `allow_unlike` is set.
    """
    progress, region = progress or Progress(), region or Region()
    inputs = [*scene.files, *region.files, model_path]
    with staged(vars(paths).values(), inputs) as drafts:
        model, paths = load_model(model_path), MapPaths(*drafts)
        if isinstance(model, StandModel):
            write_stand_map(model, scene, paths, region, by_position, allow_unlike, progress)
            return
        if not model.classifier and (not drafts[0] or any(drafts[1:])):
            raise CanopyError("This model only computes features. Skip every output but the map.")
        if paths.applicability and not (model.domain and model.domain.applicability):
            raise CanopyError(
                "This model was saved by CanopyMap 0.2 or earlier, without a summary of its training "
                "data. Train it again, or skip the output 'Area of applicability'."
            )
        reader = model.recipe.reader(scene, progress, by_position)
        crop = region.on(scene.grid, progress)
        require_like_training(model, reader.scene, crop.window, allow_unlike, progress)
        if model.classifier:
            legend = model.classifier.legend
            write_class_map(
                model, legend, reader, paths, crop, progress, anywhere=True, test_applicability=True
            )
        else:
            write_features(model.recipe, reader, str(paths.classes), crop, progress, anywhere=True)
