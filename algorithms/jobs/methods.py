"""Ways to classify: which features, which learner, and what happens after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice, as_learners_see, continuous_bands, terrain_features
from ..features.formula import Formula
from ..features.indices import Vocabulary
from ..features.morphology import Profile
from ..features.recipe import Recipe
from ..features.window_statistics import WindowStatistics
from ..learners.hierarchy import Hierarchy, read_rows
from ..learners.learner import Learner
from ..learners.views import ViewsLearner
from ..model.model import Refinement
from ..model.smoothing import Smoothing
from ..options import PRESETS, choose

_COMPONENTS = 12
_SMOOTHING: dict[str, tuple[Refinement, ...]] = {
    "balanced": (Smoothing((1, 3), (0.3, 0.24)),),
    "large stands": (Smoothing((1, 3), (0.8, 0.5)),),
    "bands only": (),
}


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
        # The input bands come too, since they decide which pixels are nodata.
        names = [*features, *(band.name for band in builder.recipe(features).inputs)]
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
class Hierarchical(Method):
    """`rules` has one `rule -> class; class` a line."""

    rules: str
    learner: Learner
    features: FeatureChoice = field(default_factory=FeatureChoice)

    def design(self, builder: RecipeBuilder) -> Design:
        rows, words = read_rows(self.rules), Vocabulary(builder, self.features.radiometry)
        names = self.features.build(builder)
        count = len(names)
        for number, row in enumerate(rows):
            if row.rule:
                rule = Formula.read(f"rule {number + 1}", row.rule, words.resolve)
                rows[number] = row._replace(gate=len(names))
                names += builder.add(replace(rule, otherwise=0.0))
        return Design.of(builder, names, Hierarchy(rows, self.learner, count))


@dataclass(frozen=True)
class Automatic(Method):
    """The method for an analyst who sets nothing."""

    preset: str = "balanced"
    bands: str = ""

    def design(self, builder: RecipeBuilder) -> Design:
        preset = choose(self.preset, PRESETS, "Preset")
        chosen = FeatureChoice(bands=self.bands).spectral_bands(builder)
        # Extra layers may be in other units, which would swamp the components.
        own = [name for name in chosen if name in builder.image_bands]
        imaged = continuous_bands(builder, own or chosen)
        bands = as_learners_see(builder, chosen)
        components = builder.components(imaged, _COMPONENTS)
        # Trees do better on a few components than on hundreds of nearly equal bands.
        plain = [name for name in bands if len(imaged) <= _COMPONENTS or name not in imaged]
        pixel, terrain = plain + components, terrain_features(builder)
        context = []
        if preset == "bands only":
            pixel += terrain
        else:
            context = (pixel if len(imaged) > _COMPONENTS else plain) + terrain
            windows = (3, 5) if preset == "balanced" else (3, 5, 9, 15)
            for name in components[:4]:
                context += builder.add(WindowStatistics((name,), windows))
            for name in components[:3]:
                context += builder.add(Profile.coarse(builder, name))
        names = list(dict.fromkeys(bands + pixel + context))
        learner = ViewsLearner(len(bands), [*map(names.index, pixel)], [*map(names.index, context)])
        return Design.of(builder, names, learner, _SMOOTHING[preset])
