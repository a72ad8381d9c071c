"""The tool for derivatives and logarithms of spectra."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import TRANSFORMS
from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class TransformSpectraTool(FeatureTool):
    """Computes the derivative or the logarithm of each pixel's spectrum, or both.

    The derivative emphasises the shape of the spectrum, such as the red edge. The derivative of the
    logarithm is the same in sun and in shade. No derivative crosses a gap in wavelength.
    """

    key = "transformspectra"
    title = "Transform spectra"
    section = "Features"
    product = "Transformed spectra"
    keywords = "hyperspectral, derivative, logarithm, differential, red edge"

    def settings(self) -> list[p.Parameter]:
        transform_help = "'Both' is the derivative of the logarithm, which needs values above 0."
        return [p.choice("TRANSFORM", "Transform", transform_help, TRANSFORMS), p.bands()]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.features.hyperspectral import add_transformed_spectra

        transform, bands = call.choice("TRANSFORM"), call.text("BANDS")
        run.write(lambda builder: add_transformed_spectra(builder, transform, bands))
