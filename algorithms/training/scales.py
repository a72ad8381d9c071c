"""The features of the multi-scale method, and the scales that an image allows."""

from __future__ import annotations

import math
from typing import NamedTuple

from ..errors import CanopyError
from ..estimators.scale_views import CELLS_PER_OBJECT, WIDEST, View
from ..features.builder import RecipeBuilder
from ..features.choice import FeatureChoice, continuous_bands, encoded_bands, terrain_features
from ..features.multiscale import MultiScale
from ..raster.grid import Grid

COMPONENTS = 12
_TEXTURED_COMPONENTS, _TEXTURED_EXTRA_BANDS = 4, 3
# Unless the user asks for more, a cell is at most so many metres, and so many fit across the image.
_MAX_CELL_SIZE, _MIN_CELLS = 5.0, 48


class ImageScale(NamedTuple):
    """The side of a pixel in `unit`, and the number of pixels on the image's shorter side."""

    pixel_size: float
    unit: str
    side: int

    @classmethod
    def of(cls, grid: Grid) -> ImageScale:
        size = (math.sqrt(grid.typical_pixel_area()), "m") if grid.crs else (1.0, "pixels")
        return cls(*size, min(grid.window.shape))

    @property
    def is_fine(self) -> bool:
        """Whether one plant covers many pixels. The margin lets 1 m count as coarse in any CRS."""
        return self.pixel_size < 0.9

    @property
    def point_radius(self) -> int:
        """A point on a plant stands for a disc of 3 pixels, but of no more than 1.5 m."""
        return min(3, int(1.5 / self.pixel_size), self.side // _MIN_CELLS)

    def bases(self, object_size: float | None, coarser: bool = False) -> list[int]:
        """The base levels to choose from. With `coarser`, single pixels are not among them."""
        if object_size is None:
            largest = min(_MAX_CELL_SIZE / self.pixel_size, self.side / _MIN_CELLS)
            return [base for base in range(coarser, WIDEST) if 2**base <= largest] or [0]
        if not 0 < object_size < math.inf:
            raise CanopyError(
                "The object size must be more than 0. Leave it empty to have it chosen."
            )
        base = round(math.log2(object_size / self.pixel_size / CELLS_PER_OBJECT))
        return [min(max(base, 0), WIDEST)]


def scale_features(builder: RecipeBuilder, typed_bands: str) -> tuple[list[str], list[View]]:
    """Add the pyramid's steps. Return the features' names, and the view of each level."""
    chosen = FeatureChoice(bands=typed_bands).spectral_bands(builder)
    # Extra layers may be in other units, which would swamp the components.
    imaged = continuous_bands(builder, [n for n in chosen if n in builder.image_bands] or chosen)
    bands, components = encoded_bands(builder, chosen), builder.components(imaged, COMPONENTS)
    others = [name for name in bands if name not in imaged]
    extra = builder.scene.continuous_bands([name for name in others if name in chosen])
    textured = components[:_TEXTURED_COMPONENTS] + extra[:_TEXTURED_EXTRA_BANDS]
    steps = [
        MultiScale.fit(builder, name, WIDEST + 1, name in textured)
        for name in dict.fromkeys(components + textured)
    ]
    terrain = terrain_features(builder)
    names = bands + components + [name for step in steps for name in builder.add(step)] + terrain

    # Trees do better on a few components than on hundreds of nearly equal bands.
    pixel = components + (bands if len(imaged) <= COMPONENTS else others)
    views = [View(range(len(bands + components)), len(bands), [*map(names.index, pixel)])]
    for level in range(1, WIDEST + 1):
        own = [name for step in steps for name in step.names_at(level)]
        own += [name for step in steps if step.textured for name in step.names_at(level + 1)]
        own += [name for name in others if name not in textured] + terrain
        views.append(View([*map(names.index, own)], len(own), range(len(own))))
    return names, views
