"""The spectral indices tool."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.sensors import INDICES
from .. import parameters as p
from ..families import FeatureTool, radiometry, role_parameters, scale_parameters, sensor_parameter

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


_ROLES = ("blue", "green", "red", "rededge1", "rededge2", "rededge3", "nir", "swir1", "swir2")


class IndicesTool(FeatureTool):
    """Computes NDVI, NBR, NDRE, twenty other spectral indices, and your own formulas.

    Bands are recognised from their product, names, wavelengths or colour tags, or from the sensor
    that you choose. If you choose no index and type no formula, you get every index that the bands
    allow, except NBR and NDRE. A stack of several dates gives one set of indices for each date.

    Sentinel-2 and Landsat products are converted to reflectance with their own metadata. DVI, SAVI,
    EVI, NLI, NLIre, CRI and IRECI need reflectance from 0 to 1, so convert other images first, or
    give the scale.
    """

    key = "indices"
    title = "Spectral indices"
    section = "Features"
    product = "Indices"
    keywords = "ndvi, evi, savi, ndwi, vegetation index, red edge, band math, calculator, formula"

    def settings(self) -> list[p.Parameter]:
        formulas_help = (
            'Write one per line, such as: ratio = nir / "B11". Use roles (blue, green, red, '
            "rededge1 to 3, nir, swir1, swir2), band names in quotes, band1, band2... and index "
            "names."
        )
        return [
            p.choices("INDICES", "Indices", "The default is all but NBR and NDRE.", INDICES, []),
            p.text("FORMULAS", "Custom formulas", formulas_help, lines=True),
            sensor_parameter(),
            *p.advanced(*scale_parameters(), *role_parameters(*_ROLES)),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.jobs.features import write_indices

        write_indices(run, call.choices("INDICES"), call.text("FORMULAS"), radiometry(call))
