"""The reflectance tool."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from .. import parameters as p
from ..families import FeatureTool

if TYPE_CHECKING:
    from ...algorithms.jobs.features import FeatureRun
    from ..call import ToolCall


class ReflectanceTool(FeatureTool):
    """Converts digital numbers to reflectance from 0 to 1.

    The bands of a Sentinel-2 or Landsat product, and stacks of them, need no settings. For renamed
    or exported bands, give the Landsat 4-9 MTL file, or Sentinel-2's MTD_MSIL1C.xml or
    MTD_MSIL2A.xml. For other sensors, type the gains and offsets. Reflectance is then (value × gain
    + offset) / sin(sun elevation).

    Dark-object subtraction removes haze. Do not use it on surface reflectance.
    """

    key = "reflectance"
    title = "Convert to reflectance"
    section = "Prepare"
    product = "Reflectance"
    keywords = (
        "toa, calibration, radiometric, dos, atmospheric correction, mtl, landsat, sentinel-2"
    )
    saves_model = False

    def settings(self) -> list[p.Parameter]:
        file_types = "Metadata (*.txt *.xml *.json)"
        each = " Type one value for all bands, or one for each band."
        sunlight_help = (
            "If the gains give radiance, type the exoatmospheric irradiance in matching units."
        )
        return [
            p.file("METADATA", "Metadata file", "It replaces the typed values.", file_types, True),
            p.text("GAINS", "Gains", "Each value is multiplied by its gain." + each),
            p.text("OFFSETS", "Offsets", "The offset is added after the gain." + each),
            p.number("SUN_ELEVATION", "Sun elevation", "Type it in degrees, or leave it empty."),
            p.flag("DARK_OBJECT", "Dark-object subtraction", "The darkest pixels become 1 %."),
            *p.advanced(
                p.text("IRRADIANCES", "Solar irradiances", sunlight_help + each),
                p.text("DATE", "Acquisition date", "Irradiances need a date, such as 2021-06-30."),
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
