"""The spectral indices tool."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...algorithms.sensors import INDICES
from .. import parameters as p
from ..families import FeatureTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class IndicesTool(FeatureTool):
    """Computes NDVI and twenty other indices, and your own formulas.

    Bands are recognised by their product, names, wavelengths or colour tags, or by the sensor that
    you choose. With no index and no formula, you get every index that the bands allow. A stack of
    several dates gives one set of indices for each date.

    Sentinel-2 and Landsat products are converted to reflectance with their own metadata. DVI,
    SAVI, EVI, NLI, NLIre, CRI and IRECI need reflectance from 0 to 1, so for other images convert
    the image first, or give the scale.
    """

    key = "indices"
    title = "Spectral indices"
    section = "Features"
    product = "Indices"
    keywords = "ndvi, evi, savi, ndwi, vegetation index, red edge, band math, calculator, formula"

    def settings(self) -> Sequence[p.Parameter]:
        formulas_help = (
            'One a line, such as: ratio = nir / "B11". Use roles (blue, green, red, rededge1 to 3, '
            "nir, swir1, swir2), band names in quotes, band1, band2... and the indices' names."
        )
        roles = (
            "blue",
            "green",
            "red",
            "rededge1",
            "rededge2",
            "rededge3",
            "nir",
            "swir1",
            "swir2",
        )
        return [
            p.choices("INDICES", "Indices", "Empty means all that the bands allow.", INDICES, []),
            p.text("FORMULAS", "Your own formulas", formulas_help, lines=True),
            sensor_parameter(),
            *p.advanced(*scale_parameters(), *role_parameters(*roles)),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_indices

        write_indices(run, call.choices("INDICES"), call.text("FORMULAS"), radiometry(call))
