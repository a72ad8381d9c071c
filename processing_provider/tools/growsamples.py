"""The tool that grows points and plots into polygons."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...algorithms.options import TOLERANCE
from .. import parameters as p
from .. import sinks
from ..families import site_field_parameters, training_parameters
from ..tables import renamed_for
from ..tool import Tool

if TYPE_CHECKING:
    from ..call import ToolCall


class GrowSamplesTool(Tool):
    """Grows points or field plots into polygons of connected, spectrally similar pixels.

    Each polygon keeps the fields of its site. Pixels that two classes reach are left out. Touching
    polygons of one class get the same value in the field 'group', so that validation holds them out
    together.

    Grown pixels always resemble their seed. Use them for training, but validate on other sites.
    """

    key = "growsamples"
    title = "Grow samples"
    section = "Samples"
    keywords = "region growing, seed, roi, magic wand, field plots, training polygons"

    def parameters(self) -> list[p.Parameter]:
        radius_help = (
            "Each point is the centre of a circular plot, all of which is kept. With 0, growth "
            "starts from one pixel. If the image has no CRS, the radius is in pixels."
        )
        tolerance_help = (
            "This is the maximum spectral distance from the seed, in standard deviations of the "
            "image. Lower values give smaller, purer polygons."
        )
        size_help = "The default is 100 pixels, or four times the plot's size if that is larger."
        return [
            p.image(),
            *training_parameters(),
            p.number("RADIUS", "Plot radius in metres", radius_help, 0),
            p.number("TOLERANCE", "Tolerance", tolerance_help, TOLERANCE),
            p.integer("MAX_PIXELS", "Maximum size in pixels", size_help, None),
            p.mask(),
            *p.advanced(*site_field_parameters(), p.bands("These bands are compared.")),
            p.fill(),
            sinks.vector_output("OUTPUT", "Grown samples", "They use the image's CRS.", p.POLYGONS),
        ]

    def run_job(self, call: ToolCall) -> None:
        from ...algorithms.samples.plots import grow_samples
        from ..site_features import SiteFeatures

        sites = SiteFeatures(call, "TRAINING")
        with sinks.outputs(call) as out:
            samples, labels = grow_samples(
                call.scene(),
                sites.layer,
                call.number("RADIUS"),
                call.number("TOLERANCE"),
                call.integer("MAX_PIXELS") if call.has("MAX_PIXELS") else None,
                call.text("BANDS"),
                call.run_context,
            )
            # The new field 'group' replaces one that grouped the sites.
            replaced = sites.layer.group_field if sites.layer.group_field.lower() == "group" else ""
            carried = [field for field in sites.fields if field.name() != replaced]
            features = (
                (wkb, [*(sites.features[site][field.name()] for field in carried), group, pixels])
                for site, wkb, pixels, group in samples
            )
            kept = renamed_for(
                carried, {"group", "pixels"} - {call.text("FIELD")}, call.run_context
            )
            columns: list[sinks.Column] = [*kept, ("group", int), ("pixels", int)]
            out.write("OUTPUT", columns, features, "MultiPolygon", style=sites.style(labels))
