"""The vegetation mask tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import MaskTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..given import Given


class VegetationMaskTool(MaskTool):
    """Keeps the pixels whose NDVI is above a threshold: 1 for vegetation, 0 for the rest.

    Give the result as the Mask of any tool. Give another mask here to keep what both keep.
    """

    key = "vegetationmask"
    title = "Vegetation mask"
    product = "Vegetation mask"
    keywords = "ndvi, threshold, green, mask, non-vegetation"

    def settings(self) -> Sequence[p.Parameter]:
        return [
            *role_parameters("red", "nir"),
            p.number("THRESHOLD", "NDVI threshold", "Pixels above it are kept.", 0.2),
            *p.advanced(sensor_parameter(), *scale_parameters()),
        ]

    def write_mask(self, run: FeatureRun, given: Given) -> float:
        from ...algorithms.jobs.masks import write_vegetation_mask

        return write_vegetation_mask(run, radiometry(given), given.number("THRESHOLD"))
