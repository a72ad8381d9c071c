"""Apply a saved model to an image."""

from __future__ import annotations

from ..errors import CanopyError
from ..model.file import load_model
from ..model.stands import StandModel
from ..progress import Progress
from ..raster.scene import Scene
from ..samples.region import Region
from ..staging import staged
from .mapping import MapPaths, write_class_map, write_features
from .stand_map import write_stand_map


def apply_model(
    scene: Scene,
    model_path: str,
    paths: MapPaths,
    region: Region | None = None,
    by_position: bool = False,
    progress: Progress | None = None,
) -> None:
    """Write the model's class map, its regression's map or, with neither, its features."""
    progress, region = progress or Progress(), region or Region()
    inputs = [*scene.files, *region.files, model_path]
    with staged(vars(paths).values(), inputs) as drafts:
        model = load_model(model_path)
        if isinstance(model, StandModel):
            write_stand_map(model, scene, MapPaths(*drafts), region, by_position, progress)
            return
        reader = model.recipe.reader(scene, progress, by_position)
        crop = region.on(scene.grid, progress)
        if model.classifier:
            legend = model.classifier.legend
            write_class_map(model, legend, reader, MapPaths(*drafts), crop, progress, anywhere=True)
        elif not drafts[0] or any(drafts[1:]):
            raise CanopyError(
                "This model only computes features: skip confidence and probabilities."
            )
        else:
            write_features(model.recipe, reader, drafts[0], crop, progress, anywhere=True)
