"""Turns the feature families that a user selects into fitted steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..errors import CanopyError, comma_list
from ..options import choose
from ..raster.bands import pick_bands
from ..raster.scene import DEM, IMAGE, Scene
from ..registry import FEATURES, TEXTURES
from .aspect import AspectParts
from .builder import RecipeBuilder
from .indices import Vocabulary
from .one_hot import OneHot
from .radiometry import Radiometry

COMPONENTS = 4
TEXTURE_COMPONENTS = 2
# Rarer codes of a categorical band share one encoding, in which every indicator is 0.
ENCODED_CODES = 64


@dataclass(frozen=True)
class FeatureChoice:
    """The features to compute, and their settings. An empty setting takes each family's default.

    Attributes
    ----------
    families
        Labels from `registry.FEATURES`.
    bands, texture_bands
        Lists of band numbers, ranges or names, as a user types them.
    windows, radii
        The sizes of texture windows and the radii of morphological profiles, in pixels.
    levels, measures, quantiser
        The number of grey levels, the measures and the quantisation method of the GLCM.
    radiometry
        The band roles and the conversion to reflectance, for spectral indices.
    """

    families: Sequence[str] = ("bands",)
    bands: str = ""
    texture_bands: str = ""
    windows: Sequence[int] = ()
    levels: int = 32
    radii: Sequence[int] = ()
    radiometry: Radiometry = field(default_factory=Radiometry)
    measures: Sequence[str] = ()
    quantiser: str = ""

    def build(self, builder: RecipeBuilder) -> list[str]:
        """Fit the steps, and return the features' names."""
        families = {choose(family, FEATURES, "Features") for family in self.families}
        if not families:
            raise CanopyError("Choose at least one kind of feature.")
        self.spectral_bands(builder)  # cloudy dates are filled before any step is fitted
        names: list[str] = []
        for method in (method for label, method in FEATURES.items() if label in families):
            if method.label not in TEXTURES:
                names += method.create(self, builder)
                continue
            given = {key: value for key, value in vars(self).items() if value not in ("", (), [])}
            settings = {key: value for key, value in given.items() if method.takes(key)}
            for band in self.textured_bands(builder):
                names += method.create(builder, band, **settings)
        return list(dict.fromkeys(names + terrain_features(builder)))

    def spectral_bands(self, builder: RecipeBuilder) -> list[str]:
        """The chosen bands of the image, and the extra layers that are not there for texture alone.

        If they are a series of dates, the builder fills their gaps from now on.
        """
        return builder.fill_gaps(self._chosen_bands(builder.scene))

    def _chosen_bands(self, scene: Scene) -> list[str]:
        numbered = scene.numbered
        image = [name for name in numbered.values() if scene.bands[name].layer == IMAGE]
        chosen = pick_bands(self.bands, numbered, "Bands") or image
        extra = [name for name in numbered.values() if name not in image]
        if set(chosen).intersection(extra):
            return chosen
        components = [f"PC{number}" for number in range(1, len(numbered) + 1)]
        for_texture = pick_bands(self.texture_bands, numbered, "Texture bands", components)
        return chosen + [name for name in extra if name not in for_texture]

    def textured_bands(
        self, builder: RecipeBuilder, components: int = TEXTURE_COMPONENTS
    ) -> list[str]:
        """The bands that textures are computed on: those chosen, or else principal components."""
        spectral = continuous_bands(builder, self.spectral_bands(builder))
        chosen = builder.pick(self.texture_bands, "Texture bands", spectral)
        return require_continuous(builder, chosen) or (
            spectral if len(spectral) == 1 else builder.components(spectral, components)
        )


def terrain_features(builder: RecipeBuilder) -> list[str]:
    """The names of the terrain features. The list is empty if the scene has no elevation model."""
    bands = [name for name, entry in builder.scene.bands.items() if entry.layer == DEM]
    return encoded_bands(builder, bands)


def encoded_bands(builder: RecipeBuilder, bands: Sequence[str]) -> list[str]:
    """The bands, with aspect as its sine and cosine, and categorical bands one-hot encoded."""
    names = []
    for band in bands:
        if builder.scene.bands[band].band.categories:
            names += builder.add(OneHot.fit(builder, band, ENCODED_CODES))
        elif builder.scene.is_angle(band):
            names += builder.add(AspectParts((band,)))
        else:
            names.append(band)
    return names


def continuous_bands(builder: RecipeBuilder, bands: Sequence[str]) -> list[str]:
    """Select the continuous bands, which principal components and textures read by default.

    If there are none, the encoded categorical bands and angles are used instead.
    """
    return builder.scene.continuous_bands(bands) or encoded_bands(builder, bands)


def require_continuous(builder: RecipeBuilder, names: list[str]) -> list[str]:
    """Raise for categorical bands. A band with two codes is allowed, since it needs no order."""
    bands = builder.scene.bands
    coded = [name for name in names if name in bands and len(bands[name].band.categories) > 2]
    if coded:
        raise CanopyError(
            f"The values of {comma_list(coded, 3)} are categorical, not continuous, so textures and "
            "principal components of them have no meaning. Choose other bands, or use 'Recode' to "
            "make a map of two classes first."
        )
    return names


def band_features(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    return encoded_bands(builder, choice.spectral_bands(builder))


def index_features(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    return Vocabulary(builder, choice.radiometry).possible_indices()


def component_features(choice: FeatureChoice, builder: RecipeBuilder) -> list[str]:
    return builder.components(continuous_bands(builder, choice.spectral_bands(builder)), COMPONENTS)
