"""From the feature families that a user ticks to fitted steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable

from ..errors import CanopyError
from ..options import FEATURES, MEASURES, choose
from ..raster.bands import pick_bands
from .builder import RecipeBuilder
from .glcm import Glcm, GlcmSettings

COMPONENTS = 4
TEXTURE_COMPONENTS = 2


@dataclass(frozen=True)
class FeatureChoice:
    """`bands` and `texture_bands` are typed lists. Empty settings take each family's default."""

    families: Sequence[str] = ("bands",)
    bands: str = ""
    texture_bands: str = ""
    windows: Sequence[int] = ()
    levels: int = 32

    def build(self, builder: RecipeBuilder) -> list[str]:
        """Fit the steps, and return the features' names."""
        families = {choose(family, FEATURES, "Features") for family in self.families}
        if not families:
            raise CanopyError("Choose at least one kind of feature.")
        names = [n for f in FEATURES if f in families for n in _FAMILIES[f](self, builder)]
        return list(dict.fromkeys(names))

    def spectral_bands(self, builder: RecipeBuilder) -> list[str]:
        """The chosen bands of the image, and the extra layers that are not there for texture alone."""
        numbered = builder.scene.numbered
        chosen = pick_bands(self.bands, numbered, "Bands") or builder.image_bands
        extra = [name for name in numbered.values() if name not in builder.image_bands]
        if set(chosen).intersection(extra):
            return chosen
        components = [f"PC{number}" for number in range(1, len(numbered) + 1)]
        for_texture = pick_bands(self.texture_bands, numbered, "Texture bands", components)
        return chosen + [name for name in extra if name not in for_texture]

    def textured_bands(
        self, builder: RecipeBuilder, components: int = TEXTURE_COMPONENTS
    ) -> list[str]:
        spectral = self.spectral_bands(builder)
        chosen = builder.pick(self.texture_bands, "Texture bands", spectral)
        return chosen or (
            spectral if len(spectral) == 1 else builder.components(spectral, components)
        )


def _components(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    return builder.components(choice.spectral_bands(builder), COMPONENTS)


def _glcm(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    measures = [name for name in MEASURES if name != "energy"]  # it is only the root of ASM
    settings = GlcmSettings(choice.windows or GlcmSettings.windows, choice.levels, measures)
    bands = choice.textured_bands(builder)
    return [name for band in bands for name in builder.add(Glcm.fit(builder, band, settings))]


_FAMILIES: dict[str, Callable[[FeatureChoice, RecipeBuilder], list[str]]] = {
    "bands": FeatureChoice.spectral_bands,
    "principal components": _components,
    "GLCM": _glcm,
}
