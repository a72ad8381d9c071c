"""The reflectance tool."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class ReflectanceTool(FeatureTool):
    """Converts a sensor's raw numbers to reflectance from 0 to 1.

    The bands of a Sentinel-2 or Landsat product, and stacks of them, need no settings. For renamed
    or exported bands, give the Landsat 4-9 MTL file or Sentinel-2's MTD_MSIL1C.xml or
    MTD_MSIL2A.xml. For other sensors, type the gains: reflectance is (value × gain + offset) /
    sin(sun elevation).

    Dark-object subtraction then takes off the haze. Do not use it on surface reflectance.
    """

    key = "reflectance"
    title = "Convert to reflectance"
    section = "Prepare"
    product = "Reflectance"
    keywords = (
        "toa, calibration, radiometric, dos, atmospheric correction, mtl, landsat, sentinel-2"
    )
    saves_model = False

    def settings(self) -> Sequence[p.Parameter]:
        each = " One for all bands, or one for each."
        sunlight_help = (
            "If the gains give radiance: the sunlight above the atmosphere, in matching units."
        )
        return [
            p.file(
                "METADATA",
                "Metadata file",
                "Instead of typed values.",
                "Metadata (*.txt *.xml *.json)",
                True,
            ),
            p.text("GAINS", "Gains", "What each value is multiplied by." + each),
            p.text("OFFSETS", "Offsets", "What is then added." + each),
            p.number("SUN_ELEVATION", "Sun elevation", "In degrees. Empty makes no correction."),
            p.flag(
                "DARK_OBJECT", "Subtract the dark object", "Makes each band's darkest pixels 1 %."
            ),
            *p.advanced(
                p.text("IRRADIANCES", "Solar irradiances", sunlight_help + each),
                p.text("DATE", "Date", "With irradiances: the day of the image, like 2021-06-30."),
            ),
        ]

    def write(self, run: FeatureRun, call: ToolCall) -> None:
        from ...algorithms.features.reflectance import Gains, add_reflectance

        typed = Gains(
            call.decimals("GAINS"),
            call.decimals("OFFSETS"),
            call.optional_number("SUN_ELEVATION"),
            call.decimals("IRRADIANCES"),
            call.text("DATE"),
        )
        metadata, dark_object = call.file("METADATA"), call.flag("DARK_OBJECT")
        run = replace(run, other_inputs=[metadata])
        run.write(lambda builder: add_reflectance(builder, typed, metadata, dark_object))
