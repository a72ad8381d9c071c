"""The fractal dimension tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class FractalTool(FeatureTool):
    """Measures roughness as a fractal dimension, by the double blanket method.

    A flat surface gives 2, and a rough canopy nearer 3. It is a relative measure, and can dip
    under 2. One band sums up texture with no choice of direction or grey levels.
    """

    key = "fractal"
    title = "Fractal dimension"
    section = "Textures"
    product = "Fractal dimension"
    keywords = "blanket, roughness, texture, orchard, canopy"

    def settings(self) -> Sequence[p.Parameter]:
        return [
            p.texture_bands(),
            p.windows("7"),
            *p.advanced(
                p.integer(
                    "SCALES",
                    "Scales",
                    "The thickest blanket, 2 to 32. Few tell stands apart best.",
                    3,
                ),
                p.flag("STRETCH", "Stretch to 0-255", "Between the 2nd and 98th percentiles."),
            ),
        ]

    def write(self, run: FeatureRun, given: Given) -> None:
        from ...algorithms.jobs.features import write_fractal

        windows, scales = given.numbers("WINDOWS"), given.integer("SCALES")
        write_fractal(run, given.text("BANDS"), windows, scales, given.flag("STRETCH"))
