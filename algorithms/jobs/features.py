"""Feature tools: a recipe is fitted on an image and written to disk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Callable

from .. import limits
from ..context import RunContext
from ..declarations import Method
from ..errors import CanopyError
from ..features.builder import RecipeBuilder
from ..features.choice import require_continuous
from ..features.formula import Formula
from ..features.indices import Vocabulary
from ..features.morphology import Profile
from ..features.network import add_network, colour_bands
from ..features.pca import Pca
from ..features.radiometry import Radiometry
from ..features.recipe import Recipe
from ..features.spectra import Reflectance
from ..mapping.exact_profile import write_exact_profiles
from ..mapping.writing import write_features
from ..model.domain_check import fit_domain
from ..model.file import save_model
from ..model.model import Model
from ..networks import Network
from ..raster.scene import Scene
from ..reports.components import components_report
from ..reports.html import Html, save_page
from ..samples.region import Region
from ..staging import staged


@dataclass(frozen=True)
class FeatureRun:
    """The inputs and outputs of a feature tool. `settings` is listed in the report, if any."""

    scene: Scene
    output: str | None
    model: str | None = None
    report: str | None = None
    region: Region = field(default_factory=Region)
    context: RunContext = field(default_factory=RunContext)
    settings: dict[str, str] = field(default_factory=dict)
    other_inputs: Sequence[str] = ()

    @property
    def inputs(self) -> list[str]:
        return [*self.scene.files, *self.region.files, *self.other_inputs]

    def write(
        self,
        build: Callable[[RecipeBuilder], Sequence[str]],
        describe: Callable[[Recipe], Html] | None = None,
        anywhere: bool = False,
    ) -> Recipe:
        """`build` fits the steps and names the bands to write; `describe` makes the report.

        `anywhere` allows the work to run on a Dask cluster, which only pays for slow features.
        """
        with staged([self.output, self.model, self.report], self.inputs) as (output, model, report):
            crop = self.region.on(self.scene.grid, self.context)
            builder = RecipeBuilder(self.scene, self.context.part(0, 0.1))
            recipe = builder.recipe(build(builder))
            if output:
                write_features(
                    recipe, builder.reader, output, crop, self.context.part(0.1, 1), anywhere
                )
            if model:
                # Formulas learn nothing from the image, so they suit any other.
                fitted = any(not isinstance(step, (Formula, Reflectance)) for step in recipe.steps)
                domain = fit_domain(recipe, self.scene, self.context) if fitted else None
                save_model(Model(recipe, domain=domain), model)
            if report and describe:
                save_page(describe(recipe), report)
        return recipe


def texture_bands(builder: RecipeBuilder, typed: str) -> list[str]:
    """The bands or components that a texture tool reads: all continuous bands, if none is typed."""
    default = builder.scene.continuous_bands(builder.image_bands) or builder.image_bands
    return require_continuous(builder, builder.pick(typed, "Bands", default) or default)


def write_texture(run: FeatureRun, texture: Method, bands: str = "", **settings: Any) -> Recipe:
    """Write one texture of each of the chosen bands."""

    def build(builder: RecipeBuilder) -> list[str]:
        picked, names = texture_bands(builder, bands), []
        for band in picked:
            added = texture.create(builder, band, **settings)
            limits.require_range(
                "The number of output bands", len(added) * len(picked), 1, limits.BANDS
            )
            names += added
        return names

    return run.write(build, anywhere=True)


def write_profile(run: FeatureRun, _: Method, bands: str = "", **settings: Any) -> None:
    """Unlike the step in a model, this profile is exact over the whole image."""
    with staged([run.output], run.inputs) as (path,):
        crop = run.region.on(run.scene.grid, run.context)
        builder = RecipeBuilder(run.scene, run.context)
        steps = [Profile.of(band, **settings) for band in texture_bands(builder, bands)]
        write_exact_profiles(steps, builder.reader, str(path), crop, run.context)


def write_components(
    run: FeatureRun, bands: str = "", components: int = 3, standardise: bool = False
) -> Recipe:
    """Write the principal components of the chosen bands. 0 `components` means all."""
    fitted: list[Pca] = []

    def build(builder: RecipeBuilder) -> list[str]:
        default = builder.scene.continuous_bands(builder.image_bands) or builder.image_bands
        picked = require_continuous(builder, builder.pick(bands, "Bands") or default)
        if components > len(picked):
            run.context.info(f"There can be no more components than bands: {len(picked)}.")
        count = min(components, len(picked)) or len(picked)
        pca = Pca.fit(builder, picked, count, standardise, True, builder.component_prefix())
        fitted.append(pca)
        run.context.info(
            f"The components hold {pca.proportions[:count].sum():.1%} of the variance."
        )
        return builder.add(pca)

    return run.write(
        build, lambda _: components_report(fitted[0], run.scene.image.name, run.settings)
    )


def write_network_features(
    run: FeatureRun, network: Network, bands: str, components: int
) -> Recipe:
    """Write the principal components of a pretrained network's feature maps."""

    def build(builder: RecipeBuilder) -> list[str]:
        picked = texture_bands(builder, bands) if bands.strip() else colour_bands(builder)
        if len(picked) > 3:
            raise CanopyError(f"A network reads at most three bands, but {len(picked)} are chosen.")
        return add_network(builder, picked, network, components)

    return run.write(build)


def write_indices(
    run: FeatureRun,
    indices: Sequence[str] = (),
    formulas: str = "",
    radiometry: Radiometry | None = None,
) -> Recipe:
    """With neither indices nor formulas: every index that the image's bands allow."""

    def build(builder: RecipeBuilder) -> list[str]:
        vocabulary = Vocabulary(builder, radiometry)
        custom = vocabulary.formulas(formulas)
        names = list(dict.fromkeys([*vocabulary.indices(indices), *custom]))
        names = names or vocabulary.possible_indices()
        for date, roles in vocabulary.dates.items():
            if roles:
                bands = ", ".join(f"{role} = {name}" for role, name in roles.items())
                run.context.info(f"Bands of {date}: {bands}" if date else f"Bands: {bands}")
        return names

    return run.write(build)


def write_bands(run: FeatureRun, layer: str | None = None) -> None:
    """The scene's bands as they are: all of them, or one layer's."""
    run.write(
        lambda b: [name for name, entry in b.scene.bands.items() if layer in (None, entry.layer)]
    )
