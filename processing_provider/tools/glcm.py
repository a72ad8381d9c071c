"""The GLCM texture tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.options import DIRECTIONS, MEASURES
from .. import parameters as p
from ..families import FeatureTool, quantiser_parameter

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class GlcmTool(FeatureTool):
    """Measures texture from the grey-level co-occurrence matrix (GLCM) around each pixel.

    Texture separates covers of the same colour, such as an orchard and a wood. Choose a window
    that spans a few crowns. The result has one band for each band, window and measure.

    Edges and pixels beside nodata get values too, from the valid pairs in their window.
    """

    key = "glcm"
    title = "GLCM texture"
    section = "Textures"
    product = "GLCM texture"
    keywords = "haralick, co-occurrence, texture, contrast, entropy, homogeneity, grey level, gray"

    def settings(self) -> Sequence[p.Parameter]:
        directions_help = "Each measure is computed in each direction, then averaged."
        return [
            p.texture_bands(),
            p.windows("7"),
            p.integer("LEVELS", "Grey levels", "2 to 256. Small windows suit few levels.", 32),
            p.choices("MEASURES", "Measures", "The measures to write.", MEASURES, MEASURES),
            *p.advanced(
                quantiser_parameter(),
                p.integer("DISTANCE", "Distance", "Pixels between the two of a pair.", 1),
                p.choices("DIRECTIONS", "Directions", directions_help, DIRECTIONS, [*DIRECTIONS]),
            ),
        ]

    def write(self, run: FeatureRun, given: Given) -> None:
        from ...algorithms.features.glcm import GlcmSettings
        from ...algorithms.jobs.features import write_glcm

        settings = GlcmSettings(
            given.numbers("WINDOWS"),
            given.integer("LEVELS"),
            given.choices("MEASURES"),
            given.choice("QUANTISER"),
            given.integer("DISTANCE"),
            given.choices("DIRECTIONS"),
        )
        write_glcm(run, given.text("BANDS"), settings)
