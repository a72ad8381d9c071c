"""Feature tools: a recipe is fitted on an image and written to disk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Callable

from .. import limits
from ..features.builder import RecipeBuilder
from ..features.glcm import Glcm, GlcmSettings
from ..features.pca import Pca
from ..features.recipe import Recipe
from ..model.file import save_model
from ..model.model import Model
from ..progress import Progress
from ..raster.scene import Scene
from ..reports.components import components_report
from ..reports.html import Html, save_page
from ..samples.region import Region
from ..staging import staged
from .mapping import write_features


@dataclass(frozen=True)
class FeatureRun:
    """What every feature tool is given. `settings` is listed in the report, if there is one."""

    scene: Scene
    output: str | None
    model: str | None = None
    report: str | None = None
    region: Region = field(default_factory=Region)
    progress: Progress = field(default_factory=Progress)
    settings: dict[str, str] = field(default_factory=dict)

    def write(
        self,
        build: Callable[[RecipeBuilder], Sequence[str]],
        describe: Callable[[Recipe], Html] | None = None,
    ) -> Recipe:
        """`build` fits the steps and names the bands to write; `describe` makes the report."""
        inputs = [*self.scene.files, *self.region.files]
        with staged([self.output, self.model, self.report], inputs) as (output, model, report):
            crop = self.region.on(self.scene.grid, self.progress)
            builder = RecipeBuilder(self.scene, self.progress.part(0, 0.1))
            recipe = builder.recipe(build(builder))
            if output:
                write_features(recipe, builder.reader, output, crop, self.progress.part(0.1, 1))
            if model:
                save_model(Model(recipe), model)
            if report and describe:
                save_page(describe(recipe), report)
        return recipe


def texture_bands(builder: RecipeBuilder, typed: str) -> list[str]:
    """The bands or components that a texture tool reads: all bands, if none is typed."""
    return builder.pick(typed, "Bands", builder.image_bands) or builder.image_bands


def write_glcm(run: FeatureRun, bands: str = "", settings: GlcmSettings | None = None) -> Recipe:
    chosen = settings or GlcmSettings()

    def build(builder: RecipeBuilder) -> list[str]:
        picked = texture_bands(builder, bands)
        count = len(picked) * len(chosen.windows) * len(chosen.measures)
        limits.require_range("The number of output bands", count, 1, limits.BANDS)
        return [name for band in picked for name in builder.add(Glcm.fit(builder, band, chosen))]

    return run.write(build)


def write_components(
    run: FeatureRun, bands: str = "", components: int = 3, standardise: bool = False
) -> Recipe:
    fitted: list[Pca] = []

    def build(builder: RecipeBuilder) -> list[str]:
        picked = builder.pick(bands, "Bands") or builder.image_bands
        if components > len(picked):
            run.progress.info(f"There can be no more components than bands: {len(picked)}.")
        count = min(components, len(picked)) or len(picked)
        fitted.append(
            Pca.fit(builder, picked, count, standardise, True, builder.component_prefix())
        )
        run.progress.info(
            f"The components hold {fitted[0].shares[:count].sum():.1%} of the variance."
        )
        return builder.add(fitted[0])

    return run.write(
        build, lambda _: components_report(fitted[0], run.scene.image.name, run.settings)
    )
