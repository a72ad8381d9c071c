"""Ways to classify: which features, which learner, and what happens after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice
from ..features.recipe import Recipe
from ..learners.forest import RandomForest
from ..learners.learner import Learner
from ..model.model import Refinement
from ..options import PRESETS, choose


@dataclass(frozen=True)
class Design:
    """A method fitted to an image, but not yet to samples."""

    recipe: Recipe
    features: Sequence[str]
    learner: Learner
    after: tuple[Refinement, ...] = ()

    @classmethod
    def of(
        cls,
        builder: RecipeBuilder,
        features: Sequence[str],
        learner: Learner,
        after: tuple[Refinement, ...] = (),
    ) -> Design:
        names = [*features, *(name for step in after for name in step.guides)]
        # The input bands come too, since they decide which pixels are nodata.
        names += [band.name for band in builder.recipe(names).inputs]
        return cls(builder.recipe(list(dict.fromkeys(names))), features, learner, after)


class Method:
    def design(self, builder: RecipeBuilder) -> Design:
        raise NotImplementedError


@dataclass(frozen=True)
class OneLearner(Method):
    learner: Learner
    features: FeatureChoice = field(default_factory=FeatureChoice)

    def design(self, builder: RecipeBuilder) -> Design:
        return Design.of(builder, self.features.build(builder), self.learner)


@dataclass(frozen=True)
class Automatic(Method):
    """The method for an analyst who sets nothing."""

    preset: str = "balanced"
    bands: str = ""

    def design(self, builder: RecipeBuilder) -> Design:
        preset = choose(self.preset, PRESETS, "Preset")
        choice = FeatureChoice(bands=self.bands)
        if preset != "bands only":
            windows = (5,) if preset == "balanced" else (5, 15)
            choice = replace(choice, families=("bands", "GLCM"), windows=windows)
        forest = RandomForest(100, balanced=True, per_site=200)
        return OneLearner(forest, choice).design(builder)
