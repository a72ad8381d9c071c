"""Chooses the way to find trees from the inputs that are given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..context import RunContext
from ..errors import CanopyError, counted
from ..features.builder import RecipeBuilder
from ..features.reader import FeatureReader
from ..model.crowns import CrownModel
from ..model.domain_check import fit_domain, require_like_training
from ..model.model import Model
from ..networks import Network
from ..raster.scene import DEM, IMAGE, Scene
from ..samples.region import Region
from ..samples.sites import SiteLayer
from .examples import read_examples
from .features import CrownFeatures, detailed_scene
from .finder import NoTreeFinder, TreeFinder
from .heights import MIN_HEIGHT, HeightFinder, Heights
from .learned import LearnedFinder
from .matching import Scores
from .training import Channels, CrownTrainer, require_visible

# In metres. A larger diameter was typed in another unit.
_MAX_DIAMETER = 100


@dataclass(frozen=True)
class CrownSettings:
    """The diameter and the minimum height are in metres. Each may be left out."""

    examples: SiteLayer | None = None
    plots: SiteLayer | None = None
    diameter: float | None = None
    min_height: float | None = None
    network: Network | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.diameter is not None and self.diameter <= 0:
            raise CanopyError(
                "The crown diameter must be more than 0. Leave it empty to have it measured."
            )
        if self.min_height is not None and self.min_height < 0:
            raise CanopyError("The minimum height cannot be negative.")
        if self.plots and not self.examples:
            raise CanopyError(
                "Plots show where every tree was marked, so they need example trees too."
            )


class Search(NamedTuple):
    """A finder, the model that repeats it, a sentence about how it works, and its held-out scores."""

    finder: TreeFinder
    model: Model | None
    method: str
    scores: Scores | None = None


def new_search(scene: Scene, settings: CrownSettings, context: RunContext) -> Search:
    """`scene` is an image or a height model. Its one extra layer, if any, is a height model."""
    if scene.grid.crs and (settings.diameter or 0) > _MAX_DIAMETER:
        raise CanopyError(
            f"No crown is {settings.diameter:g} m wide. Check the diameter and its unit."
        )
    heights = height_model(scene, bool(settings.examples or settings.diameter), context)
    if heights and not settings.examples:
        if settings.network:
            context.warn("The network is not used, since these trees come from the height model.")
        lowest = MIN_HEIGHT if settings.min_height is None else settings.min_height
        crowns = CrownModel(settings.diameter or 0.0, lowest)
        recipe = RecipeBuilder(scene, context).recipe([heights.name])
        method = (
            f"Trees of {lowest:g} m or more were found as the peaks of '{heights.raster.name}'."
        )
        return Search(HeightFinder(heights, crowns), Model(recipe, crowns), method)
    if settings.min_height and not heights:
        context.warn("The minimum height is not used, since there is no canopy height model.")

    examples = settings.examples and read_examples(
        settings.examples, settings.plots, scene.grid, context
    )
    if examples and examples.diameter and settings.diameter:
        context.warn("The typed diameter is not used, since the outlined examples give it.")
    channels = Channels(scene, context)
    diameter = float(settings.diameter or 0)
    if examples:
        diameter = channels.diameter(examples, diameter, context)
    size = f"{diameter:.3g} {'m' if scene.grid.crs else 'pixels'}"
    examples = examples or channels.automatic_examples(diameter, context)
    if not examples:
        method = (
            f"No green spot of about {size} stands out from its surroundings. If there are "
            "trees, mark a few as examples."
        )
        return Search(NoTreeFinder(scene), None, method)
    trainer = CrownTrainer(channels, diameter, settings.network, context)
    examples = channels.with_sizes(examples, diameter, context)
    trained = trainer.train(examples, settings.seed, context.part(0, 0.5))
    crowns = replace(trained.model, min_height=settings.min_height or 0.0)
    model = Model(trainer.recipe, crowns, domain=fit_domain(trainer.recipe, scene, context))
    source = counted(len(examples), "clear green spot" if examples.automatic else "example")
    method = f"Trees were learned from {source}, with a typical crown diameter of {size}."
    scores = None
    if not examples.automatic:
        scores = trainer.cross_validate(trained, settings.seed, context.part(0.5, 1))
    return Search(LearnedFinder(trainer.features, crowns, heights, examples), model, method, scores)


def saved_search(
    scene: Scene,
    model: Model,
    region: Region,
    min_height: float | None,
    by_position: bool,
    allow_unlike: bool,
    context: RunContext,
) -> Search:
    if not model.crowns:
        raise CanopyError("This model does not find trees. Use the Model output of 'Tree crowns'.")
    crowns = model.crowns if min_height is None else replace(model.crowns, min_height=min_height)
    model, method = replace(model, estimator=crowns), "Trees were found with a saved model."
    heights = height_model(scene, bool(crowns.perceptron), context)
    if heights and not crowns.perceptron:
        return Search(HeightFinder(heights, crowns), model, method)
    reader = model.recipe.reader(scene, context, by_position)
    window = region.on(scene.grid, context).window
    require_like_training(model, reader.scene, window, allow_unlike, context)
    require_visible(scene, crowns.diameter)
    detailed = FeatureReader(detailed_scene(reader.scene, crowns.diameter), reader.steps)
    features = CrownFeatures(detailed, model.recipe.outputs, crowns.channels)
    return Search(LearnedFinder(features, crowns, heights), model, method)


def height_model(scene: Scene, optional: bool, context: RunContext) -> Heights | None:
    """The extra layer, or else the image if it is a height model."""
    extra = [name for name, band in scene.bands.items() if band.layer not in (IMAGE, DEM)]
    heights, is_image = Heights(scene, [*extra, *scene.bands][0]), not extra
    fault = heights.fault(context, strict=is_image and optional)
    if not fault or (is_image and optional):
        return None if fault else heights
    message = f"'{heights.raster.name}' is not a canopy height model: {fault}."
    if is_image:
        message += " To find trees on an image, give example trees or a typical crown diameter."
    raise CanopyError(message)
