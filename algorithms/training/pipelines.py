"""Ways to classify: which features, which learner, and what happens after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..estimators.hierarchy import Hierarchy, read_rules
from ..estimators.scale_views import ScaleClassifier
from ..estimators.views import SeriesClassifier, ViewsClassifier
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice, continuous_bands, encoded_bands, terrain_features
from ..features.formula import Formula
from ..features.indices import Vocabulary
from ..features.morphology import Profile
from ..features.recipe import Recipe
from ..features.window_statistics import WindowStatistics
from ..learning.estimator import Estimator, Refinement
from ..learning.smoothing import Smoothing
from ..networks import Network
from ..options import PRESETS, choose
from ..registry import CLASSIFIERS
from .network_view import warn_unused, with_network
from .scales import COMPONENTS, ImageScale, scale_features

_LONG_SERIES = 6
_SMOOTHING: dict[str, tuple[Refinement, ...]] = {
    "balanced": (Smoothing((1, 3), (0.3, 0.24)),),
    "large stands": (Smoothing((1, 3), (0.8, 0.5)),),
    "bands only": (),
}


@dataclass(frozen=True)
class Pipeline:
    """A method fitted to an image, but not yet to samples.

    A training point also stands for the pixels within `point_radius`. For `threshold`, see
    `Classifier`.
    """

    recipe: Recipe
    features: Sequence[str]
    learner: Estimator
    after: tuple[Refinement, ...] = ()
    point_radius: int = 0
    threshold: float | None = None

    @classmethod
    def of(
        cls,
        builder: RecipeBuilder,
        features: Sequence[str],
        learner: Estimator,
        after: tuple[Refinement, ...] = (),
    ) -> Pipeline:
        # The input bands come too, since they decide which pixels are nodata.
        names = [*features, *(band.name for band in builder.recipe(features).inputs)]
        return cls(builder.recipe(list(dict.fromkeys(names))), features, learner, after)


class ClassificationMethod:
    def pipeline(self, builder: RecipeBuilder) -> Pipeline:
        raise NotImplementedError


@dataclass(frozen=True)
class SingleClassifier(ClassificationMethod):
    learner: Estimator
    features: FeatureChoice = field(default_factory=FeatureChoice)

    def pipeline(self, builder: RecipeBuilder) -> Pipeline:
        return Pipeline.of(builder, self.features.build(builder), self.learner)


@dataclass(frozen=True)
class Hierarchical(ClassificationMethod):
    """`rules` has one `rule -> class; class` a line."""

    rules: str
    learner: Estimator
    features: FeatureChoice = field(default_factory=FeatureChoice)

    def pipeline(self, builder: RecipeBuilder) -> Pipeline:
        rows, names = read_rules(self.rules), self.features.build(builder)
        count, words = len(names), Vocabulary(builder, self.features.radiometry)
        for number, row in enumerate(rows):
            if row.rule:
                rule = Formula.read(f"rule {number + 1}", row.rule, words.resolve)
                rows[number] = row._replace(gate=len(names))
                names += builder.add(replace(rule, otherwise=0.0))
        return Pipeline.of(builder, names, Hierarchy(rows, self.learner, count))


@dataclass(frozen=True)
class Automatic(ClassificationMethod):
    """The method for an analyst who sets nothing. `object_size` is in metres."""

    preset: str = "balanced"
    bands: str = ""
    object_size: float | None = None
    network: Network | None = None

    def pipeline(self, builder: RecipeBuilder) -> Pipeline:
        preset = choose(self.preset, PRESETS, "Preset")
        scale = ImageScale.of(builder.scene.grid)
        if self.object_size is not None or (scale.is_fine and preset != "bands only"):
            bases = scale.bases(self.object_size, coarser=preset == "large stands")
            names, views = scale_features(builder, self.bands)
            names, views = with_network(builder, self.network, self.bands, bases, names, views)
            estimator = ScaleClassifier(views, bases, scale.pixel_size, scale.unit)
            return replace(Pipeline.of(builder, names, estimator), point_radius=scale.point_radius)
        warn_unused(builder, self.network)
        chosen = FeatureChoice(bands=self.bands).spectral_bands(builder)
        # Extra layers may be in other units, which would swamp the components.
        own = [name for name in chosen if name in builder.image_bands]
        imaged = continuous_bands(builder, own or chosen)
        bands = encoded_bands(builder, chosen)
        components = builder.components(imaged, COMPONENTS)
        # Trees do better on a few components than on hundreds of nearly equal bands.
        # Dates differ more than neighbouring wavelengths do, so a series keeps its bands.
        is_series = builder.date_count >= _LONG_SERIES
        keeps_bands = is_series or len(imaged) <= COMPONENTS
        plain = [name for name in bands if keeps_bands or name not in imaged]
        pixel, terrain = plain + components, terrain_features(builder)
        surroundings = []
        if preset == "bands only":
            pixel += terrain
        else:
            surroundings = (pixel if len(imaged) > COMPONENTS else plain) + terrain
            windows = (3, 5) if preset == "balanced" else (3, 5, 9, 15)
            for name in components[:4]:
                surroundings += builder.add(WindowStatistics((name,), windows))
            for name in components[:3]:
                surroundings += builder.add(Profile.coarse(builder, name))
        names = list(dict.fromkeys(bands + pixel + surroundings))
        learner = (SeriesClassifier if is_series else ViewsClassifier)(
            len(bands), [*map(names.index, pixel)], [*map(names.index, surroundings)]
        )
        return Pipeline.of(builder, names, learner, _SMOOTHING[preset])


def method_named(name: str) -> ClassificationMethod:
    """A preset of the default method, or a declared classifier on the bands."""
    return SingleClassifier(CLASSIFIERS[name].create()) if name in CLASSIFIERS else Automatic(name)
